"""The order of calls into torch's CUDA API, which stands in here as mocks with its signatures."""

import gc
from unittest import mock

import pytest
import torch

from hearthcast.stream.model.device import Device
from hearthcast.stream.model.gpu import graphs

CARD = Device("a card", torch.device("cuda", 0), triton=True)


@pytest.fixture
def calls(monkeypatch):
    calls = mock.create_autospec(torch.cuda.CUDAGraph, instance=True)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: calls)
    for name in ("device", "stream", "current_stream", "empty_cache"):
        monkeypatch.setattr(torch.cuda, name, mock.MagicMock())
    monkeypatch.setattr(graphs, "_capture_stream", lambda device: None)
    calls.work = mock.Mock()
    return calls


def test_work_is_warmed_then_captured_for_this_thread_alone_and_after_that_only_replayed(calls):
    calls.work.side_effect = gc.isenabled
    replay = graphs.recorded(calls.work, CARD)
    assert replay() is False
    assert gc.isenabled()
    begin = mock.call.capture_begin(capture_error_mode="thread_local")
    assert calls.mock_calls == [mock.call.work(), begin, mock.call.work(), mock.call.capture_end(), mock.call.replay()]


def test_capture_that_runs_out_of_memory_is_ended_so_that_the_next_can_begin(calls):
    calls.work.side_effect = [None, torch.OutOfMemoryError("no room"), None, "result"]
    with pytest.raises(torch.OutOfMemoryError):
        graphs.recorded(calls.work, CARD)
    assert calls.mock_calls[-1] == mock.call.capture_end()
    assert gc.isenabled()
    assert graphs.recorded(calls.work, CARD)() == "result"
