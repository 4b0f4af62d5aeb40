"""Every metric, declared and explained. Labels hold only small fixed sets, never a game or a deck."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from hearthcast.schemas.manifest import Quality
from hearthcast.schemas.outputs import Reason
from hearthcast.schemas.registry import NightlyRun, last_success
from hearthcast.stream.model.device import Device
from hearthcast.stream.scoring import Scored

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_WAIT_SECONDS = (*_SECONDS[3:], 30, 60, 300, 1800)


class _BulkHistogram(Collector):
    """A histogram that takes an array of observations at once, where the client's takes them one by one."""

    def __init__(self, name: str, meaning: str, buckets: Sequence[float], registry: CollectorRegistry) -> None:
        self._name, self._meaning, self._bounds = name, meaning, np.array([*buckets, np.inf])
        self._totals = np.zeros(len(self._bounds), np.int64), 0.0
        self._lock = threading.Lock()
        registry.register(self)

    def observe(self, values: NDArray[Any]) -> None:
        counts = np.bincount(self._bounds.searchsorted(values), minlength=len(self._bounds))
        with self._lock:
            self._totals = self._totals[0] + counts, self._totals[1] + float(values.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        counts, total = self._totals
        buckets = list(zip(map(floatToGoString, self._bounds), counts.cumsum().tolist(), strict=True))
        yield HistogramMetricFamily(self._name, self._meaning, buckets=buckets, sum_value=total)


class ModelMetrics:
    """Each is by kind of model."""

    def __init__(self, registry: CollectorRegistry) -> None:
        by_kind: dict[str, Any] = {"labelnames": ["kind"], "registry": registry}
        self._version = Info("hearthcast_model", "The version of the model in use.", **by_kind)
        self.swaps = Counter("hearthcast_model_swaps_total", "Changes of model without a restart.", **by_kind)
        self.refusals = Counter("hearthcast_model_refusals_total", "Promoted models that did not load.", **by_kind)
        self.stale = Gauge(
            "hearthcast_model_stale", "1 while the promoted model is refused, or the registry is unreadable.", **by_kind
        )

    def serving(self, kind: str, version: str | None) -> None:
        if version:
            self._version.labels(kind).info({"version": version})
        else:
            self._version.remove(kind)


class NightlyMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"hearthcast_nightly_{name}", meaning, labels, registry=registry)

        self._succeeded_at = gauge("last_success_timestamp_seconds", "When a run last ended well; 0 if none has.")
        self._seconds = gauge("duration_seconds", "How long that run took.")
        self._failed = gauge("failed", "1 if the last run that ended failed.")
        self._losses = gauge("log_loss", "Held-out log loss in the last comparison.", "kind", "model")
        self._games = gauge("held_out_games", "Games in that comparison.", "kind")
        self._promoted = gauge("promoted", "1 if its candidate was promoted.", "kind")

    def set(self, newest_first: Sequence[NightlyRun]) -> None:
        success = last_success(newest_first)
        self._succeeded_at.set(success.finished_at.timestamp() if success else 0)
        self._seconds.set(success.seconds if success else 0)
        self._failed.set(any(run.error for run in newest_first[:1]))
        for gauge in (self._losses, self._games, self._promoted):
            gauge.clear()
        latest = {one.kind: one for run in reversed(newest_first) for one in run.verdicts if one.comparisons}
        for kind, verdict in latest.items():
            self._promoted.labels(kind).set(verdict.outcome == "promoted")
            for comparison in verdict.comparisons:
                self._games.labels(kind).set(comparison.games)
                self._losses.labels(kind, "candidate").set(comparison.candidate_loss)
                self._losses.labels(kind, comparison.role).set(comparison.rival_loss)


class ScoringMetrics:
    """What any process that scores reports."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        self.models = ModelMetrics(registry)
        stages = Histogram(
            "hearthcast_stage_duration_seconds",
            "Time that a micro-batch spent in each stage.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._stage = cache(stages.labels)
        self._batch_size = Histogram(
            "hearthcast_batch_states",
            "States in a micro-batch.",
            buckets=[4**n for n in range(9)],
            registry=registry,
        )
        self._states = self._counter("states_total", "States scored.")
        self._results = self._counter("results_total", "Result events accepted.")
        self._decks = self._counter("decks_total", "Deck events accepted.")
        self._rejects = self._counter("rejects_total", "Records refused, by reason.", "reason")
        self._familiarity = (
            self._counter("cards_total", "Cards in the hands and on the boards of scored states."),
            self._counter("unknown_cards_total", "Those of them that the model's card table lacks."),
            self._counter("heroes_total", "Heroes in scored states."),
            self._counter("unknown_heroes_total", "Those of them that the model was not trained on."),
        )
        self._unknown_share = Gauge(
            "hearthcast_unknown_cards_ratio",
            "Share of unknown cards in the last batch with any card.",
            registry=registry,
        )
        self._device = Info("hearthcast_device", "What scores states.", registry=registry)
        self._device_seconds = self._counter("device_seconds_total", "Time that batches spent on the GPU.")
        self._device_memory = Gauge(
            "hearthcast_device_memory_bytes", "GPU memory that the process holds for its models.", registry=registry
        )
        for reason in Reason:
            self._rejects.labels(reason.value)

    def watch(self, device: Device) -> None:
        self._device.info({"device": device.name})
        self._device_memory.set_function(device.memory_bytes)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"hearthcast_{name}", meaning, labels, registry=self.registry)

    def timing(self, stage: str) -> AbstractContextManager[Any]:
        return self._stage(stage).time()

    def count(self, scored: Scored) -> None:
        """Called once a batch is committed, so that one which is tried again counts once."""
        events, met = scored.events, scored.familiarity
        for stage, seconds in scored.seconds.items():
            self._stage(stage).observe(seconds)
        self._batch_size.observe(events.state_count)
        counters = self._device_seconds, self._states, self._results, self._decks, *self._familiarity
        amounts = scored.device_seconds, events.state_count, len(events.results), len(events.decks), *met
        for counter, amount in zip(counters, amounts, strict=True):
            if amount:
                counter.inc(amount)
        for reason in events.rejects["reason"].value_counts().to_pylist() if len(events.rejects) else ():
            self._rejects.labels(reason["values"]).inc(reason["counts"])
        if met.cards:
            self._unknown_share.set(met.unknown_cards / met.cards)


class WorkerMetrics(ScoringMetrics):
    def __init__(self) -> None:
        super().__init__()
        self.waits = _BulkHistogram(
            "hearthcast_publish_to_score_seconds",
            "For each state, time from its message's timestamp to the commit of its score.",
            _WAIT_SECONDS,
            self.registry,
        )
        self._lag = Gauge(
            "hearthcast_consumer_lag_messages",
            "Messages not yet read in each partition that this worker holds.",
            ["partition"],
            registry=self.registry,
        )
        self._partitions: set[int] = set()
        self.reconnects = Counter(
            "hearthcast_reconnects_total",
            "Times that a fault made the worker connect anew.",
            registry=self.registry,
        )

    def set_lag(self, lag: Mapping[int, int]) -> None:
        for partition in self._partitions - set(lag):
            self._lag.remove(partition)
        for partition, messages in lag.items():
            self._lag.labels(partition).set(messages)
        self._partitions = set(lag)


class _Refresher(Collector):
    def __init__(self, refresh: Callable[[], None]) -> None:
        self._refresh = refresh

    def describe(self) -> list[Metric]:
        return []

    def collect(self) -> list[Metric]:
        self._refresh()
        return []


class StoreMetrics(ScoringMetrics):
    def __init__(self, refresh: Callable[[], None]) -> None:
        """`refresh` is called at each scrape, to call `set_figures`."""
        super().__init__()
        registry = self.registry
        registry.register(_Refresher(refresh))

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"hearthcast_{name}", meaning, labels, registry=registry)

        def seconds(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(
                f"hearthcast_{name}_duration_seconds", meaning, labels, buckets=_SECONDS, registry=registry
            )

        self.nightly = NightlyMetrics(registry)
        self.commits = seconds("store_commit", "Time of an append, with its wait for a turn.")
        self.requests = seconds("request", "Time until the start of an HTTP answer.", "route", "status")
        self._waits = _BulkHistogram(
            "hearthcast_publish_to_store_seconds",
            "For each state, time from its publishing until it was stored.",
            _WAIT_SECONDS,
            registry,
        )
        self._stored = {
            "states": self._counter("stored_states_total", "New states stored."),
            "games": self._counter("stored_games_total", "New games stored."),
            "rejects": self._counter("stored_rejects_total", "Rejects stored, the store's own among them."),
            "late_states": self._counter("late_states_total", "States of games that had left the window."),
        }
        self.failures = self._counter("store_failures_total", "Appends, and steps of upkeep, that failed.", "during")
        for during in ("append", "upkeep"):
            self.failures.labels(during)
        self._lag = gauge("store_lag_messages", "Ledger messages not yet stored.")
        self.unsent_letters = gauge("store_unsent_letters", "The store's own rejects that are not yet on Kafka.")
        self._size = gauge("store_size_bytes", "Size of the store's folder.")
        self.disk_free = gauge("store_disk_free_bytes", "Room that is left for it on its file system.")
        self.disk_size = gauge("store_disk_size_bytes", "Size of that file system.")
        self._drift = gauge("input_drift", "The largest population stability index of any feature.")
        self._quality = {
            "states": gauge("live_states", "Scores that have been joined to a result.", "model"),
            "auc": gauge("live_auc", "Their AUC.", "model"),
            "log_loss": gauge("live_log_loss", "Their log loss.", "model"),
            "brier": gauge("live_brier_score", "Their Brier score.", "model"),
            "calibration_error": gauge("live_calibration_error", "Their expected calibration error.", "model"),
        }

    def count_stored(self, appended: Any, waits: NDArray[np.float64]) -> None:
        for name, counter in self._stored.items():
            counter.inc(getattr(appended, name))
        self._waits.observe(np.maximum(waits, 0))

    def set_figures(self, lag: int, size: int, quality: Mapping[str, Quality], drift: float | None) -> None:
        self._lag.set(lag)
        self._size.set(size)
        self._drift.set(np.nan if drift is None else drift)
        for name, gauge in self._quality.items():
            gauge.clear()
            for version, figures in quality.items():
                if (value := getattr(figures, name)) is not None:
                    gauge.labels(version).set(value)
