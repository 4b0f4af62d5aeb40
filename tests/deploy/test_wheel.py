import shutil
import subprocess
import sys
import zipfile

from tests.services import program
from tests.support import ROOT

PARTS = ("schemas", "stream", "batch")


def test_wheel_holds_every_module_and_data_file_and_nothing_else(tmp_path):
    git = [program("git"), "ls-files", "--cached", "--others", "--exclude-standard", *PARTS]
    listed = subprocess.run(git, cwd=ROOT, capture_output=True, text=True, check=True)
    for part in PARTS:
        shutil.copytree(ROOT / part, tmp_path / part)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    done = subprocess.run([sys.executable, "-c", build], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(*tmp_path.glob("dist/*.whl")) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == {f"hearthcast/{name}" for name in listed.stdout.splitlines()}
