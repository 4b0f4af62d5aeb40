"""Arrow that is not what we asked for."""

import json
import struct
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from hearthcast.stream.encoding.arrow import arrow_stream
from tests.support import decoded, line, lines, rows, states, table_of

SOME = states(3, start=30)
THREE = table_of(SOME)
WORDS, NUMBERS = pa.array(["a", "b", "x" * 20]), pa.array([1, 2, 3])
UNREADABLE = {
    "binary": WORDS.cast(pa.binary()),
    "binary view": WORDS.cast(pa.binary_view()),
    "dictionary of structs": pa.DictionaryArray.from_arrays([0, 0, 0], pa.array([{"a": 1}])),
    "runs of lists": pa.RunEndEncodedArray.from_arrays([3], [[1]]),
    "list view": pa.array([[1], [], [2]], pa.list_view(pa.int8())),
    "list of views": pa.array([["a"]] * 3, pa.list_(pa.string_view())),
    "map": pa.array([[("a", 1), ("a", 2)]] * 3, pa.map_(pa.string(), pa.int8())),
    "dense union": pa.UnionArray.from_dense(
        pa.array([0, 1, 0], pa.int8()), pa.array([0, 0, 1], pa.int32()), [WORDS, NUMBERS]
    ),
    "sparse union": pa.UnionArray.from_sparse(pa.array([0, 1, 0], pa.int8()), [WORDS, NUMBERS]),
    "decimal": pa.array([Decimal("1.5")] * 3),
    "far date": pa.array([2**30] * 3, pa.date32()),
    "interval": pa.array([(1, 1, 1)] * 3, pa.month_day_nano_interval()),
    "empty struct": pa.array([{}] * 3, pa.struct([])),
    "rounded ids": pa.array(np.array([2**24, np.inf, 0.5], np.float32)),
}


def with_column(name, values, table=THREE):
    return table.drop_columns({name} & {*table.column_names}).append_column(name, values)


def with_player_member(name, values):
    """The second row has no player at all."""
    player = THREE["player"].chunk(0)
    mask = pa.array([False, True, False])
    return with_column(
        "player", pa.StructArray.from_arrays([*player.flatten(), values], [*player.type.names, name], mask=mask)
    )


@pytest.mark.parametrize("name", UNREADABLE)
def test_column_of_a_strange_type_is_refused_if_it_is_a_field_and_ignored_if_not(name):
    values = UNREADABLE[name]
    ignored = with_column("cards", values, with_column("note", values))
    tables = [ignored, with_column("game_id", values), with_player_member("note", values)]
    events = decoded(*map(arrow_stream, tables), line(SOME[0]))
    assert rows(events.states) == rows(decoded(lines([*SOME, SOME[0], SOME[2], SOME[0]])).states)
    assert {(one["message"], one["field"]) for one in events.rejects.to_pylist()} == {(1, "game_id"), (2, "player")}


def test_long_list_costs_only_its_row_and_is_cut_in_the_reject():
    long = {**SOME[1], "player": {**SOME[1]["player"], "hand": SOME[1]["player"]["hand"][:1] * 5000}}
    events = decoded(arrow_stream(table_of([SOME[0], long, SOME[2]])))
    (reject,) = events.rejects.to_pylist()
    assert (reject["record"], reject["detail"]) == (2, "player.hand has over 256 items")
    assert len(json.loads(reject["payload"])["player"]["hand"]) == 257
    assert rows(events.states) == rows(decoded(lines(SOME[::2])).states)


def test_result_never_takes_bytes_for_its_id():
    results = pa.table({"type": ["result"], "game_id": [b"g1"], "winner": ["draw"]})
    assert decoded(arrow_stream(results)).rejects["field"].to_pylist() == ["game_id"]


@pytest.mark.parametrize(
    "table",
    [
        with_column("run", pc.run_end_encode(THREE["run"])),
        with_column("turn", pc.run_end_encode(THREE["turn"])),
        THREE.rename_columns([name.upper() for name in THREE.column_names]),
        with_column("Run", WORDS),
    ],
    ids=["runs of text", "runs of numbers", "upper case", "unknown column in another case"],
)
def test_other_encoding_gives_the_same_states(table):
    assert rows(decoded(arrow_stream(table) * 2).states) == rows(decoded(lines(SOME * 2)).states)


def test_id_that_looks_like_a_compressed_frame_is_only_an_id():
    ids = [0x184D2203, 0x184D2204, 0xFD2FB528]
    events = decoded(arrow_stream(with_column("gamestate_id", pa.array(ids))))
    assert events.states["gamestate_id"].to_pylist() == list(map(str, ids))


def with_offsets(*offsets):
    text = arrow_stream(with_column("game_id", pa.array(["a" * 11, "b" * 11, "c" * 11])))
    return text.replace(struct.pack("<4i", 0, 11, 22, 33), struct.pack("<4i", *offsets))


BROKEN = {
    "another schema": (arrow_stream(pa.table({"x": [1, 2], "y": [3, 4]})), "the columns are x, y"),
    "column twice": (arrow_stream(THREE.append_column("turn", NUMBERS)), "turn is given twice"),
    "offset past the end": (with_offsets(0, 11, 22, 2**30), "not a valid Arrow IPC stream"),
    "offsets that fall": (with_offsets(0, 2**30, 22, 33), "not a valid Arrow IPC stream"),
    "negative offset": (with_offsets(-8, 11, 22, 33), "not a valid Arrow IPC stream"),
    "not UTF-8": (arrow_stream(THREE).replace(b"fireplace", b"firepl\xffce"), "UTF8"),
    "index past the dictionary": (
        arrow_stream(with_column("run", pa.DictionaryArray.from_arrays([0, 1, 99], WORDS, safe=False))),
        "out of bounds",
    ),
    "cut in the schema": (arrow_stream(THREE)[:100], "cut short"),
    "cut in the body": (arrow_stream(THREE)[:-20], "cut short"),
    "cut in the mark": (b"\xff" * 6, "cut short"),
    "followed by text": (arrow_stream(THREE) + line(SOME[0]), "other bytes follow"),
    "no rows": (arrow_stream(THREE.slice(0, 0)), "holds no record"),
    "file format": (b"ARROW1\0\0" + arrow_stream(THREE), "send the IPC stream format"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_stream_is_one_reject_that_keeps_its_bytes(name):
    message, cause = BROKEN[name]
    events = decoded(arrow_stream(THREE), message, arrow_stream(THREE))
    (reject,) = events.rejects.to_pylist()
    assert cause in reject["detail"]
    assert (reject["message"], reject["payload"], len(events.states)) == (1, message, 6)
