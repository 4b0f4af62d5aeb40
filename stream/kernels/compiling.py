"""How numba compiles our functions."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from numba import njit
from numba.core import event

log = logging.getLogger(__name__)

_SHARED: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_LEAF: dict[str, Any] = {**_SHARED, "no_cpython_wrapper": True, "_nrt": False}


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the wait of a first run, once."""

    told = False

    def on_start(self, compiling: Any) -> None:
        if not self.told and compiling.data["dispatcher"].py_func.__module__.startswith("hearthcast."):
            self.told = True
            log.info("Compiling kernels for this machine, which later runs are spared")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Python calls it, and other threads run meanwhile. It is kept on disk until a source of it changes."""
    # numba watches only the kernel's own file, so after an upgrade it would run the old leaves and the old limits.
    # It names the cached file after the function.
    function.__qualname__ += "_" + _fingerprint(sys.modules[function.__module__])
    return cast(Function, njit(cache=True, nogil=True, **_SHARED)(function))


def leaf[Function: Callable[..., Any]](function: Function) -> Function:
    """Only kernels call it, and it makes no array. So it counts no references, which is quicker to compile and run."""
    return cast(Function, njit(**_LEAF)(function))


@cache
def _fingerprint(module: ModuleType) -> str:
    """Of its text, and that of all which it imports from its own distribution."""
    text, root = Path(str(module.__file__)).read_text("utf-8"), module.__name__.partition(".")[0]
    parts = [text]
    for source, names in re.findall(rf"^from ({root}\S*) import (\([^)]*|.*)", text, re.MULTILINE):
        found = (sys.modules.get(f"{source}.{name}", sys.modules[source]) for name in re.findall(r"\w+", names))
        parts += map(_fingerprint, found)
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:12]
