import importlib
import subprocess
import sys

from tests.support import lines, sample, states

KERNEL = """
from hearthcast.stream.kernels.compiling import kernel
from release.steps import step

@kernel
def run():
    return step()
"""
STEP = """
from hearthcast.stream.kernels.compiling import leaf
from release import limits

@leaf
def step():
    return limits.ROOM
"""


def test_kernel_is_compiled_again_just_when_something_that_it_imports_has_changed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (folder := tmp_path / "release").mkdir()
    for name, text in {"__init__": "", "kernels": KERNEL, "steps": STEP}.items():
        (folder / f"{name}.py").write_text(text)

    def started_with(room):
        (folder / "limits.py").write_text(f"ROOM = {room}\n")
        importlib.invalidate_caches()
        run = importlib.import_module("release.kernels").run
        found = run(), len(run.stats.cache_hits)
        for name in ("release", "release.kernels", "release.steps", "release.limits"):
            del sys.modules[name]
        return found

    assert [started_with(room) for room in (256, 256, 16)] == [(256, 0), (256, 1), (16, 0)]


def test_server_has_every_kernel_ready_before_a_request_on_its_event_loop_needs_one(tmp_path):
    script = """
import gc, pathlib, sys
from numba.core.dispatcher import Dispatcher
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.service import Service, batch_of
from hearthcast.stream.store.database import Database
from hearthcast.stream.store.store import Retention

def compiled():
    return sum(len(one.signatures) for one in gc.get_objects() if issubclass(type(one), Dispatcher))

service = Service(Database(pathlib.Path(sys.argv[1])), load_model(), Retention())
before, body = compiled(), sys.stdin.buffer.read()
print([len(service.score(batch_of(part)).scores) for part in (body.splitlines()[0], body)], compiled() - before)
"""
    body = lines([*states(3), states(1)[0] | {"turn": 1.0}, *sample("result", 1), *sample("deck", 1), {}])
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], input=body) == b"[1, 4] 0\n"
