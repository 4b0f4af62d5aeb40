"""The service, as one function: a micro-batch goes in, and scores, results, decks and rejects come out."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from time import perf_counter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.decoder import PLACE, Events, decode
from hearthcast.stream.features.reading import Familiarity
from hearthcast.stream.model.blend import Blend
from hearthcast.stream.model.ensemble import Pending

_SLICE = 8192
"""States that are featurized at once, which bounds the matrix whatever the batch. The parser's pieces are smaller."""
_PROBABILITY = pa.field("win_probability", pa.float32())


@dataclass(frozen=True)
class Scored:
    events: Events
    probabilities: NDArray[np.float32]
    """Of each of `events.states`."""
    model: str
    scored_at: datetime
    familiarity: Familiarity
    seconds: dict[str, float]
    """How long each stage held its thread."""
    device_seconds: float
    """From the start of each copy to a GPU to the end of the copy back; zero on the CPU."""
    reasons: pa.StringArray | None = None

    @cached_property
    def scores(self) -> pa.Table:
        """Each state's ids, turn and place, its `win_probability`, and any `reasons`."""
        scores = self.events.states.select(["run", "game_id", "gamestate_id", "turn", *PLACE])
        scores = scores.append_column(_PROBABILITY, pa.array(self.probabilities, _PROBABILITY.type))
        return scores if self.reasons is None else scores.append_column("reasons", self.reasons)


@dataclass(frozen=True)
class Started:
    """A batch that a GPU may still be working on. Any thread may collect it, and it is safe to drop."""

    events: Events
    model: str
    familiarity: Familiarity
    seconds: dict[str, float]
    slices: list[Pending]

    def collect(self) -> Scored:
        started = perf_counter()
        probabilities, device_seconds = np.empty(self.events.state_count, np.float32), 0.0
        for number, pending in enumerate(self.slices):
            probabilities[number * _SLICE : (number + 1) * _SLICE], took = pending()
            device_seconds += took
        seconds = self.seconds | {"predict": self.seconds["predict"] + perf_counter() - started}
        return Scored(
            self.events, probabilities, self.model, datetime.now(UTC), self.familiarity, seconds, device_seconds
        )


def score_batch(blend: Blend, batch: Batch) -> Scored:
    return start_batch(blend, batch).collect()


def start_batch(blend: Blend, batch: Batch) -> Started:
    """The first half of `score_batch`, for a caller who has the next batch to decode while a GPU works."""
    started = perf_counter()
    events = decode(batch)
    seconds = {"decode": perf_counter() - started, "featurize": 0.0, "predict": 0.0}
    slices, familiarity = [], Familiarity()
    for start in range(0, events.state_count, _SLICE):
        started = perf_counter()
        matrix, met = blend.featurize(events.flat_states or events.states.slice(start, _SLICE))
        featurized = perf_counter()
        slices.append(blend.start(matrix))
        familiarity = familiarity.plus(met) if start else met
        seconds["featurize"] += featurized - started
        seconds["predict"] += perf_counter() - featurized
    return Started(events, blend.version, familiarity, seconds, slices)
