"""Finds where each JSON record starts and ends, in JSON Lines, arrays and pretty-printed text.

Nothing is parsed here. A line that looks whole is taken unread, and other text is only searched for
the brace that closes it. A broken record ends where the next one begins, so it costs no neighbour.
"""

import sys
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearthcast.stream.decoding.searching import places_of
from hearthcast.stream.kernels.compiling import kernel, leaf

_Bytes = NDArray[np.uint8]
_Indices = NDArray[np.int64]

_NEWLINE, _TAB, _SPACE, _QUOTE, _COMMA, _BACKSLASH = b'\n\t ",\\'
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST, _NULL = b"{}[]n"
_MAX_INDENT, _MAX_UNREAD = 256, 2**16
START, END, _MESSAGE, _RECORD, _LINE, CLOSED = range(6)


@dataclass(frozen=True)
class Records:
    """Spans of a text, each with its message, its number in that message and its line (both from 1)."""

    text: _Bytes
    spans: _Indices

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Records":
        return Records(self.text, self.spans[rows])

    @property
    def places(self) -> _Indices:
        """Rows of message, record and line."""
        return self.spans[:, _MESSAGE:CLOSED]

    @property
    def sizes(self) -> _Indices:
        return self.spans[:, END] - self.spans[:, START]

    @property
    def closed(self) -> NDArray[np.bool_]:
        """Which records start with a brace and end with one."""
        return self.spans[:, CLOSED].astype(np.bool_)

    def payload(self, row: int) -> bytes:
        return self.text[self.spans[row, START] : self.spans[row, END]].tobytes()

    def joined(self) -> _Bytes:
        """The records, with a newline after each."""
        return _join(self.text, np.ascontiguousarray(self.spans))


def frame_messages(messages: list[bytes], numbers: list[int], most: int = sys.maxsize) -> tuple[Records, list[int]]:
    """The first records of each message, and the numbers of those that stop inside an array."""
    text = np.frombuffer(b"".join(messages), np.uint8)
    ends = np.fromiter(accumulate(map(len, messages)), np.int64, len(messages))
    given, in_array = np.array(numbers, np.int64), np.zeros(len(messages), np.bool_)
    spans, _ = _frame(text, places_of(_NEWLINE, text), ends, given, in_array, 0, most)
    return Records(text, spans), given[in_array].tolist()


class FileFramer:
    """Frames one long text that comes a block at a time."""

    def __init__(self, max_record_bytes: int) -> None:
        self._max_record_bytes = max_record_bytes
        self._rest = b""
        self._records = self._lines = 0
        self.in_array = False

    def feed(self, block: bytes) -> Records:
        """The records that this block completes. An empty block ends the text."""
        text = np.frombuffer(self._rest + block, np.uint8)
        newlines = places_of(_NEWLINE, text)
        ends, numbers, in_array = np.array([len(text)]), np.array([0]), np.array([self.in_array])
        patience = self._max_record_bytes if block else 0
        spans, used = _frame(text, newlines, ends, numbers, in_array, patience, sys.maxsize)
        self.in_array = bool(in_array[0])
        spans[:, _RECORD] += self._records
        spans[:, _LINE] += self._lines
        self._records += len(spans)
        self._lines += int(np.searchsorted(newlines, used))
        self._rest = text[used:].tobytes()
        return Records(text, spans)


@leaf
def _skip_blanks(text: _Bytes, at: int, end: int) -> int:
    """Past white space and byte order marks."""
    while at < end:
        if text[at] == _SPACE or 9 <= text[at] <= 13:
            at += 1
        elif at + 2 < end and text[at] == 0xEF and text[at + 1] == 0xBB and text[at + 2] == 0xBF:
            at += 3
        else:
            break
    return at


@leaf
def _trimmed(text: _Bytes, start: int, end: int) -> int:
    while end > start + 1 and (text[end - 1] == _SPACE or 9 <= text[end - 1] <= 13):
        end -= 1
    return end


@leaf
def _indent_before(text: _Bytes, at: int) -> int:
    start = at
    while start > max(at - _MAX_INDENT, 0) and text[start - 1] in (_SPACE, _TAB):
        start -= 1
    return at - start


@leaf
def _object_end(text: _Bytes, start: int, end: int) -> tuple[int, bool]:
    """Where the object that opens at `start` ends, and whether it was closed there."""
    depth, quoted, escaped, lines, last = 0, False, False, 0, _OPEN
    indent = _indent_before(text, start)
    for at in range(start, end):
        byte = text[at]
        if byte == _NEWLINE:
            # A brace under this record's own starts the next, unless it can be an item of a list in this one.
            under, in_list = at + 1 + indent, indent == 0 and lines > 0 and last in (_COMMA, _OPEN_LIST)
            if under < end and text[under] == _OPEN and _indent_before(text, under) == indent and not in_list:
                return at, False
            quoted, escaped, lines = False, False, lines + 1
        elif quoted:
            quoted, escaped = escaped or byte != _QUOTE, byte == _BACKSLASH and not escaped
        elif byte > _SPACE:
            quoted, last = byte == _QUOTE, byte
            depth += int(byte == _OPEN) - int(byte == _CLOSE)
            if depth == 0:
                return at + 1, True
    return end, False


@leaf
def _junk_end(text: _Bytes, start: int, line_end: int, in_array: bool) -> int:
    if in_array:
        for at in range(start + 1, line_end):
            if text[at] == _COMMA or text[at] == _CLOSE_LIST:
                return at
    return line_end


@leaf
def _looks_whole(text: _Bytes, start: int, line_end: int, end: int) -> bool:
    """Whether a line ends in a brace, another record comes next, and no brace within looks like the end of one."""
    line, after = text[start : _trimmed(text, start, line_end)], _skip_blanks(text, line_end, end)
    if line[-1] != _CLOSE or len(line) > _MAX_UNREAD or (after < end and text[after] != _OPEN):
        return False
    following, odd = line[1:], False
    for at in range(len(following)):
        byte = following[at]
        odd |= (line[at] == _CLOSE) & (byte != _COMMA) & (byte != _CLOSE) & (byte != _CLOSE_LIST)
    return not odd


@leaf
def _line_end(newlines: _Indices, at: int, end: int) -> int:
    line = np.searchsorted(newlines, at)
    return min(newlines[line], end) if line < len(newlines) else end


@leaf
def _record_end(text: _Bytes, newlines: _Indices, start: int, end: int, in_array: bool) -> tuple[int, bool, int]:
    """Where it ends, whether it is whole, and how far the text was read to tell."""
    stop, closed = _object_end(text, start, end)
    after = _skip_blanks(text, stop, end)
    if not closed or in_array:
        return stop, closed, after
    comma = after < end and text[after] == _COMMA
    if comma:
        after = _skip_blanks(text, after + 1, end)
    # A stray brace closes a record early. Its first part alone could be taken for a state, and scored wrongly.
    if after < end and text[after] not in (_OPEN, _OPEN_LIST, _CLOSE_LIST, _COMMA):
        line_end = _line_end(newlines, after, end)
        if (comma and text[after] == _QUOTE) or line_end == _line_end(newlines, stop, end):
            return line_end, False, line_end
    return stop, True, after


@kernel
def _frame(
    text: _Bytes,
    newlines: _Indices,
    ends: _Indices,
    numbers: _Indices,
    in_arrays: NDArray[np.bool_],
    patience: int,
    most: int,
) -> tuple[_Indices, int]:
    """The spans, and how much of the text they use up. `in_arrays` follows where each message stands.

    A last record that more text could change is left for later, unless it is longer than `patience`.
    """
    spans, count = np.empty((len(ends) + 1024, 6), np.int64), 0
    at = line = 0
    for message in range(len(ends)):
        end, record, looked_at = ends[message], 0, -1
        at = ends[message - 1] if message else 0
        first_line = np.searchsorted(newlines, at)
        while record < most:
            at, in_array = _skip_blanks(text, at, end), in_arrays[message]
            if at == end:
                break
            while line < len(newlines) and newlines[line] < at:
                line += 1
            line_end = min(newlines[line], end) if line < len(newlines) else end
            byte, after = text[at], _skip_blanks(text, at + 1, end)
            if byte == _COMMA or (byte == _CLOSE_LIST and in_array):
                in_arrays[message], at = in_array and byte == _COMMA, at + 1
                continue
            if byte == _OPEN_LIST and not in_array and after < end and text[after] in (_OPEN, _CLOSE_LIST, _NULL):
                in_arrays[message], at = True, at + 1
                continue
            if byte != _OPEN:
                stop, closed = _junk_end(text, at, line_end, in_array), False
                after = _skip_blanks(text, stop, end)
            elif not in_array and line > looked_at and _looks_whole(text, at, line_end, end):
                stop, closed, after = line_end, True, _skip_blanks(text, line_end, end)
            else:
                stop, closed, after = _record_end(text, newlines, at, end, in_array)
                looked_at = line
            if after + 3 >= end and end - at <= patience:
                return spans[:count], at - _indent_before(text, at)
            if count == len(spans):
                spans = np.concatenate((spans, spans))
            record += 1
            span = at, _trimmed(text, at, stop), numbers[message], record, line - first_line + 1, np.int64(closed)
            for part in range(len(span)):
                spans[count, part] = span[part]
            count, at = count + 1, stop
    return spans[:count], at - _indent_before(text, at) if patience else at


@kernel
def _join(text: _Bytes, spans: _Indices) -> _Bytes:
    joined, at = np.empty((spans[:, END] - spans[:, START] + 1).sum(), np.uint8), 0
    for span in spans:
        source, target = text[span[START] : span[END]], joined[at:]
        for index in range(len(source)):
            target[index] = source[index]
        target[len(source)] = _NEWLINE
        at += len(source) + 1
    return joined
