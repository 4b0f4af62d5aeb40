"""A scored micro-batch as rows of the ledger's tables."""

import pyarrow as pa
import pyarrow.compute as pc

from hearthcast.schemas.ledger import TABLES
from hearthcast.stream.scoring import Scored

_EXCERPT_BYTES = 500


def ledger_tables(scored: Scored, origins: pa.StringArray) -> dict[str, pa.Table]:
    """The tables that have rows. `origins` says where each reject was read."""
    events, tables = scored.events, {}
    now = pa.scalar(scored.scored_at, pa.timestamp("us", "UTC"))

    def add(name: str, source: pa.Table, **added: pa.Array) -> None:
        columns = [added[column] if column in added else source[column] for column in TABLES[name].names]
        tables[name] = pa.Table.from_arrays(columns, schema=TABLES[name])

    if len(events.decks):
        add("decks", events.decks)
    if len(events.results):
        add("results", events.results, played_at=events.results["played_at"].fill_null(now))
    if count := len(scored.scores):
        model = pa.repeat(pa.scalar(scored.model, pa.string()), count)
        add(
            "scores",
            scored.scores,
            first=events.states["first"],
            model=model,
            scored_at=pa.repeat(now, count),
        )
    if count := len(events.rejects):
        excerpts = pc.binary_slice(events.rejects["payload"], 0, _EXCERPT_BYTES)
        add("rejects", events.rejects, origin=origins, excerpt=excerpts, rejected_at=pa.repeat(now, count))
    return tables
