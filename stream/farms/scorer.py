"""The scorer: the service's one function, called in a bot's own process."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.schemas.events import STATE
from hearthcast.stream.decoding.arrow_input import Rows, Unpacker
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.farms.checking import respelt
from hearthcast.stream.farms.errors import BadEventError
from hearthcast.stream.farms.text import as_json
from hearthcast.stream.model.device import choose_device
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.registry.registry import folder_in
from hearthcast.stream.scoring import score_batch

log = logging.getLogger(__name__)

_STATES = 8192
"""In one batch, which bounds memory however many are given."""
_MAX_BATCH_BYTES = 2**30


class Scorer:
    """Gives the chance that a state's `player` wins, as a worker would. Threads may share one.

    `model` is a model's folder or a registry, as a path or a URI; by default, the starter model. Of a registry, it
    keeps the version that serves now.
    """

    def __init__(self, model: str | Path | None = None, device: Literal["auto", "cpu", "cuda"] = "cpu") -> None:
        self._blend = load_model(folder_in(str(model), "states") if model else None, choose_device(device))
        self._warned = False

    @property
    def version(self) -> str:
        return self._blend.version

    def score(self, state: Mapping[str, Any]) -> float:
        """Raises `BadEventError` if it is not a valid state. It needs no `gamestate_id`."""
        try:
            return float(self._score(_of_dicts([state]))[0])
        except BadEventError as error:
            raise BadEventError(f"bad state: {error}") from None

    def score_many(self, states: Iterable[Mapping[str, Any]] | pa.Table | pa.RecordBatch) -> NDArray[np.float32]:
        """A probability for each, in order. Raises `BadEventError`, with the `index` of a state that is not valid."""
        if isinstance(states, Mapping):
            raise BadEventError("score_many takes a list of states; give one state to score")
        parts = [np.empty(0, np.float32)]
        try:
            for batch in _batches(states):
                parts.append(self._score(batch))
        except BadEventError as error:
            if error.index is None:
                raise
            index = sum(map(len, parts)) + error.index
            raise BadEventError(f"bad state at index {index}: {error}", index) from None
        return np.concatenate(parts)

    def _score(self, batch: Batch) -> NDArray[np.float32]:
        scored = score_batch(self._blend, batch)
        events, met = scored.events, scored.familiarity
        for refused in (events.rejects, events.results, events.decks):
            if len(refused):
                (first,) = refused.slice(0, 1).to_pylist()
                index = first["record"] - 1 if batch.arrow else first["message"]
                raise BadEventError(first.get("detail", "it is a result or a deck"), index)
        if met.unknown_heroes and not self._warned:
            self._warned = True
            log.warning("Model %s has not seen some of these heroes, so their scores are less sure", self.version)
        return scored.probabilities


def _batches(states: Any) -> Iterator[Batch]:
    if isinstance(states, pa.Table | pa.RecordBatch):
        for start in range(0, len(states), _STATES):
            yield _of_table(pa.table(states.slice(start, _STATES)))
    else:
        yield from map(_of_dicts, batched(states, _STATES))


def _json_of(state: dict[str, Any]) -> bytes:
    try:
        return as_json(state)
    except TypeError:
        # An unknown field may hold anything, such as the bot's move.
        return as_json(respelt(STATE, state))


def _of_dicts(states: Iterable[Any]) -> Batch:
    messages = []
    for index, state in enumerate(states):
        if not isinstance(state, Mapping):
            raise BadEventError(f"it must be a dict, not {type(state).__name__}", index)
        try:
            messages.append(_json_of({**state, "gamestate_id": 0}))
        except (TypeError, ValueError, RecursionError) as error:
            raise BadEventError(str(error), index) from None
    return Batch.of_messages(messages)


def _of_table(table: pa.Table) -> Batch:
    table = table.select([at for at, name in enumerate(table.column_names) if name != "gamestate_id"])
    (rows,) = table.append_column("gamestate_id", pa.repeat("0", len(table))).combine_chunks().to_batches()
    try:
        return Batch(arrow=[Rows(Unpacker(_MAX_BATCH_BYTES).plain(rows), 0, 1)])
    except Fault as fault:
        raise BadEventError(f"bad table: {fault}") from None
