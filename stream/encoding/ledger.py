"""A scored micro-batch as rows of the ledger's tables."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.schemas.events import STATE
from hearthcast.schemas.ledger import EXCERPT_BYTES, TABLES, TIME
from hearthcast.stream.encoding.arrow import pack
from hearthcast.stream.game_keys import game_keys, sampled
from hearthcast.stream.scoring import Scored

_PACK_BYTES = 2**21
"""Before compression. Real states then take a quarter of that, and fit in a message with their scores."""


def ledger_tables(
    scored: Scored,
    origin_of: Callable[[int], str],
    published_at: NDArray[np.float64],
    sample_share: float = 1.0,
) -> dict[str, pa.Table]:
    """The tables that have rows. Origins and times (in seconds since 1970) go by message number."""
    events, tables = scored.events, {}
    now = pa.scalar(scored.scored_at, TIME)

    def add(name: str, source: pa.Table, **added: pa.Array) -> None:
        if "origin" in TABLES[name].names:
            messages, of_row = np.unique(source["message"].to_numpy(), return_inverse=True)
            added["origin"] = pa.array(map(origin_of, messages.tolist()), pa.string()).take(of_row)
        columns = [added[column] if column in added else source[column] for column in TABLES[name].names]
        tables[name] = pa.Table.from_arrays(columns, schema=TABLES[name])

    if len(events.decks):
        add("decks", events.decks)
    if len(events.results):
        add("results", events.results, played_at=events.results["played_at"].cast(TIME).fill_null(now))
    if count := len(events.states):
        add(
            "scores",
            events.states,
            win_probability=scored.scores["win_probability"],
            model=pa.repeat(pa.scalar(scored.model, pa.string()), count),
            published_at=pa.array((published_at * 1e6).astype(np.int64)[events.states["message"].to_numpy()], TIME),
            scored_at=pa.repeat(now, count),
        )
        whole = events.states["game_id"].is_valid().to_numpy()
        if sample_share < 1:
            whole = whole & sampled(game_keys(events.states), sample_share)
        if whole.any():
            scores, states = tables["scores"], events.states.select(STATE.schema.names)
            if not whole.all():
                scores, states = scores.filter(whole), states.filter(whole)
            tables["scores"], tables["packs"] = tables["scores"].filter(~whole), _packs(scores, states)
    if count := len(events.rejects):
        excerpts = pc.binary_slice(events.rejects["payload"], 0, EXCERPT_BYTES)
        add("rejects", events.rejects, excerpt=excerpts, rejected_at=pa.repeat(now, count))
    return {name: table for name, table in tables.items() if len(table)}


def _packs(scores: pa.Table, states: pa.Table) -> pa.Table:
    count = min(-(-(states.nbytes + 2 * scores.nbytes) // _PACK_BYTES), len(states))
    bounds = np.linspace(0, len(states), count + 1).astype(np.int32)
    packed = [pack(states.slice(start, end - start)) for start, end in pairwise(bounds.tolist())]
    lists = pa.ListArray.from_arrays(bounds, scores.to_struct_array().combine_chunks())
    return pa.Table.from_arrays([lists, pa.array(packed, pa.binary())], schema=TABLES["packs"])
