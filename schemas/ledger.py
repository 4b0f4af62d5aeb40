"""The ledger: what scoring passes on to the store. It is internal.

On Kafka, each message is an Arrow IPC stream of one table, with the headers `format` and `table`.
"""

from collections.abc import Mapping

import pyarrow as pa

from hearthcast.schemas.events import DECK, RESULT, STATE

FORMAT = 1
EXCERPT_BYTES = 500
PLAYERS = ("player_deck", "opponent_deck", "player_bot", "opponent_bot")

TIME = pa.timestamp("us")
"""In UTC."""

_SCORING = [
    ("win_probability", pa.float32()),
    ("model", pa.string()),
    ("published_at", TIME),
    ("scored_at", TIME),
]
_PLACE = [("origin", pa.string()), ("record", pa.int64())]
_OF_A_SCORE = ("run", "game_id", "gamestate_id", "turn", "first", *PLAYERS)
_FAULT = [(name, pa.string()) for name in ("field", "reason", "detail")]
_SCORE = pa.schema([*map(STATE.schema.field, _OF_A_SCORE), *_SCORING])

TABLES = {
    # A scored state is in one of the first two. If its game is sampled, its score comes with a pack: some
    # states as a compressed Arrow stream, which the store can keep without opening it.
    "packs": pa.schema({"scores": pa.list_(pa.struct(_SCORE)), "states": pa.binary()}),
    "scores": _SCORE,
    "results": pa.schema([*(one for one in RESULT.schema if one.name != "played_at"), ("played_at", TIME), *_PLACE]),
    "decks": pa.schema([*DECK.schema, *_PLACE]),
    "rejects": pa.schema([*_PLACE, *_FAULT, ("excerpt", pa.binary()), ("rejected_at", TIME)]),
}


def all_scores(tables: Mapping[str, pa.Table]) -> pa.Table:
    """Those of the packs first, in their order."""
    packs = tables["packs"]["scores"].chunks if "packs" in tables else []
    packed = pa.Table.from_batches([pa.RecordBatch.from_struct_array(chunk.flatten()) for chunk in packs], _SCORE)
    return pa.concat_tables([packed, tables["scores"]]) if "scores" in tables else packed
