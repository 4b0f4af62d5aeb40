import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearthcast.stream.decoding.framing import FileFramer, frame_messages

TEXT = st.text('{}[]",\\\n é')
VALUES = st.recursive(TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6)
OBJECTS = st.lists(st.dictionaries(TEXT, VALUES, max_size=3), max_size=6)
LAYOUTS = {
    "lines": lambda objects: "".join(json.dumps(one) + "\n" for one in objects),
    "windows": lambda objects: "\ufeff" + "\r\n\r\n".join(json.dumps(one, ensure_ascii=False) for one in objects),
    "pretty": lambda objects: "\n".join(json.dumps(one, indent=2) for one in objects),
    "array": json.dumps,
    "pretty array": lambda objects: json.dumps(objects, indent=4),
    "unindented array": lambda objects: json.dumps(objects, indent=0),
    "array of lines": lambda objects: "[\n" + ",\n".join(map(json.dumps, objects)) + "\n]\n",
}


def found(records):
    return [(*records.places[row, 1:].tolist(), records.payload(row)) for row in range(len(records))]


def in_blocks(text, size):
    framer = FileFramer(10**6)
    blocks = [text[start : start + size] for start in range(0, len(text), size)]
    return [record for block in [*blocks, b""] for record in found(framer.feed(block))]


@pytest.mark.parametrize("layout", LAYOUTS)
@given(objects=OBJECTS, size=st.integers(1, 40))
def test_every_layout_gives_its_objects_however_it_is_cut_into_blocks(layout, objects, size):
    text = LAYOUTS[layout](objects).encode()
    whole = found(frame_messages([text], [0])[0])
    assert [json.loads(payload) for *_, payload in whole] == objects
    assert in_blocks(text, size) == whole


@given(text=st.lists(st.sampled_from([*(bytes([byte]) for byte in b'{}[]",\\\n a'), b"\xef\xbb\xbf"])).map(b"".join))
def test_any_bytes_are_framed_with_nothing_dropped_but_separators(text):
    def content(some):
        return some.translate(None, b" \n,[]\xef\xbb\xbf")

    assert content(b"".join(payload for *_, payload in found(frame_messages([text], [0])[0]))) == content(text)
    assert content(b"".join(payload for *_, payload in in_blocks(text, 3))) == content(text)


@pytest.mark.parametrize("broken", [b'{"a":"cut', b'{"a":[{"b":1},', b'{"a":{"b":1}', b"{", b"A title", b"[INFO] hi"])
def test_broken_line_does_not_swallow_the_next(broken):
    records = frame_messages([b'{"a":1}\n\n' + broken + b'\n{"a":2}'], [0])[0]
    assert found(records) == [(1, 1, b'{"a":1}'), (2, 3, broken), (3, 4, b'{"a":2}')]


@pytest.mark.parametrize("indent", [2, "\t"])
def test_broken_record_of_an_indented_array_costs_no_other(indent):
    objects = [{"a": [{"b": number}], "c": {"d": 1}} for number in range(5)]
    text = json.dumps([None, *objects], indent=indent).replace("}", "", 1).encode()
    for records in (found(frame_messages([text], [0])[0]), in_blocks(text, 7)):
        assert [json.loads(payload) for *_, payload in records[2:]] == objects[1:]


def test_record_never_runs_on_into_the_next_message():
    records = frame_messages([b'{"a":\n', b'{"b":1}', b"}"], [4, 7, 9])[0]
    assert records.places.tolist() == [[4, 1, 1], [7, 1, 1], [9, 1, 1]]
    assert records.closed.tolist() == [False, True, False]


def test_endless_record_is_given_up_at_the_limit():
    framer = FileFramer(100)
    assert sum(len(framer.feed(b'{"a":"' + b"x" * 60)) for _ in range(3)) == 1
