"""The file that `-o` names: its format by its extension, and its writing, whole or not at all."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.encoding.text import csv_text
from hearthcast.stream.process.terminal import printable_lines

TABLE_WRITERS: dict[str, Callable[[pa.Table, BinaryIO], object]] = {
    ".csv": lambda table, file: file.write(csv_text(table)),
    ".jsonl": lambda table, file: file.write(msgspec.json.Encoder().encode_lines(table.to_pylist())),
    ".parquet": pq.write_table,
}


def writer_for[Writer](path: Path | None, writers: Mapping[str, Writer]) -> Writer:
    if path is not None and path.suffix.lower() not in writers:
        raise HearthcastError(f"{path}: the output's name must end in one of {', '.join(writers)}")
    return writers[path.suffix.lower() if path else ".csv"]


def output_apart_from(inputs: Iterable[Path], output: Path | None) -> Path | None:
    """None is standard output."""
    if output is None or output == Path("-"):
        return None
    if output.resolve() in [file.resolve() for file in inputs]:
        raise HearthcastError(f"{output} is also an input; name another file for the output")
    return output


class _Terminal:
    def write(self, rows: bytes) -> None:
        sys.stdout.buffer.write(printable_lines(rows.decode()).encode())


@contextmanager
def opened(path: Path | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that takes the place of the old one only once it is whole."""
    if path is None:
        yield cast(BinaryIO, _Terminal()) if sys.stdout.isatty() else sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if not path.absolute().parent.is_dir():
        raise HearthcastError(f"{path}: there is no folder {path.parent}")
    if path.is_dir():
        raise HearthcastError(f"{path} is a folder")
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
