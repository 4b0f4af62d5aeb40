"""The fast way from JSON to columns, for records in the plain spelling: simdjson parses, and a kernel sorts the values.

The kernel names no fault. A record that has a value of another type, or a key twice, is left for the slow way.
Values first go into cells, a row of 32-bit numbers for each column, where a text is a place in one buffer of texts.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.fields import Record
from hearthcast.schemas.limits import MAX_DEPTH, MAX_LIST_ITEMS, MAX_TEXT_BYTES
from hearthcast.stream.decoding import simdjson as tapes
from hearthcast.stream.decoding.cells import message_of
from hearthcast.stream.decoding.framing import CLOSED, END, START, Records
from hearthcast.stream.decoding.outline import CHOICE, FLAG, ID, INTEGER, LIST, RECORD, TEXT, TYPE_WORD, Outline
from hearthcast.stream.kernels.compiling import kernel, leaf
from hearthcast.stream.kernels.flat import Flat

_Array = NDArray[Any]

_CHUNK = 2048
"""Records whose cells stay in the cache."""
_ITEMS_A_RECORD = 8
"""Room in each list. A chunk whose lists are longer ends early."""
_MAX_RECORD_BYTES, _TEXT_BYTES = 2**20, 2**22
_ZERO, _MINUS = b"0-"
_ODD, _DOUBTFUL, _SOUND = range(3)
"""Verdicts on a record: it is for the slow way, its columns must still be checked, or they need not be."""
_SEEN, _GIVEN, _NEEDED, _ROWS, _ROWS_BEFORE, _FOLLOWER, _LEADER = range(7)
"""Notes on each node. Of an open record, the bits of the fields that were named, that had a value, and that its `type`
calls for. Of a list, its items so far, and before this event. Of a key, the next one; and of a record, its first."""

_outline = cache(Outline)


class Chunk(NamedTuple):
    plain: Records
    flat: Flat
    """A row for each plain record."""
    sound: bool
    """Whether the columns are just as the event's definition wants them, with nothing to refuse or to mend."""
    odd: Records


def read_plain(records: Records, event: Record) -> Iterator[Chunk]:
    outline = _outline(event)
    layout, spans = outline.layout, records.spans
    while len(spans):
        message, plain, odd, sound = _read(
            *(records.text, np.ascontiguousarray(spans[:_CHUNK]), outline.nodes, outline.defaults),
            *(layout.head, layout.places, *layout.size_places),
        )
        flat = layout.flat_of(message)
        yield Chunk(Records(records.text, plain), flat, sound and outline.typed, Records(records.text, odd))
        spans = spans[len(plain) + len(odd) :]


@leaf
def _is_named(node: Any, address: int, length: int) -> bool:
    differing = node.length ^ length
    for part in range(3):
        differing |= (tapes.word_at(address + 8 * part) ^ node.name[part]) & node.mask[part]
    return bool(differing == 0)


@leaf
def _find(nodes: _Array, guess: int, address: int, length: int) -> int:
    """The node of that name among the guess and its siblings, or -1."""
    found = guess
    while not _is_named(nodes[np.uintp(found)], address, length):
        found = nodes[np.uintp(found)].next
        if found == guess:
            return -1
    return found


@leaf
def _write_digits(word: int, signed: bool, texts: _Array, start: int) -> int:
    """Returns their length."""
    negative = signed and word < 0
    size = np.uint64(0) - np.uint64(word) if negative else np.uint64(word)
    rest, length = size, 1 + negative
    while rest >= np.uint64(10):
        rest, length = rest // np.uint64(10), length + 1
    rest = size
    for place in range(length):
        texts[np.uintp(start + length - 1 - place)], rest = (
            np.uint64(_ZERO) + rest % np.uint64(10),
            rest // np.uint64(10),
        )
    if negative:
        texts[start] = _MINUS
    return length


@leaf
def _write_length(length: int, texts: _Array, start: int) -> int:
    """Before its text. Returns where the next text starts."""
    for part in range(4):
        texts[np.uintp(start + part)] = length >> 8 * part
    return start + 4 + length


@leaf
def _open_record(notes: _Array, record: Any) -> None:
    notes[_SEEN, record] = notes[_GIVEN, record] = notes[_NEEDED, record] = 0


@leaf
def _close_record(nodes: _Array, record: Any, notes: _Array, cells: _Array, row: Any) -> int:
    """Gives the fields that it lacks their defaults. Returns its verdict."""
    outer = nodes[record]
    lacking, member = outer.fields & ~notes[_GIVEN, record], np.uintp(outer.first)
    verdict = _DOUBTFUL if lacking & (outer.required | notes[_NEEDED, record]) else _SOUND
    while lacking:
        node = nodes[member]
        if lacking & node.bit:
            if node.kind <= LIST or (node.kind == TYPE_WORD and outer.required & node.bit):
                return _ODD
            cells[member, row], lacking = node.default, lacking ^ node.bit
        member = np.uintp(node.next)
    return verdict


@leaf
def _sort(
    tape: int, strings: int, nodes: _Array, root: int, notes: _Array, cells: _Array, texts: _Array, used: int
) -> tuple[int, int]:
    """Writes one record's values to the next cells. Returns its verdict, and how much of `texts` is then used.

    The word `at` lies `within` a node, whose cells are in `row`, and comes after the field `last`, if that is not -1.
    """
    within, at, verdict = np.uintp(root), tapes.FIRST_WORD + 1, _SOUND
    row, last = np.uintp(notes[_ROWS, root]), -1
    _open_record(notes, within)
    while True:
        tag, outer = tapes.tag_at(tape, at), nodes[within]
        if tag == tapes.CLOSE:
            verdict = min(verdict, _close_record(nodes, within, notes, cells, row))
            if within == root or verdict == _ODD:
                return verdict, used
            within, last, at = np.uintp(outer.parent), int(np.intp(within)), at + 1
            continue
        if tag == tapes.CLOSE_LIST:
            row = np.uintp(notes[_ROWS, root])
            cells[within, row] = notes[_ROWS, within]
            within, last, at = np.uintp(outer.parent), int(np.intp(within)), at + 1
            continue
        if outer.kind == LIST:
            if tag != tapes.OPEN or notes[_ROWS, within] - notes[_ROWS_BEFORE, within] == MAX_LIST_ITEMS:
                return _ODD, used
            row = np.uintp(notes[_ROWS, within])
            notes[_ROWS, within] += 1
            within, last, at = within + np.uintp(1), -1, at + 1
            _open_record(notes, within)
            continue

        # A farm writes its keys in one order, so the key that followed the last one before is the best guess.
        address, length = tapes.string_at(tape, at, strings)
        guess_kind, guess_of = (_LEADER, within) if last < 0 else (_FOLLOWER, np.uintp(last))
        found = _find(nodes, notes[guess_kind, guess_of], address, length)
        if found < 0:
            at = tapes.skip(tape, at + 1, MAX_DEPTH - outer.depth)
            if not at:
                return _ODD, used
            continue
        notes[guess_kind, guess_of] = last = found
        member, tag, at = np.uintp(found), tapes.tag_at(tape, at + 1), at + 2
        node = nodes[member]
        if notes[_SEEN, within] & node.bit:
            return _ODD, used
        notes[_SEEN, within] |= node.bit

        if node.kind == FLAG and (tag == tapes.TRUE) | (tag == tapes.FALSE):
            cells[member, row] = tag == tapes.TRUE
        elif node.kind in (INTEGER, FLAG) and tag == tapes.INTEGER:
            number, at = tapes.word_at(tape + 8 * at), at + 1
            if not node.low <= number <= node.high:
                return _ODD, used
            cells[member, row] = number
        elif node.kind >= TEXT and tag == tapes.STRING:
            address, length = tapes.string_at(tape, at - 1, strings)
            if not length:
                continue
            if length > MAX_TEXT_BYTES:
                return _ODD, used
            if node.kind >= CHOICE:
                word = _find(nodes, node.first, address, length)
                if word >= 0:
                    notes[_NEEDED, within] |= nodes[word].required
                elif node.kind == TYPE_WORD:
                    return _ODD, used
                else:
                    verdict = _DOUBTFUL
            tapes.copy(np.intp(texts.ctypes.data) + used + 4, address, length)
            cells[member, row], used = used, _write_length(length, texts, used)
        elif node.kind == ID and tag in (tapes.INTEGER, tapes.UNSIGNED):
            length, at = _write_digits(tapes.word_at(tape + 8 * at), tag == tapes.INTEGER, texts, used + 4), at + 1
            cells[member, row], used = used, _write_length(length, texts, used)
        elif (node.kind == RECORD and tag == tapes.OPEN) or (node.kind == LIST and tag == tapes.OPEN_LIST):
            notes[_GIVEN, within] |= node.bit
            within, last = member, -1
            _open_record(notes, within)
            continue
        elif tag == tapes.NULL:
            continue
        else:
            return _ODD, used
        notes[_GIVEN, within] |= node.bit


@kernel
def _read(
    text: _Array,
    spans: _Array,
    nodes: _Array,
    defaults: _Array,
    head: _Array,
    places: _Array,
    rows_at: int,
    size_at: int,
) -> tuple[_Array, _Array, _Array, bool]:
    """Reads at least one record. Returns the plain ones' IPC message, their spans, the others', and `sound`."""
    root, sizes = len(places), spans[:, END] - spans[:, START]
    room = _ITEMS_A_RECORD * len(spans)
    # The last few cells pad a byte of flags, and keep columns off each other's cache sets.
    cells = np.empty((root + 2, room + MAX_LIST_ITEMS + 24), np.int32)
    # A text and its length take no more room than it and its key took as JSON.
    texts, used = np.empty(len(defaults) + min(sizes.sum(), _TEXT_BYTES), np.uint8), len(defaults)
    for place in range(used):
        texts[place] = defaults[place]
    notes, lists = (
        np.zeros((7, len(nodes)), np.int64),
        [node for node in range(root) if nodes[node].kind == LIST],
    )
    for node in range(len(nodes)):
        notes[_LEADER, node], notes[_FOLLOWER, node] = nodes[node].first, nodes[node].next
    plain, odd, element = np.empty_like(spans), np.empty_like(spans), np.empty(2, np.int64)
    parser, sound, odds, full = tapes.new_parser(), True, 0, False
    for record in range(len(spans)):
        verdict, end = _ODD, used
        if spans[record, CLOSED] and sizes[record] <= _MAX_RECORD_BYTES:
            if full or used + sizes[record] > len(texts):
                break
            start = np.intp(text.ctypes.data) + spans[record, START]
            tape, strings = tapes.parse(parser, np.intp(element.ctypes.data), start, sizes[record])
            if tape and tapes.tag_at(tape, tapes.FIRST_WORD) == tapes.OPEN:
                verdict, end = _sort(tape, strings, nodes, root, notes, cells, texts, used)
        target, place = (odd, odds) if verdict == _ODD else (plain, notes[_ROWS, root])
        for part in range(spans.shape[1]):
            target[place, part] = spans[record, part]
        if verdict == _ODD:
            odds += 1
        else:
            notes[_ROWS, root] += 1
            sound, used = sound and verdict == _SOUND, end
        for node in lists:
            notes[_ROWS, node] = notes[_ROWS_BEFORE, node] = notes[_ROWS_BEFORE if verdict == _ODD else _ROWS, node]
            full |= notes[_ROWS, node] > room
    tapes.free_parser(parser)
    message = message_of(nodes, notes[_ROWS], cells, texts[:used], head, places, rows_at, size_at)
    return message, plain[: notes[_ROWS, root]], odd[:odds], sound
