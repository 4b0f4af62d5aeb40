"""Writes a model folder: whole, checked, and never over another."""

import hashlib
import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from hearthcast.batch.states.corpus import Corpus
from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.manifest import FORMAT, Manifest, Member, Quality, Training
from hearthcast.stream.model.blend import mix
from hearthcast.stream.model.folder import CARDS, MANIFEST, REFERENCE, load_model


@dataclass
class Trained:
    """What a recipe gives: members, their files, their raw scores of the reference states, and quality."""

    members: list[Member] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    reference: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    evaluation: dict[str, Quality] = field(default_factory=dict)

    def add(self, member: Member, data: bytes, reference: NDArray[np.float64]) -> None:
        self.members.append(member)
        self.files[member.file], self.reference[member.file] = data, reference


def check_destination(folder: Path) -> None:
    """Called before training too, so that hours of it are not lost to a slip."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HearthcastError(f"{folder} exists and is not an empty folder; a model is never overwritten")
    folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder.absolute().parent).close()


def save_model(folder: Path, corpus: Corpus, trained: Trained, training: Training) -> Manifest:
    check_destination(folder)
    raw, turns = np.array(list(trained.reference.values())), corpus.reference["turn"].to_numpy()
    outputs = {**trained.reference, "blend": mix(trained.members, raw, turns)}
    files = {
        **trained.files,
        CARDS: _parquet(corpus.featurizer.cards.table),
        REFERENCE: _parquet(pa.table({"state": corpus.reference.to_struct_array(), **outputs})),
    }
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    now = datetime.now(UTC).replace(microsecond=0)
    manifest = Manifest(
        format=FORMAT,
        kind="states",
        version=f"{now:%Y-%m-%d}-{hashlib.sha256(msgspec.json.encode(checksums)).hexdigest()[:4]}",
        created_at=now,
        training=training,
        evaluation=trained.evaluation,
        features=corpus.featurizer.names,
        heroes=corpus.featurizer.heroes,
        members=trained.members,
        checksums=checksums,
    )
    files[MANIFEST] = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    folder = folder.resolve()
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        for name, data in files.items():
            (draft / name).write_bytes(data)
        load_model(draft)
        draft.replace(folder)
    return manifest


def _parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return bytes(sink.getvalue())
