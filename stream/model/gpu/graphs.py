"""Records device work as a CUDA graph, while other threads go on scoring."""

import functools
import gc
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import torch

from hearthcast.stream.model.device import Device

_capturing = threading.Lock()
"""torch allows a process one capture at a time."""


@functools.cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """Nothing else runs on it. It is non-blocking, as all torch's streams are, so the default one stays usable."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


def recorded[Result](work: Callable[[], Result], device: Device) -> Callable[[], Result]:
    """What queues `work` again on the current stream, and returns the same tensors, which it overwrites.

    Where there are no graphs, that is `work` itself.
    """
    if not device.is_cuda:
        return work
    with _capturing, torch.cuda.device(device.tensors):
        # Triton compiles and loads a kernel at its first launch, which must not be under capture.
        work()
        stream = torch.cuda.current_stream()
        stream.synchronize()
        # A graph has a pool of its own, and cannot use what that run left in torch's cache.
        torch.cuda.empty_cache()
        graph = torch.cuda.CUDAGraph()
        # A collection could destroy an old model's graph on this thread, which would spoil the capture.
        collecting = gc.isenabled()
        gc.disable()
        try:
            result = _capture(graph, work, device)
        finally:
            if collecting:
                gc.enable()
    replay = _Replay(graph, work, result)
    weakref.finalize(replay, _drain, stream).atexit = False
    return replay


def _drain(stream: torch.cuda.Stream) -> None:
    """A graph's memory must outlast its replays, and torch does not know that they use it on this stream."""
    with suppress(RuntimeError):
        stream.synchronize()


def _capture[Result](graph: torch.cuda.CUDAGraph, work: Callable[[], Result], device: Device) -> Result:
    """`torch.cuda.graph` would first wait for the whole device, and free the pinned memory that serving reuses."""
    with torch.cuda.stream(_capture_stream(device.tensors)):
        # In the default mode, another thread that waits for its batch would spoil the capture.
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            return work()
        finally:
            graph.capture_end()


@dataclass(frozen=True)
class _Replay[Result]:
    graph: torch.cuda.CUDAGraph
    work: Callable[[], Result]
    """Kept for its tensors, of which the graph holds only the addresses."""
    result: Result

    def __call__(self) -> Result:
        self.graph.replay()
        return self.result
