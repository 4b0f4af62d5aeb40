"""How numba compiles our functions."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SHARED: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Python calls it, and other threads run meanwhile. It is kept on disk until its own file changes."""
    return cast(_Function, njit(cache=True, nogil=True, **_SHARED)(function))


def leaf(function: _Function) -> _Function:
    """Only kernels call it, and it makes no array. So it counts no references, which is quicker to compile and run."""
    return cast(_Function, njit(no_cpython_wrapper=True, _nrt=False, **_SHARED)(function))
