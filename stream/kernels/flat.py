"""A batch of columns as kernels read and write it: one block of bytes, which is an Arrow IPC message.

Pyarrow takes microseconds to hand over each of a state's hundred columns, and as long to hand over them all this way.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.stream.kernels import ipc

LENGTH, NULLS, VALIDITY, OFFSETS, VALUES = range(5)
"""What is known of a column: two counts, and where each of its buffers starts."""

_PREFIX = 8
"""Bytes before a message's metadata."""


class Layout:
    """Where the messages of one schema describe each column. Places count 8-byte words."""

    def __init__(self, schema: pa.Schema) -> None:
        self.schema, self._names = schema, set(schema.names)
        self.types = types = dict(_descendants(schema))
        self.columns = {path: column for column, path in enumerate(types)}
        """Parents before their children, by paths such as `player.hand.item.name`."""
        example = pa.record_batch(pa.array([{}], pa.struct(schema))).serialize().to_pybytes()
        message = ipc.Table(example, 0).follow(_PREFIX)
        batch = message.table(ipc.HEADER)
        self.head = np.frombuffer(example, np.int64, (len(example) - message.number(ipc.BODY_LENGTH, "<q")) // 8).copy()
        self.size_places = batch.place(ipc.LENGTH) // 8, message.place(ipc.BODY_LENGTH) // 8
        """Of the number of rows, and of the body's length."""
        node, buffer = batch.vector(ipc.NODES)[0] // 8, batch.vector(ipc.BUFFERS)[0] // 8
        self.places = np.empty((len(types), 5), np.int64)
        """A buffer's length comes after its start."""
        for column, found in enumerate(types.values()):
            last = buffer + 2 * (found.num_buffers - 1)
            self.places[column] = node, node + 1, buffer, min(buffer + 2, last), last
            node, buffer = node + 2, last + 2
        self._body = np.array([0, 0, 1, 1, 1]) * self.head.nbytes

    def flatten(self, table: pa.Table) -> "Flat":
        """Other columns are left out, and absent ones are null."""
        for field in self.schema if not self._names.issubset(table.column_names) else ():
            if field.name not in table.column_names:
                table = table.append_column(field, pa.nulls(len(table), field.type))
        if not (table := table.select(self.schema.names)).schema.equals(self.schema):
            table = table.cast(self.schema)
        if not len(table):
            return Flat(self, np.zeros(8, np.uint8), np.zeros_like(self.places))
        return self.flat_of(np.frombuffer(table.combine_chunks().to_batches()[0].serialize(), np.int64))

    def flat_of(self, message: NDArray[np.int64]) -> "Flat":
        return Flat(self, message.view(np.uint8), message.take(self.places) + self._body)


class Flat(NamedTuple):
    layout: Layout
    data: NDArray[np.uint8]
    spans: NDArray[np.int64]
    """A row for each column. Offsets count from zero, and a column with no nulls has no validity bits."""

    def batch(self) -> pa.RecordBatch:
        return pa.ipc.read_record_batch(pa.py_buffer(self.data), self.layout.schema)

    def offsets(self, path: str) -> NDArray[np.int32]:
        length, _, _, start, _ = self._span(path)
        return np.frombuffer(self.data, np.int32, length + 1, start)

    def integers(self, path: str) -> list[int]:
        """Of a column of int32 that has no null."""
        length, _, _, _, start = self._span(path)
        return np.frombuffer(self.data, np.int32, length, start).tolist()

    def texts(self, path: str) -> list[str | None]:
        """As `strings` would list them, but quicker to start."""
        _, nulls, validity, _, first = self._span(path)
        data = self.data.data
        return [
            str(data[first + start : first + end], "utf-8")
            if not nulls or data[validity + row // 8] >> row % 8 & 1
            else None
            for row, (start, end) in enumerate(pairwise(self.offsets(path).tolist()))
        ]

    def strings(self, path: str) -> pa.StringArray:
        length, nulls, *starts = self._span(path)
        validity, offsets, text = (pa.py_buffer(self.data[start:]) for start in starts)
        return pa.StringArray.from_buffers(length, offsets, text, validity if nulls else None) if length else _NONE

    def _span(self, path: str) -> list[int]:
        return self.spans[self.layout.columns[path]].tolist()  # type: ignore[no-any-return]


_NONE = pa.array([], pa.string())


def _descendants(fields: pa.Schema | list[pa.Field], prefix: str = "") -> Iterator[tuple[str, pa.DataType]]:
    for field in fields:
        yield prefix + field.name, field.type
        yield from _descendants(list(map(field.type.field, range(field.type.num_fields))), f"{prefix}{field.name}.")
