"""Writes a model folder of either kind: whole, checked, and never over another."""

import hashlib
import tempfile
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.manifest import Folder
from hearthcast.stream.folders import MANIFEST


def check_destination(folder: Path) -> None:
    """Called before training too, so that hours of it are not lost to a slip."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HearthcastError(f"{folder} exists and is not an empty folder; a model is never overwritten")
    folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder.absolute().parent).close()


def identity_of(files: Mapping[str, bytes], folder_format: int = 1) -> dict[str, Any]:
    """The fields that every manifest has, but for its kind."""
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    now = datetime.now(UTC).replace(microsecond=0)
    version = f"{now:%Y-%m-%d}-{hashlib.sha256(msgspec.json.encode(checksums)).hexdigest()[:4]}"
    return {"format": folder_format, "version": version, "created_at": now, "checksums": checksums}


def write_folder(folder: Path, manifest: Folder, files: Mapping[str, bytes], load: Callable[[Path], object]) -> None:
    """The folder gets its name only once `load` has accepted it."""
    check_destination(folder)
    folder = folder.resolve()
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        for name, data in {**files, MANIFEST: msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"}.items():
            (draft / name).write_bytes(data)
        load(draft)
        draft.replace(folder)


def parquet_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return bytes(sink.getvalue())
