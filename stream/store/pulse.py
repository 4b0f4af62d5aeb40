"""The last few minutes of the store's work, which the dashboard shows where there is no Prometheus."""

import threading
import time
from collections import Counter, deque
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearthcast.stream.store.store import Appended

BEAT_SECONDS = 2
_BEATS = 300
_EVERY_NTH_WAIT = 16


class Pulse:
    def __init__(self) -> None:
        self._lock, self._since = threading.Lock(), time.monotonic()
        self._counts: Counter[str] = Counter()
        self._waits: list[NDArray[np.float64]] = []
        self._beats: deque[dict[str, Any]] = deque(maxlen=_BEATS)

    def count(self, appended: Appended, waits: NDArray[np.float64]) -> None:
        with self._lock:
            self._counts.update(states=appended.states, games=appended.games, rejects=appended.rejects)
            self._waits.append(waits[::_EVERY_NTH_WAIT].copy())

    def beat(self, lag: int) -> None:
        with self._lock:
            now, waits = time.monotonic(), np.concatenate([np.empty(0), *self._waits])
            rates = {
                f"{name}_per_second": self._counts[name] / (now - self._since)
                for name in ("states", "games", "rejects")
            }
            p50, p99 = np.quantile(waits, [0.5, 0.99]).tolist() if len(waits) else (None, None)
            self._beats.append({"at": datetime.now(UTC), **rates, "latency_p50": p50, "latency_p99": p99, "lag": lag})
            self._since, self._counts, self._waits = now, Counter(), []

    def history(self) -> list[dict[str, Any]]:
        with self._lock:
            return list(self._beats)
