"""Holds a JSON record to the limits before Python's parser builds anything from it."""

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.limits import MAX_DEPTH, MAX_LIST_ITEMS, MAX_RECORD_BYTES
from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.kernels.compiling import kernel

_Bytes = NDArray[np.uint8]

_SPACE, _QUOTE, _COMMA, _BACKSLASH, _OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST = b' ",\\{}[]'
_KEPT_ITEMS = 64 * MAX_LIST_ITEMS
"""A list is cut here. If it is a known field it is still too long, and if not it is ignored."""
_FINE, _CUT, _TOO_DEEP = range(3)


def bounded(payload: bytes) -> bytes:
    """The record, with blanks for the tail of any huge list."""
    if len(payload) > MAX_RECORD_BYTES:
        raise Fault(Reason.TOO_LARGE, f"the record is over {MAX_RECORD_BYTES >> 20} MiB")
    text = np.frombuffer(payload, np.uint8).copy()
    found = _cut_lists(text, MAX_DEPTH, _KEPT_ITEMS)
    if found == _TOO_DEEP:
        raise Fault(Reason.TOO_LARGE, f"the record is nested over {MAX_DEPTH} levels deep")
    return text.tobytes() if found == _CUT else payload


@kernel
def _cut_lists(text: _Bytes, max_depth: int, kept_items: int) -> int:
    room = np.full(max_depth + 1, len(text) + 1)
    depth, cut_at, found, quoted, escaped = 0, 0, _FINE, False, False
    for at in range(len(text)):
        byte = text[at]
        if quoted:
            quoted, escaped = escaped or byte != _QUOTE, byte == _BACKSLASH and not escaped
        elif byte == _QUOTE:
            quoted = True
        elif byte in (_OPEN, _OPEN_LIST):
            if depth == max_depth:
                return _TOO_DEEP
            depth += 1
            room[depth] = kept_items if byte == _OPEN_LIST else len(text) + 1
        elif byte in (_CLOSE, _CLOSE_LIST):
            cut_at, depth = 0 if cut_at == depth else cut_at, max(depth - 1, 0)
        elif byte == _COMMA and not cut_at:
            room[depth] -= 1
            if room[depth] == 0:
                cut_at, found = depth, _CUT
        if cut_at:
            text[at] = _SPACE
    return found
