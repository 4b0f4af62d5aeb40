"""Takes batches from the host to a device and back: one copy in, one graph, and one copy out."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from hearthcast.schemas.errors import DeviceMemoryError
from hearthcast.stream.model.device import Device
from hearthcast.stream.model.ensemble import Ensemble, Pending, Prediction
from hearthcast.stream.model.gpu.compact import pack, room_for, unpack
from hearthcast.stream.model.gpu.ensemble import DeviceEnsemble
from hearthcast.stream.model.gpu.graphs import recorded
from hearthcast.stream.model.gpu.timer import Timer
from hearthcast.stream.model.kernel import check_matrix

log = logging.getLogger(__name__)

SIZES = (256, 1024, 4096, 8192)
"""A batch is padded to the smallest that holds it, or split."""

_RAW, _PROBABILITIES = 0, 1


class _Graph(NamedTuple):
    packed: torch.Tensor
    run: Callable[[], tuple[torch.Tensor, torch.Tensor]]


class _Part(NamedTuple):
    """Some of a batch, under way. `output` is on the host, and whole once the timer has stopped."""

    states: int
    output: torch.Tensor
    timer: Timer


class DeviceEngine:
    def __init__(self, ensemble: Ensemble, device: Device) -> None:
        self._device, self._lock = device, threading.Lock()
        self._graphs: dict[int, _Graph] = {}
        with device.naming_faults():
            self._stream = torch.cuda.default_stream(device.tensors) if device.is_cuda else None
            with self._on_stream():
                self.ensemble = DeviceEnsemble(ensemble, device.tensors)
        for size in SIZES:
            try:
                with device.naming_faults(), self._on_stream():
                    self._graphs[size] = _graph_of(self.ensemble, size, device)
            except DeviceMemoryError:
                if not self._give_up(size):
                    raise
                break

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(self._graphs)

    def raw_scores(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        raw = np.empty((len(self.ensemble.order), matrix.shape[1]))
        self._collect(self._send_all(matrix, _RAW), raw)
        return raw[np.argsort(self.ensemble.order)]

    def start(self, matrix: NDArray[np.float32]) -> Pending:
        parts, probabilities = self._send_all(matrix, _PROBABILITIES), np.empty(matrix.shape[1], np.float32)
        return lambda: Prediction(probabilities, self._collect(parts, probabilities))

    def _on_stream(self) -> AbstractContextManager[Any]:
        return nullcontext() if self._stream is None else torch.cuda.stream(self._stream)

    def _send_all(self, matrix: NDArray[np.float32], output: int) -> list[_Part]:
        check_matrix(matrix, self.ensemble.features)
        matrix, parts, first = np.ascontiguousarray(matrix), [], 0
        while left := matrix.shape[1] - first:
            graphs = self._graphs
            size = next((size for size in graphs if size >= left), max(graphs))
            try:
                with self._device.naming_faults():
                    parts.append(_Part(min(size, left), *self._send(matrix, first, size, graphs[size], output)))
                first += parts[-1].states
            except DeviceMemoryError:
                if not self._give_up(size):
                    raise
        return parts

    def _send(
        self, matrix: NDArray[np.float32], first: int, size: int, graph: _Graph, output: int
    ) -> tuple[torch.Tensor, Timer]:
        # torch keeps pinned memory in a cache, and hands a buffer out again only when the copy from it is over.
        pinned = self._device.is_cuda
        packed = torch.empty(len(graph.packed), dtype=torch.int8, pin_memory=pinned)
        used = pack(matrix, first, size, packed.numpy())
        # Every batch uses the graph's own input and output. That is safe because all queue on one stream, in turn.
        with self._lock, self._on_stream():
            timer = Timer(self._stream)
            graph.packed[:used].copy_(packed[:used], non_blocking=True)
            result = graph.run()[output]
            host = torch.empty(result.shape, dtype=result.dtype, pin_memory=pinned).copy_(result, non_blocking=True)
            timer.stop()
        return host, timer

    def _collect(self, parts: list[_Part], into: NDArray[Any]) -> float:
        """Returns the seconds that the device took."""
        first, seconds = 0, 0.0
        with self._device.naming_faults():
            for states, output, timer in parts:
                seconds += timer.wait()
                into[..., first : first + states] = output.numpy()[..., :states]
                first += states
        return seconds

    def _give_up(self, size: int) -> bool:
        """Keep only the graphs below a size that ran out of memory. False if that would leave none."""
        with self._lock:
            if not (smaller := {one: graph for one, graph in self._graphs.items() if one < size}):
                return False
            self._graphs = smaller
        log.warning("%s is short of memory, so it now takes %d states at a time", self._device.name, max(smaller))
        return True


def _graph_of(ensemble: DeviceEnsemble, size: int, device: Device) -> _Graph:
    # All zeros are valid to unpack: every row is then the first bytes.
    packed = torch.zeros(room_for(ensemble.features, size), dtype=torch.int8, device=device.tensors)
    return _Graph(packed, recorded(lambda: ensemble(unpack(packed, ensemble.features, size)), device))
