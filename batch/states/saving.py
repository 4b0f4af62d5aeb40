"""Writes the folder of a model of states."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.batch.folders import identity_of, parquet_bytes, write_folder
from hearthcast.batch.states.corpus import Corpus
from hearthcast.schemas.manifest import Manifest, Member, Quality, Training
from hearthcast.stream.features.featurizer import Featurizer
from hearthcast.stream.folders import CARD_VECTORS, CARDS, PRIORS, REFERENCE
from hearthcast.stream.model.blend import mix
from hearthcast.stream.model.folder import load_model


@dataclass
class Trained:
    """What a recipe gives: members, their files, their raw scores of the reference states, and quality."""

    featurizer: Featurizer
    card_vectors: pa.Table | None = None
    evaluation: dict[str, Quality] = field(default_factory=dict)
    members: list[Member] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    reference: dict[str, NDArray[np.float64]] = field(default_factory=dict)

    def add(self, member: Member, data: bytes, reference: NDArray[np.float64]) -> None:
        self.members.append(member)
        self.files[member.file], self.reference[member.file] = data, reference


def save_model(folder: Path, corpus: Corpus, trained: Trained, training: Training) -> Manifest:
    raw, turns = np.array(list(trained.reference.values())), corpus.reference["turn"].to_numpy()
    outputs = {**trained.reference, "blend": mix(trained.members, raw, turns)}
    files = {
        **trained.files,
        CARDS: parquet_bytes(corpus.featurizer.cards.table),
        REFERENCE: parquet_bytes(pa.table({"state": corpus.reference.to_struct_array(), **outputs})),
    }
    of_format_2 = {CARD_VECTORS: trained.card_vectors, PRIORS: corpus.priors.table if corpus.priors else None}
    files |= {name: parquet_bytes(table) for name, table in of_format_2.items() if table is not None}
    manifest = Manifest(
        **identity_of(files, 2 if files.keys() & of_format_2 else 1),
        kind="states",
        training=training,
        evaluation=trained.evaluation,
        features=trained.featurizer.names,
        heroes=corpus.featurizer.heroes,
        members=trained.members,
        bots=corpus.priors.bots if corpus.priors else [],
    )
    write_folder(folder, manifest, files, load_model)
    return manifest
