"""Tables as Arrow IPC streams, and cut or joined to the size that their destination wants."""

import math
from collections.abc import Iterable, Iterator

import pyarrow as pa

from hearthcast.schemas.topics import MAX_MESSAGE_BYTES


def arrow_stream(table: pa.Table | pa.RecordBatch, compression: str | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write(table)
    return bytes(sink.getvalue())


def pack(table: pa.Table) -> bytes:
    return arrow_stream(table.combine_chunks(), "zstd")


def unpack(stream: bytes | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def arrow_messages(table: pa.Table | pa.RecordBatch) -> Iterator[tuple[int, bytes]]:
    """Each message with its number of rows, in order. Only a message of one row can be too large."""
    size = table.nbytes
    if size <= MAX_MESSAGE_BYTES or len(table) == 1:
        size = len(message := arrow_stream(table))
        if size <= MAX_MESSAGE_BYTES or len(table) == 1:
            yield len(table), message
            return
    rows = math.ceil(len(table) / math.ceil(size / (0.9 * MAX_MESSAGE_BYTES)))
    for start in range(0, len(table), rows):
        yield from arrow_messages(table.slice(start, rows))


def regrouped(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """The same rows, in tables of at least so many; the last may have fewer."""
    group: list[pa.Table] = []
    count = 0
    for table in tables:
        group.append(table)
        if (count := count + len(table)) >= rows:
            yield pa.concat_tables(group)
            group, count = [], 0
    if count:
        yield pa.concat_tables(group)
