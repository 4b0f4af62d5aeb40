"""Streams files as batches, in constant memory: JSON in any layout, or Parquet; `-` is standard input."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hearthcast.schemas.limits import MAX_RECORD_BYTES
from hearthcast.stream.decoding.arrow_input import Rows, Unpacker
from hearthcast.stream.decoding.batch import UNCLOSED_ARRAY, Batch
from hearthcast.stream.decoding.framing import FileFramer
from hearthcast.stream.decoding.opening import STDIN, look_for, open_stream, reading
from hearthcast.stream.decoding.rejects import Reject
from hearthcast.stream.process.terminal import printable

_BLOCK_BYTES = 4 * 2**20
_PARQUET_ROWS = 8192
_MAX_PARQUET_BYTES = 2**30


def read_files(paths: Sequence[Path]) -> Iterator[tuple[Path, Batch]]:
    """Every file is looked for at once, so that a slip in the last name does not waste a long run."""
    for path in paths:
        look_for(path)
    return ((path, batch) for path in paths for batch in _read_file(path))


def describe(path: Path, reject: dict[str, Any]) -> str:
    """A reject as one line of a report."""
    line, record = reject["line"], reject["record"]
    place = "standard input" if path == STDIN else str(path)
    if line is not None:
        place += f":{line}" + (f" (record {record})" if record > line else "")
    elif record is not None:
        place += f": row {record}"
    return printable(f"{place}: {reject['detail']}")


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def _read_file(path: Path) -> Iterator[Batch]:
    with reading(path):
        yield from _read_parquet(path) if is_parquet(path) else _read_json(path)


def _read_parquet(path: Path) -> Iterator[Batch]:
    import pyarrow.parquet as pq

    first = 1
    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        for table in file.iter_batches(_PARQUET_ROWS, use_threads=False):
            yield Batch(arrow=[Rows(Unpacker(_MAX_PARQUET_BYTES).plain(table), 0, first)])
            first += len(table)


def _read_json(path: Path) -> Iterator[Batch]:
    framer = FileFramer(MAX_RECORD_BYTES)
    with open_stream(path) as stream:
        while True:
            block = stream.read(_BLOCK_BYTES)
            if len(records := framer.feed(block)):
                yield Batch(json=records)
            if not block:
                break
    if framer.in_array:
        yield Batch(rejects=[Reject.of(UNCLOSED_ARRAY, b"", 0)])
