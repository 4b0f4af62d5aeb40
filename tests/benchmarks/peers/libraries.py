"""Reaches the libraries of peers.txt, in the environment that $PEERS names.

Peers run in Hearthcast's own Python, so that both have the same NumPy, torch, Arrow and FastAPI. Only lleaves'
compiler, which needs an older llvmlite than numba does, runs in another.
"""

import importlib.metadata
import os
import sys
from pathlib import Path

PEERS = Path(os.environ.get("PEERS", "build/peers")).absolute()
LLEAVES = PEERS / "lleaves"


def reach_peers():
    folder = PEERS / "lib/python{}.{}/site-packages".format(*sys.version_info)
    if not folder.is_dir():
        sys.exit(f"there is no {folder}: run `make bench`, or set PEERS to an environment with peers.txt")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def library(name):
    reach_peers()
    return importlib.import_module(name)


def version_of(package):
    reach_peers()
    folders = [*sys.path, *map(str, LLEAVES.glob("lib/*/site-packages"))]
    return next(iter(importlib.metadata.distributions(name=package, path=folders))).version
