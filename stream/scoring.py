"""The service, as one function: a micro-batch goes in, and scores, results, decks and rejects come out."""

from dataclasses import dataclass
from datetime import UTC, datetime
from time import perf_counter

import numpy as np
import pyarrow as pa

from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.decoder import PLACE, Events, decode
from hearthcast.stream.features.featurizer import Familiarity
from hearthcast.stream.model.blend import Blend

_SLICE = 8192
"""States that are featurized at once, which bounds the matrix whatever the batch."""


@dataclass(frozen=True)
class Scored:
    events: Events
    scores: pa.Table
    """A row for each of `events.states`: its ids, turn and place, and `win_probability`."""
    model: str
    scored_at: datetime
    familiarity: Familiarity
    seconds: dict[str, float]
    """How long each stage took."""


def score_batch(blend: Blend, batch: Batch) -> Scored:
    started = perf_counter()
    events = decode(batch)
    seconds = {"decode": perf_counter() - started, "featurize": 0.0, "predict": 0.0}
    probabilities, familiarity = np.empty(len(events.states), np.float32), Familiarity()
    for start in range(0, len(events.states), _SLICE):
        started = perf_counter()
        matrix, met = blend.featurize(events.states.slice(start, _SLICE))
        featurized = perf_counter()
        probabilities[start : start + _SLICE] = blend.predict(matrix)
        familiarity = familiarity.plus(met)
        seconds["featurize"] += featurized - started
        seconds["predict"] += perf_counter() - featurized
    scores = events.states.select(["run", "game_id", "gamestate_id", "turn", *PLACE])
    scores = scores.append_column("win_probability", pa.array(probabilities))
    return Scored(events, scores, blend.version, datetime.now(UTC), familiarity, seconds)
