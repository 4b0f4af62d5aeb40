"""Reads a model folder of either kind, at a path or a URI, and checks it against its manifest."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors import SafetensorError

from hearthcast.schemas.errors import DeviceFaultError, HearthcastError
from hearthcast.schemas.manifest import FORMAT, Folder
from hearthcast.stream.locations import Location, Where, shown

MANIFEST, CARDS, REFERENCE = "manifest.json", "cards.parquet", "reference.parquet"
CARD_VECTORS, PRIORS = "card-vectors.parquet", "priors.parquet"


class _Head(msgspec.Struct):
    format: int
    kind: str = ""


@contextmanager
def opening(location: Where) -> Iterator[None]:
    """Whatever is wrong with a folder becomes one error that names it."""
    try:
        yield
    except DeviceFaultError:
        raise
    except KeyError as error:
        raise HearthcastError(f"model {shown(location)}: {MANIFEST} does not list {error}") from None
    except (HearthcastError, OSError, ValueError, msgspec.DecodeError, SafetensorError) as error:
        raise HearthcastError(f"model {shown(location)}: {error}") from None


def kind_of_folder(location: Where) -> str:
    with opening(location):
        if (text := (Location.of(location) / MANIFEST).read()) is None:
            raise HearthcastError(f"it has no {MANIFEST}; is it a folder that `hearthcast train` wrote?")
        return msgspec.json.decode(text, type=Folder).kind


def read_folder[Described: Folder](
    location: Where, kind: str, described: type[Described]
) -> tuple[Described, dict[str, bytes]]:
    folder = Location.of(location)

    def read(name: str) -> bytes:
        if (data := (folder / name).read()) is None:
            raise HearthcastError(f"it has no {name}; is it a folder that `hearthcast train {kind}` wrote?")
        return data

    text = read(MANIFEST)
    head = msgspec.json.decode(text, type=_Head)
    if not 1 <= head.format <= FORMAT:
        raise HearthcastError(
            f"its format is {head.format}, and this Hearthcast reads up to {FORMAT}; upgrade Hearthcast"
        )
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
