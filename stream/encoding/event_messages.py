"""Packs the records of a file into few, large messages, without reading or changing them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.limits import MAX_MESSAGE_RECORDS
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.framing import Records
from hearthcast.stream.encoding.arrow import arrow_messages


class Packed(NamedTuple):
    value: bytes
    records: NDArray[np.int64]
    lines: NDArray[np.int64] | None
    """Where each of its records is in the file."""

    def place(self, record: int | None) -> dict[str, Any]:
        """Of a record of this message, counted from 1; by default, the first."""
        row = min(record or 1, len(self.records)) - 1
        return {
            "record": int(self.records[row]),
            "line": None if self.lines is None else int(self.lines[row]),
        }


def event_messages(batch: Batch, json_bytes: int = 2**18) -> Iterator[Packed]:
    """A message of JSON is at most twice `json_bytes`, unless it is a single record."""
    yield from _json_messages(batch.json, json_bytes)
    for table, _, first in batch.arrow:
        for rows, value in arrow_messages(table):
            yield Packed(value, np.arange(first, first + rows), None)
            first += rows


def _json_messages(records: Records, size: int) -> Iterator[Packed]:
    """A broken record travels alone, so that its neighbours cannot be taken for its end."""
    alone = ~records.closed | (records.sizes > size)
    parts = np.cumsum(records.sizes + 1) // size
    parts += np.arange(len(records)) // MAX_MESSAGE_RECORDS
    starts = np.flatnonzero((np.diff(parts, prepend=-1) > 0) | alone | np.roll(alone, 1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(records)], strict=False):
        some = records[start:end]
        yield Packed(some.joined().tobytes(), some.places[:, 1], some.places[:, 2])
