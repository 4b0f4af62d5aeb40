"""Score messages: one JSON object for each game in a micro-batch, or several if it is large."""

import json
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hearthcast.schemas.limits import MAX_TEXT_BYTES
from hearthcast.schemas.topics import MAX_MESSAGE_BYTES
from hearthcast.stream.encoding.text import concatenate, iso_time, json_strings, literal, score_objects

_MAX_SCORES_BYTES = MAX_MESSAGE_BYTES - 32 * MAX_TEXT_BYTES
"""Leaves room for the key, the head and one more score, even if their ids are all escapes."""


def score_messages(scores: pa.Table, model: str, scored_at: datetime) -> list[tuple[bytes | None, bytes]]:
    """Keys and values. The key is the game's id."""
    if not len(scores):
        return []
    table = scores.combine_chunks().to_batches()[0]
    runs, games = (
        table[name].dictionary_encode(null_encoding="encode").indices.to_numpy() for name in ("run", "game_id")
    )
    game_numbers = runs.astype(np.int64) * len(table) + games
    order = np.argsort(game_numbers, kind="stable")
    items = score_objects(table, "gamestate_id").take(order)

    parts = np.cumsum(pc.binary_length(items).to_numpy() + 1) // _MAX_SCORES_BYTES
    starts = np.flatnonzero(np.diff(game_numbers[order], prepend=-1) | np.diff(parts, prepend=0))
    lists = pa.ListArray.from_arrays(np.append(starts, len(items)).astype(np.int32), items)
    game_ids = table["game_id"].take(order[starts])
    values = concatenate(
        '{"run":',
        *json_strings(table["run"].take(order[starts])),
        ',"game_id":',
        *json_strings(game_ids),
        f',"model":{json.dumps(model)},"scored_at":"{iso_time(scored_at)}","scores":[',
        pc.binary_join(lists, literal(",")),
        "]}",
    )
    return list(zip(game_ids.view(pa.binary()).to_pylist(), values.view(pa.binary()).to_pylist(), strict=True))
