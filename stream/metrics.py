"""Every metric, declared and explained. Labels hold only small fixed sets, never a game or a deck."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from hearthcast.schemas.outputs import Reason
from hearthcast.stream.scoring import Scored

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class _BulkHistogram(Collector):
    """A histogram that takes an array of observations at once, where the client's takes them one by one."""

    def __init__(
        self, name: str, meaning: str, buckets: Sequence[float], registry: CollectorRegistry
    ) -> None:
        self._name, self._meaning, self._bounds = name, meaning, np.array([*buckets, np.inf])
        self._totals = np.zeros(len(self._bounds), np.int64), 0.0
        registry.register(self)

    def observe(self, values: NDArray[Any]) -> None:
        counts = np.bincount(self._bounds.searchsorted(values), minlength=len(self._bounds))
        self._totals = self._totals[0] + counts, self._totals[1] + float(values.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        counts, total = self._totals
        buckets = list(zip(map(floatToGoString, self._bounds), counts.cumsum().tolist(), strict=True))
        yield HistogramMetricFamily(self._name, self._meaning, buckets=buckets, sum_value=total)


class ScoringMetrics:
    """What any process that scores reports."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"hearthcast_{name}", meaning, labels, registry=registry)

        self.model = Info("hearthcast_model", "The version of the model in use.", registry=registry)
        self._stages = Histogram(
            "hearthcast_stage_duration_seconds",
            "Time that a micro-batch spent in each stage.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._batch_size = Histogram(
            "hearthcast_batch_states",
            "States in a micro-batch.",
            buckets=[4**n for n in range(9)],
            registry=registry,
        )
        self._states = counter("states_total", "States scored.")
        self._results = counter("results_total", "Result events accepted.")
        self._decks = counter("decks_total", "Deck events accepted.")
        self._rejects = counter("rejects_total", "Records refused, by reason.", "reason")
        self._familiarity = (
            counter("cards_total", "Cards in the hands and on the boards of scored states."),
            counter("unknown_cards_total", "Those of them that the model's card table lacks."),
            counter("heroes_total", "Heroes in scored states."),
            counter("unknown_heroes_total", "Those of them that the model was not trained on."),
        )
        self._unknown_share = Gauge(
            "hearthcast_unknown_cards_ratio",
            "Share of unknown cards in the last batch with any card.",
            registry=registry,
        )
        for reason in Reason:
            self._rejects.labels(reason.value)

    def timing(self, stage: str) -> AbstractContextManager[Any]:
        return self._stages.labels(stage).time()

    def count(self, scored: Scored) -> None:
        """Called once a batch is committed, so that one which is tried again counts once."""
        events, met = scored.events, scored.familiarity
        for stage, seconds in scored.seconds.items():
            self._stages.labels(stage).observe(seconds)
        self._batch_size.observe(len(events.states))
        self._states.inc(len(events.states))
        self._results.inc(len(events.results))
        self._decks.inc(len(events.decks))
        for reason in events.rejects["reason"].value_counts().to_pylist():
            self._rejects.labels(reason["values"]).inc(reason["counts"])
        for counter, amount in zip(self._familiarity, met, strict=True):
            counter.inc(amount)
        if met.cards:
            self._unknown_share.set(met.unknown_cards / met.cards)


class WorkerMetrics(ScoringMetrics):
    def __init__(self) -> None:
        super().__init__()
        self._waits = _BulkHistogram(
            "hearthcast_publish_to_score_seconds",
            "For each state, time from its message's timestamp to the commit of its score.",
            (*_SECONDS[3:], 30, 60, 300, 1800),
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

    def count_waits(self, scored: Scored, published_at: Sequence[float], now: float) -> None:
        """`published_at` has a time for each message; a negative one is Kafka's mark for none."""
        times = np.array(published_at)[scored.scores["message"].to_numpy()]
        self._waits.observe(np.maximum(now - times[times >= 0], 0))

    def set_lag(self, lag: Mapping[int, int]) -> None:
        for partition in self._partitions - set(lag):
            self._lag.remove(partition)
        for partition, messages in lag.items():
            self._lag.labels(partition).set(messages)
        self._partitions = set(lag)
