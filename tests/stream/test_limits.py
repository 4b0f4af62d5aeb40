"""What is at a limit is read. What is beyond one is refused for little, and cannot make work out of thin air."""

import struct
import tracemalloc

import pyarrow as pa
import pyarrow.json
import pytest

from hearthcast.schemas import limits
from hearthcast.stream.decoding import bounds, files, loose
from hearthcast.stream.decoding.decoder import decode
from hearthcast.stream.encoding.arrow import arrow_stream
from tests.support import ROOT, busy_state, decoded, line, lines, rows, states

STATE = busy_state()


def with_member(text):
    return line(STATE)[:-1] + b", " + text + b"}"


def with_hand(item, count):
    text = line({**STATE, "player": {**STATE["player"], "hand": "@"}})
    return text.replace(b'"@"', b"[" + (item + b",") * (count - 1) + item + b"]")


def nested(depth):
    return with_member(b'"x": ' + b"[" * (depth - 1) + b"]" * (depth - 1))


def test_limits_are_the_documented_ones():
    page = (ROOT / "docs/events.md").read_text()
    for row in (
        f"| A string | {limits.MAX_TEXT_BYTES:,} bytes",
        f"| A list | {limits.MAX_LIST_ITEMS} items",
        f"| Nesting | {limits.MAX_DEPTH} levels",
        f"| A JSON record | {limits.MAX_RECORD_BYTES >> 20} MiB",
        f"| A message | {limits.MAX_UNPACKED_BYTES >> 20} MiB and {limits.MAX_MESSAGE_RECORDS:,} records",
    ):
        assert row in page


AT_A_LIMIT = {
    "nesting": lambda over: nested(limits.MAX_DEPTH + over),
    "list": lambda over: with_hand(line(STATE["player"]["hand"][0]), limits.MAX_LIST_ITEMS + over),
    "string": lambda over: line({**STATE, "game_id": "é" * (limits.MAX_TEXT_BYTES // 2) + "x" * over}),
    "record": lambda over: line(STATE)[:-1].ljust(limits.MAX_RECORD_BYTES - 1 + over) + b"}",
    "message": lambda over: line(STATE).ljust(limits.MAX_UNPACKED_BYTES + over),
}


@pytest.mark.parametrize("limit", AT_A_LIMIT)
def test_record_at_a_limit_is_read_and_one_beyond_it_is_refused(limit):
    events = decoded(line(STATE), AT_A_LIMIT[limit](0), AT_A_LIMIT[limit](1), line(STATE))
    assert events.states["message"].to_pylist() == [0, 1, 3]
    assert events.rejects.select(["message", "reason"]).to_pylist() == [{"message": 2, "reason": "too_large"}]


@pytest.mark.parametrize("flag", [b"false", b"0"])
@pytest.mark.parametrize(
    "value",
    [b"[%b0]" % (b'[1,"]"],' * 20_000), b'"%b"' % (b"[{" * 20_000), b"9" * 5000, b"[" * 500 + b"]" * 500],
    ids=["list", "string", "number", "nesting"],
)
def test_unknown_field_is_not_held_to_the_limits_of_known_ones(value, flag):
    record = line(STATE).replace(b'"turn"', b'"log": %b, "turn"' % value).replace(b"false", flag)
    assert rows(decoded(record).states) == rows(decoded(line(STATE)).states)


def squeezed():
    return arrow_stream(pa.table({"a": [b"0" * 2**27]}), "zstd")


def with_a_skippable_frame():
    """The 8 bytes that zstd would pass over hide the frame from a search for its magic number."""
    return squeezed().replace(b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")


def views_of_one_text():
    view = struct.pack("<i4sii", 2**20, b"xxxx", 0, 0)
    buffers = [None, pa.py_buffer(view * 20_000), pa.py_buffer(b"x" * 2**20)]
    return pa.Array.from_buffers(pa.string_view(), 20_000, buffers)


def growing_dictionary():
    sink, words = pa.BufferOutputStream(), ["x" * 2**20]
    schema = pa.schema({"note": pa.dictionary(pa.int32(), pa.string())})
    with pa.ipc.new_stream(sink, schema, options=pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)) as writer:
        for number in range(100):
            words.append(str(number))
            writer.write(pa.record_batch([pa.DictionaryArray.from_arrays(pa.array([0], pa.int32()), words)], schema))
    return sink.getvalue().to_pybytes()


def fields_with_one_name():
    """Every offset in the list of fields leads to the first."""
    text = bytearray(arrow_stream(pa.table({"x" * 100_000: [1], **{str(number): [1] for number in range(1999)}})))
    start = text.index(struct.pack("<I", 2000)) + 4
    (offset,) = struct.unpack_from("<I", text, start)
    struct.pack_into("<2000I", text, start, *range(offset, offset - 8000, -4))
    return bytes(text)


def column(name, values):
    return arrow_stream(pa.table({name: values}))


BOMBS = {
    "long list": (lambda: with_hand(b"{}", 2_000_000), "player.hand has over 256 items"),
    "long list of nulls": (lambda: with_hand(b"null", 1_000_000), "player.hand has over 256 items"),
    "deep nesting": (lambda: nested(2_000_000), "nested over 512 levels"),
    "many records": (lambda: b"{}" * 3_000_000, "over 25,000 records"),
    "compressed": (squeezed, "unpacks to over 64 MiB"),
    "compressed and hidden": (with_a_skippable_frame, "unpacks to over 64 MiB"),
    "rows of nothing": (lambda: column("turn", pa.nulls(10**9)), "unpacks to over"),
    "items of nothing": (lambda: column("turn", pa.ListArray.from_arrays([0, 2**28], pa.nulls(2**28))), "unpacks to"),
    "long key": (lambda: column("turn", pa.StructArray.from_arrays([pa.nulls(9999)], ["x" * 10**5])), "unpacks to"),
    "dictionary": (lambda: column("run", pa.DictionaryArray.from_arrays([0] * 9999, ["x" * 10**5])), "unpacks to"),
    "runs": (lambda: column("run", pa.RunEndEncodedArray.from_arrays([9999], ["x" * 10**5])), "unpacks to over"),
    "views in an unknown column": (lambda: column("note", views_of_one_text()), "unpacks to over"),
    "deltas": (growing_dictionary, "unpacks to over"),
    "schema": (fields_with_one_name, "repeats itself"),
}
POOLS = []
"""A pool must outlive what was allocated from it."""


@pytest.mark.parametrize("bomb", BOMBS)
def test_bomb_is_one_reject_and_takes_little_memory(bomb):
    make, cause = BOMBS[bomb]
    message, usual = make(), pa.default_memory_pool()
    decoded(line(STATE), b"{")
    pa.set_memory_pool(pool := pa.proxy_memory_pool(usual))
    POOLS.append(pool)
    tracemalloc.start()
    try:
        events = decoded(line(STATE), message, line(STATE))
        peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)
    (detail,) = events.rejects["detail"].to_pylist()
    assert cause in detail
    assert events.states["message"].to_pylist() == [0, 2]
    assert peak < 8 * len(message) + 16 * 2**20


def test_record_over_the_limit_in_a_file_costs_no_neighbour(tmp_path, monkeypatch):
    for module in (files, bounds):
        monkeypatch.setattr(module, "MAX_RECORD_BYTES", 10_000)
    monkeypatch.setattr(files, "_BLOCK_BYTES", 7000)
    for size in range(10_000, 30_000, 3100):
        (tmp_path / "a.jsonl").write_bytes(lines([*states(5), {"note": "x" * size}, *states(5)]))
        parts = [decode(batch) for _, batch in files.read_files([tmp_path / "a.jsonl"])]
        rejects = [reject for part in parts for reject in part.rejects.to_pylist()]
        assert sum(len(part.states) for part in parts) == 10
        assert (rejects[0]["reason"], {reject["line"] for reject in rejects}) == ("too_large", {6})


SPOILERS = {
    "wrong type": lambda text: text.replace(b'"turn": ', b'"turn": "x", "was": '),
    "missing": lambda text: text.replace(b'"turn"', b'"was"'),
    "twice": lambda text: text.replace(b'"turn"', b'"turn": 1, "turn"'),
    "cut": lambda text: text[:-9],
}


@pytest.mark.parametrize("every", [100, 2])
@pytest.mark.parametrize("spoil", SPOILERS)
def test_bad_records_cost_a_bounded_number_of_readings(spoil, every, monkeypatch):
    read, parsed = [], []
    read_json, parse = pyarrow.json.read_json, loose.parse
    monkeypatch.setattr(pyarrow.json, "read_json", lambda *given: read.append(given[0].size()) or read_json(*given))
    monkeypatch.setattr(loose, "parse", lambda payload: parsed.append(payload) or parse(payload))
    texts = [SPOILERS[spoil](text) if at % every == 1 else text for at, text in enumerate([line(STATE)] * 1200)]
    events = decoded(b"\n".join(texts))
    assert (len(events.rejects), len(events.states)) == (1200 // every, 1200 - 1200 // every)
    # Only Arrow finds a key that is given twice, so those are found by halving.
    readings, slowed = (9, 8) if spoil == "twice" else (2, 1)
    assert sum(read) <= readings * sum(len(text) + 1 for text in texts)
    assert len(parsed) <= slowed * len(events.rejects)
