import logging
import os
import subprocess
import sys
from datetime import UTC, datetime, time, timedelta
from types import SimpleNamespace

import pytest
import torch

from hearthcast.schemas.errors import DeviceError, HearthcastError
from hearthcast.stream.cli import app
from hearthcast.stream.model.device import CPU, choose_device
from hearthcast.stream.process.schedule import Schedule
from tests.support import lines, states

NO_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def card(monkeypatch):
    """A GPU that torch lists, and that is not there."""
    card = SimpleNamespace(name="Some GPU", major=9, minor=0)
    monkeypatch.setattr("hearthcast.stream.model.device._has_driver", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: card)
    return card


def test_auto_takes_a_gpu_that_passes_its_trial_and_says_so(card, caplog, monkeypatch):
    monkeypatch.setattr("hearthcast.stream.model.folder.load_model", lambda device: None)
    with caplog.at_level(logging.INFO):
        assert choose_device("auto").is_cuda
    assert "Device: Some GPU" in caplog.text
    assert choose_device("cpu") == CPU
    with pytest.raises(HearthcastError, match="auto, cpu or cuda"):
        choose_device("tpu")


def no_compiler(*_):
    raise subprocess.CalledProcessError(1, "cc")


@pytest.mark.parametrize("cause", ["without CUDA", "did not start", "capability 7.0", "Linux only", "C compiler"])
def test_gpu_that_cannot_be_used_is_a_warning_for_auto_and_an_error_for_cuda(card, monkeypatch, caplog, cause):
    if cause == "without CUDA":
        monkeypatch.setattr(torch.version, "cuda", None)
    if cause == "did not start":
        monkeypatch.setattr(torch.cuda, "get_device_properties", no_compiler)
    card.major = 7 if cause == "capability 7.0" else 9
    engine = None if cause == "Linux only" else SimpleNamespace(DeviceEngine=no_compiler)
    monkeypatch.setitem(sys.modules, "hearthcast.stream.model.gpu.engine", engine)
    assert choose_device("auto") == CPU
    assert cause in caplog.text
    with pytest.raises(DeviceError, match=cause):
        choose_device("cuda")


@pytest.mark.parametrize(
    "command", ["score -", "evaluate -", "train states - --out model", "worker --kafka 127.0.0.1:1", "serve", "nightly"]
)
def test_cuda_with_no_gpu_is_a_clear_error_before_anything_is_made(command, card, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    for module in ("score", "worker"):
        monkeypatch.setattr(f"hearthcast.stream.commands.{module}.expect_batches", lambda: None)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HearthcastError, match="--device cuda: torch finds no GPU"):
        app([*command.split(), "--device", "cuda"], standalone_mode=False)
    assert not list(tmp_path.iterdir())


def test_scheduled_nightly_run_is_given_the_servers_device(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("HEARTHCAST_DEVICE", "cpu")
    schedule = Schedule(time(3), tmp_path, device="tpu")
    schedule.due = datetime.now(UTC) - timedelta(days=1)
    schedule.turn()
    assert schedule.child.wait(90) == 2
    assert "tpu" in capfd.readouterr().err


def test_scoring_with_no_gpu_needs_neither_torch_nor_lightgbm_duckdb_or_kafka():
    script = """
import sys
from hearthcast.stream.cli import main
try:
    main()
finally:
    from hearthcast.stream.model.device import _has_driver
    assert not {"triton" if _has_driver() else "torch", "lightgbm", "duckdb", "kafka"} & set(sys.modules)
"""
    command = [sys.executable, "-c", script, "score", "-"]
    done = subprocess.run(command, input=lines(states(2)), env=NO_GPU, capture_output=True)
    assert (done.returncode, done.stdout.count(b"\n")) == (0, 3), done.stderr
    assert b"Device: cpu" in done.stderr
