"""With a GPU these tests run on it. Without one, the same kernels run under Triton's interpreter."""

import importlib.util
import os

import pytest
import torch

from hearthcast.stream.model.device import Device, choose_device
from tests.benchmarks.resized import Resized
from tests.stream.gpu.small_models import TREES, with_nets

HAS_GPU = torch.cuda.is_available()
if not HAS_GPU:
    # Triton reads this as it is imported.
    os.environ["TRITON_INTERPRET"] = "1"
if not importlib.util.find_spec("triton"):
    collect_ignore_glob = ["test_*.py"]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def device():
    return choose_device("cuda") if HAS_GPU else Device("the interpreter", "cpu", triton=True)


@pytest.fixture(autouse=True)
def small_graphs(request, monkeypatch):
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr("hearthcast.stream.model.gpu.engine.SIZES", (256, 512))


@pytest.fixture(scope="session")
def small():
    return with_nets(Resized(TREES), (["turn", "pl.hero_card_id", "pls.hp_dif_to_hp"], [11, 8]))
