"""Opens the files that users name, and says what is wrong with one that cannot be read."""

import csv
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decoding.rejects import Fault

STDIN = Path("-")

_COMPRESSION = {".gz": "gzip", ".zst": "zstd"}


def look_for(path: Path) -> None:
    if path != STDIN and (path.is_dir() or not path.exists()):
        raise HearthcastError(f"{path}: {'is a folder; name its files' if path.is_dir() else 'no such file'}")


def open_stream(path: Path) -> Any:
    """The file's bytes, uncompressed."""
    file = sys.stdin.buffer if path == STDIN else path.open("rb")
    compression = _COMPRESSION.get(path.suffix.lower())
    return pa.CompressedInputStream(file, compression) if compression else file


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong in reading a file becomes one error that names it."""
    look_for(path)
    try:
        yield
    except (OSError, ValueError, csv.Error, pa.ArrowException, Fault) as error:
        raise HearthcastError(f"{path}: cannot be read: {error}") from None
