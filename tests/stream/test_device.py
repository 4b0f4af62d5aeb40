import logging
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.cli import app
from hearthcast.stream.model.device import CPU, DeviceError, choose_device
from tests.support import lines, states

NO_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
PROBE = "hearthcast.stream.model.gpu.probe"


@pytest.fixture
def card(monkeypatch):
    """A machine that seems to have a GPU that works."""
    card = SimpleNamespace(name="Some GPU", major=9, minor=0, run_a_kernel=lambda device: None)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: card)
    monkeypatch.setitem(sys.modules, PROBE, card)
    return card


def test_auto_takes_a_gpu_that_works_and_says_so(card, caplog):
    with caplog.at_level(logging.INFO):
        assert choose_device("auto").is_cuda
    assert "Device: Some GPU" in caplog.text
    assert choose_device("cpu") == CPU
    with pytest.raises(HearthcastError, match="auto, cpu or cuda"):
        choose_device("tpu")


def no_compiler(device):
    raise RuntimeError("Failed to find C compiler")


@pytest.mark.parametrize("cause", ["compute capability 7.0", "Linux only", "C compiler"])
def test_gpu_that_cannot_be_used_is_a_warning_for_auto_and_an_error_for_cuda(card, monkeypatch, caplog, cause):
    card.major, card.run_a_kernel = 7 if "capability" in cause else 9, no_compiler
    if "Linux" in cause:
        monkeypatch.setitem(sys.modules, PROBE, None)
    assert choose_device("auto") == CPU
    assert cause in caplog.text
    with pytest.raises(DeviceError, match=cause):
        choose_device("cuda")


@pytest.mark.parametrize("command", ["score", "evaluate", "train states --out model"])
def test_cuda_with_no_gpu_is_a_clear_error(command, card, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HearthcastError, match="--device cuda: torch finds no GPU"):
        app([*command.split(), "-", "--device", "cuda"], standalone_mode=False)


def test_scoring_with_no_gpu_needs_neither_triton_nor_lightgbm_duckdb_or_kafka():
    script = """
import sys
from hearthcast.stream.cli import main
try:
    main()
finally:
    assert not {"triton", "lightgbm", "duckdb", "kafka"} & set(sys.modules)
"""
    command = [sys.executable, "-c", script, "score", "-"]
    done = subprocess.run(command, input=lines(states(2)), env=NO_GPU, capture_output=True)
    assert (done.returncode, done.stdout.count(b"\n")) == (0, 3), done.stderr
    assert b"Device: cpu" in done.stderr
