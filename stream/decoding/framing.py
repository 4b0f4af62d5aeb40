"""Finds where each JSON record starts and ends, in JSON Lines, arrays and pretty-printed text.

Nothing is parsed here. A line that looks whole is taken unread, and other text is only searched for
the brace that closes it. A broken record ends where the next one begins, so it costs no neighbour.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

_Bytes = NDArray[np.uint8]
_Indices = NDArray[np.int64]

_NEWLINE, _TAB, _SPACE, _QUOTE, _COMMA, _BACKSLASH = b'\n\t ",\\'
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST, _NULL = b"{}[]n"
_MAX_INDENT = 256
_START, _END, _MESSAGE, _RECORD, _LINE, _CLOSED = range(6)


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
        return self.spans[:, _MESSAGE:_CLOSED]

    @property
    def sizes(self) -> _Indices:
        return self.spans[:, _END] - self.spans[:, _START]

    @property
    def closed(self) -> NDArray[np.bool_]:
        """Which records start with a brace and end with one."""
        return self.spans[:, _CLOSED].astype(np.bool_)

    def payload(self, row: int) -> bytes:
        return self.text[self.spans[row, _START] : self.spans[row, _END]].tobytes()

    def joined(self) -> _Bytes:
        """The records, with a newline after each."""
        return _join(self.text, np.ascontiguousarray(self.spans))


def frame_messages(messages: list[bytes], numbers: list[int]) -> Records:
    text = np.frombuffer(b"".join(messages), np.uint8)
    ends = np.cumsum([len(message) for message in messages], dtype=np.int64)
    spans, *_ = _frame(text, np.flatnonzero(text == _NEWLINE), ends, np.array(numbers, np.int64), False, True)
    return Records(text, spans)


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
        newlines = np.flatnonzero(text == _NEWLINE)
        final = not block or len(self._rest) > self._max_record_bytes
        ends, numbers = np.array([len(text)]), np.array([0])
        spans, used, self.in_array = _frame(text, newlines, ends, numbers, self.in_array, final)
        spans[:, _RECORD] += self._records
        spans[:, _LINE] += self._lines
        self._records += len(spans)
        self._lines += int(np.searchsorted(newlines, used))
        self._rest = text[used:].tobytes()
        return Records(text, spans)


@njit()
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


@njit()
def _trimmed(text: _Bytes, start: int, end: int) -> int:
    while end > start + 1 and (text[end - 1] == _SPACE or 9 <= text[end - 1] <= 13):
        end -= 1
    return end


@njit()
def _indent_before(text: _Bytes, at: int) -> int:
    start = at
    while start > max(at - _MAX_INDENT, 0) and text[start - 1] in (_SPACE, _TAB):
        start -= 1
    return at - start


@njit()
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
            depth += (byte == _OPEN) - (byte == _CLOSE)
            if depth == 0:
                return at + 1, True
    return end, False


@njit()
def _junk_end(text: _Bytes, start: int, line_end: int, in_array: bool) -> int:
    if in_array:
        for at in range(start + 1, line_end):
            if text[at] == _COMMA or text[at] == _CLOSE_LIST:
                return at
    return line_end


@njit(cache=True, nogil=True)
def _frame(
    text: _Bytes, newlines: _Indices, ends: _Indices, numbers: _Indices, in_array: bool, final: bool
) -> tuple[_Indices, int, bool]:
    """The spans, how much of the text they use up, and whether it stops inside an array."""
    spans, count = np.empty((len(newlines) + len(ends) + 1, 6), np.int64), 0
    at = line = 0
    for message in range(len(ends)):
        end, record = ends[message], 0
        first_line = np.searchsorted(newlines, at)
        in_array = in_array and message == 0
        while True:
            at = _skip_blanks(text, at, end)
            if at == end:
                break
            while line < len(newlines) and newlines[line] < at:
                line += 1
            line_end = min(newlines[line], end) if line < len(newlines) else end
            byte, after = text[at], _skip_blanks(text, at + 1, end)
            if byte == _COMMA or (byte == _CLOSE_LIST and in_array):
                in_array, at = in_array and byte == _COMMA, at + 1
                continue
            if byte == _OPEN_LIST and not in_array and after < end and text[after] in (_OPEN, _CLOSE_LIST, _NULL):
                in_array, at = True, at + 1
                continue
            if byte != _OPEN:
                stop, closed = _junk_end(text, at, line_end, in_array), False
            else:
                stop, after = _trimmed(text, at, line_end), _skip_blanks(text, line_end, end)
                closed = text[stop - 1] == _CLOSE and not in_array and (after == end or text[after] == _OPEN)
                if not closed:
                    stop, closed = _object_end(text, at, end)
            if not final and (_skip_blanks(text, stop, end) + 3 >= end or (line_end == end and not in_array)):
                return spans[:count], at - _indent_before(text, at), in_array
            if count == len(spans):
                spans = np.concatenate((spans, spans))
            record += 1
            spans[count] = (
                at,
                _trimmed(text, at, stop),
                numbers[message],
                record,
                line - first_line + 1,
                int(closed),
            )
            count, at = count + 1, stop
    return spans[:count], at if final else at - _indent_before(text, at), in_array


@njit(cache=True, nogil=True)
def _join(text: _Bytes, spans: _Indices) -> _Bytes:
    joined, at = np.empty((spans[:, _END] - spans[:, _START] + 1).sum(), np.uint8), 0
    for span in spans:
        source, target = text[span[_START] : span[_END]], joined[at:]
        for index in range(len(source)):
            target[index] = source[index]
        target[len(source)] = _NEWLINE
        at += len(source) + 1
    return joined
