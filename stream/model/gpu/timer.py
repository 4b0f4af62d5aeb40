"""Times work that is queued on a CUDA stream, and waits for its end."""

from time import perf_counter
from typing import Any

import torch


class Timer:
    """Starts when it is made. With no stream, work is over when its call returns, so the clock serves."""

    def __init__(self, stream: torch.cuda.Stream | None) -> None:
        self._stream = stream
        self._start = self._end = self._mark()

    def stop(self) -> None:
        self._end = self._mark()

    def wait(self) -> float:
        """The seconds from start to stop."""
        if self._stream is None:
            return float(self._end - self._start)
        self._end.synchronize()
        return float(self._start.elapsed_time(self._end)) / 1000

    def _mark(self) -> Any:
        if self._stream is None:
            return perf_counter()
        return self._stream.record_event(torch.cuda.Event(enable_timing=True))  # type: ignore[no-untyped-call]
