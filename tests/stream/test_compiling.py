import importlib
import sys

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
