"""Packs the records of a file into few, large messages, without reading or changing them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.framing import Records
from hearthcast.stream.encoding.arrow import arrow_messages

_JSON_BYTES = 2**18


class Packed(NamedTuple):
    value: bytes
    records: int
    record: int
    line: int | None
    """Where its first record is in the file."""


def event_messages(batch: Batch) -> Iterator[Packed]:
    """Only a message of one record can be too large."""
    yield from _json_messages(batch.json)
    for table, _, first in batch.arrow:
        for rows, value in arrow_messages(table):
            yield Packed(value, rows, first, None)
            first += rows


def _json_messages(records: Records) -> Iterator[Packed]:
    """A broken record travels alone, so that the worker cannot take its neighbours for its end."""
    alone = ~records.closed | (records.sizes > _JSON_BYTES)
    parts = np.cumsum(records.sizes + 1) // _JSON_BYTES
    starts = np.flatnonzero((np.diff(parts, prepend=-1) > 0) | alone | np.roll(alone, 1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(records)], strict=False):
        _, record, line = records.places[start].tolist()
        yield Packed(records[start:end].joined().tobytes(), end - start, record, line)
