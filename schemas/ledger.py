"""The ledger: what workers pass on for storage, as Arrow IPC streams. It is internal.

Each message holds rows of one table, and has the headers `format` and `table`.
"""

import pyarrow as pa

from hearthcast.schemas.events import DECK, RESULT

FORMAT = 1

_TIME = pa.timestamp("us", "UTC")

TABLES = {
    "scores": pa.schema(
        {
            "run": pa.string(),
            "game_id": pa.string(),
            "gamestate_id": pa.string(),
            "turn": pa.int32(),
            "first": pa.bool_(),
            "win_probability": pa.float32(),
            "model": pa.string(),
            "scored_at": _TIME,
        }
    ),
    "results": RESULT.schema,
    "decks": DECK.schema,
    "rejects": pa.schema(
        {
            "origin": pa.string(),
            "record": pa.int64(),
            "field": pa.string(),
            "reason": pa.string(),
            "detail": pa.string(),
            "excerpt": pa.binary(),
            "rejected_at": _TIME,
        }
    ),
}
