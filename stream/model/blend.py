"""A model ready to score: its featurizer, and its forests and nets on a device."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.schemas.manifest import Manifest, Member
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.features.featurizer import Featurizer
from hearthcast.stream.features.priors import Priors
from hearthcast.stream.folders import CARD_VECTORS, PRIORS, read_table
from hearthcast.stream.model.device import CPU, Device
from hearthcast.stream.model.ensemble import Ensemble, Pending
from hearthcast.stream.model.mixing import Mixer


class Engine(Protocol):
    @property
    def sizes(self) -> tuple[int, ...]: ...

    def raw_scores(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]: ...

    def start(self, matrix: NDArray[np.float32]) -> Pending: ...


class Blend:
    """Any number of threads may score with one."""

    def __init__(
        self, manifest: Manifest, cards: pa.Table, files: Mapping[str, bytes], reference: pa.Table, device: Device = CPU
    ) -> None:
        self.manifest, self.version, self.device = manifest, manifest.version, device
        priors = Priors(manifest.bots, read_table(files[PRIORS])) if manifest.bots else None
        vectors = read_table(files[CARD_VECTORS]) if CARD_VECTORS in files else None
        self.featurize = Featurizer(manifest.features, CardIndex(cards), manifest.heroes, priors, vectors)
        self.reference, _ = self.featurize(reference)
        """The features of a sample of the training states."""
        self.ensemble = Ensemble(manifest, files)
        self.engine: Engine = self.ensemble
        if device.triton:
            from hearthcast.stream.model.gpu.engine import DeviceEngine

            self.engine = DeviceEngine(self.ensemble, device)

    def raw_scores(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """Log-odds, with a row for each member and a column for each state."""
        return self.engine.raw_scores(matrix)

    def start(self, matrix: NDArray[np.float32]) -> Pending:
        """A GPU works on after this returns, from its own copy of the matrix. The CPU does all the work here."""
        return self.engine.start(matrix)

    def predict(self, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each state's win probability."""
        return self.start(matrix)().probabilities


def mix(members: Sequence[Member], raw: NDArray[np.float64], turns: NDArray[np.float32]) -> NDArray[np.float64]:
    """The weighted sum of the members' probabilities."""
    return np.asarray(Mixer(members)(raw, turns))
