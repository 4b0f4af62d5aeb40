"""A scored micro-batch as rows of the ledger's tables."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.schemas.ledger import EXCERPT_BYTES, TABLES, TIME
from hearthcast.stream.game_keys import game_keys, sampled
from hearthcast.stream.scoring import Scored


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
            "states",
            events.states,
            win_probability=scored.scores["win_probability"],
            model=pa.repeat(pa.scalar(scored.model, pa.string()), count),
            published_at=pa.array((published_at * 1e6).astype(np.int64)[events.states["message"].to_numpy()], TIME),
            scored_at=pa.repeat(now, count),
        )
        whole = events.states["game_id"].is_valid().to_numpy()
        if sample_share < 1:
            whole = whole & sampled(game_keys(events.states), sample_share)
        if not whole.all():
            tables["scores"] = tables["states"].select(TABLES["scores"].names).filter(~whole)
            tables["states"] = tables["states"].filter(whole)
    if count := len(events.rejects):
        excerpts = pc.binary_slice(events.rejects["payload"], 0, EXCERPT_BYTES)
        add("rejects", events.rejects, excerpt=excerpts, rejected_at=pa.repeat(now, count))
    return {name: table for name, table in tables.items() if len(table)}
