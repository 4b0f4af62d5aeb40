"""Opens a model folder, and proves that this machine scores its reference states as training did."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.events import STATE
from hearthcast.schemas.manifest import FORMAT, Manifest
from hearthcast.stream.decoding.validation import conform
from hearthcast.stream.model.blend import Blend, mix

STARTER = Path(__file__).with_name("starter")

MANIFEST, CARDS, REFERENCE = "manifest.json", "cards.parquet", "reference.parquet"

_TOLERANCE = {"forest": 1e-5, "net": 1e-3, "blend": 1e-4}
"""Forests are held to the kernel's bound. Nets sum in float32, in an order that differs by machine."""


class _Version(msgspec.Struct):
    format: int


def load_model(location: str | Path | None = None) -> Blend:
    """Load from a path, or a URI that `pyarrow.fs` opens; by default, the starter model."""
    location = str(location or STARTER)
    try:
        manifest, files = _read_folder(location)
        reference = _read_table(files[REFERENCE])
        states, _ = conform(STATE, reference["state"].combine_chunks())
        blend = Blend(manifest, _read_table(files[CARDS]), files, pa.table(states))
        _check(blend, reference)
    except KeyError as error:
        raise HearthcastError(f"model {location}: {MANIFEST} does not list {error}") from None
    except (HearthcastError, OSError, ValueError, msgspec.DecodeError) as error:
        raise HearthcastError(f"model {location}: {error}") from None
    return blend


def _read_folder(location: str) -> tuple[Manifest, dict[str, bytes]]:
    if "://" in location:
        system, root = pyarrow.fs.FileSystem.from_uri(location)
    else:
        system, root = pyarrow.fs.LocalFileSystem(), Path(location).absolute().as_posix()

    def read(name: str) -> bytes:
        if not system.get_file_info(f"{root}/{name}").is_file:
            raise HearthcastError(f"it has no {name}; is it a folder that `hearthcast train states` wrote?")
        with system.open_input_stream(f"{root}/{name}", compression=None) as file:
            return bytes(file.read())

    text = read(MANIFEST)
    if (found := msgspec.json.decode(text, type=_Version).format) != FORMAT:
        raise HearthcastError(f"its format is {found}, and this Hearthcast reads {FORMAT}; upgrade Hearthcast")
    manifest = msgspec.json.decode(text, type=Manifest)
    files = {name: read(name) for name in manifest.checksums}
    for name, checksum in manifest.checksums.items():
        if hashlib.sha256(files[name]).hexdigest() != checksum:
            raise HearthcastError(f"{name} is damaged: its checksum is not the one in {MANIFEST}")
    return manifest, files


def _read_table(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)


def _check(blend: Blend, reference: pa.Table) -> None:
    members, raw = blend.manifest.members, blend.raw_scores(blend.reference)
    outputs: list[tuple[str, str, Any]] = [
        (member.file, member.kind, scores) for member, scores in zip(members, raw, strict=True)
    ]
    outputs.append(("blend", "blend", mix(members, raw, blend.reference[blend.manifest.features.index("turn")])))
    for name, kind, scores in outputs:
        gap = np.abs(scores - reference[name].to_numpy()).max()
        if not gap <= _TOLERANCE[kind]:
            raise HearthcastError(f"{name} scores its reference states differently here, by {gap:.2g}")
    # One state takes another path through the kernel, which would else be compiled in the hot loop.
    blend.predict(blend.reference[:, :1])
