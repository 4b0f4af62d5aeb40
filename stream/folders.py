"""Reads a model folder of either kind, at a path or a URI, and checks it against its manifest."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.manifest import FORMAT, Folder

MANIFEST, CARDS, REFERENCE = "manifest.json", "cards.parquet", "reference.parquet"

Described = TypeVar("Described", bound=Folder)


class _Head(msgspec.Struct):
    format: int
    kind: str = ""


def file_system_of(location: str | Path) -> tuple[pyarrow.fs.FileSystem, str]:
    if "://" in str(location):
        return pyarrow.fs.FileSystem.from_uri(location)  # type: ignore[no-any-return]
    return pyarrow.fs.LocalFileSystem(), Path(location).absolute().as_posix()


@contextmanager
def opening(location: str | Path) -> Iterator[None]:
    """Whatever is wrong with a folder becomes one error that names it."""
    try:
        yield
    except KeyError as error:
        raise HearthcastError(f"model {location}: {MANIFEST} does not list {error}") from None
    except (HearthcastError, OSError, ValueError, msgspec.DecodeError) as error:
        raise HearthcastError(f"model {location}: {error}") from None


def read_folder(location: str | Path, kind: str, described: type[Described]) -> tuple[Described, dict[str, bytes]]:
    system, root = file_system_of(location)

    def read(name: str) -> bytes:
        if not system.get_file_info(f"{root}/{name}").is_file:
            raise HearthcastError(f"it has no {name}; is it a folder that `hearthcast train {kind}` wrote?")
        with system.open_input_stream(f"{root}/{name}", compression=None) as file:
            return bytes(file.read())

    text = read(MANIFEST)
    head = msgspec.json.decode(text, type=_Head)
    if head.format != FORMAT:
        raise HearthcastError(f"its format is {head.format}, and this Hearthcast reads {FORMAT}; upgrade Hearthcast")
    if head.kind != kind:
        raise HearthcastError(f"it is a model of {head.kind}, and this needs one from `hearthcast train {kind}`")
    manifest = msgspec.json.decode(text, type=described)
    files = {name: read(name) for name in manifest.checksums}
    for name, checksum in manifest.checksums.items():
        if hashlib.sha256(files[name]).hexdigest() != checksum:
            raise HearthcastError(f"{name} is damaged: its checksum is not the one in {MANIFEST}")
    return manifest, files


def read_table(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
