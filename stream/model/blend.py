"""A model ready to score: its featurizer, its compiled forests and its nets."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.schemas.manifest import Manifest, Member
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.features.featurizer import Featurizer
from hearthcast.stream.model.forests import compile_forests
from hearthcast.stream.model.kernel import raw_scores
from hearthcast.stream.model.net import Net, NetInputs

_NET_ROWS = 2048
"""States that go through a net at once, which keeps its activations in the cache."""


class Blend:
    def __init__(self, manifest: Manifest, cards: pa.Table, files: Mapping[str, bytes], reference: pa.Table) -> None:
        self.manifest, self.version = manifest, manifest.version
        self.featurize = Featurizer(manifest.features, CardIndex(cards), manifest.heroes)
        self.reference, _ = self.featurize(reference)
        """The features of a sample of the training states."""
        self._turn = manifest.features.index("turn")
        self._forest_rows = [row for row, member in enumerate(manifest.members) if member.kind == "forest"]
        names = [manifest.members[row].file for row in self._forest_rows]
        self.forests = compile_forests({name: files[name].decode() for name in names}, manifest.features)
        nets: dict[tuple[str, ...], dict[int, Net]] = {}
        for row, member in enumerate(manifest.members):
            if member.kind == "net":
                nets.setdefault(tuple(member.features or ()), {})[row] = Net.from_bytes(files[member.file])
        self._nets = [
            (NetInputs(names, manifest.features, len(manifest.heroes)), group) for names, group in nets.items()
        ]

    def raw_scores(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """Log-odds, with a row for each member and a column for each state."""
        raw = np.empty((len(self.manifest.members), matrix.shape[1]))
        raw[self._forest_rows] = raw_scores(self.forests, matrix)
        for start in range(0, matrix.shape[1], _NET_ROWS):
            for inputs_of, nets in self._nets:
                inputs = inputs_of(matrix[:, start : start + _NET_ROWS])
                for row, net in nets.items():
                    raw[row, start : start + _NET_ROWS] = net.raw_scores(inputs)
        return raw

    def predict(self, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each state's win probability."""
        return mix(self.manifest.members, self.raw_scores(matrix), matrix[self._turn]).astype(np.float32)


def mix(members: Sequence[Member], raw: NDArray[np.float64], turns: NDArray[np.float32]) -> NDArray[np.float64]:
    """The weighted sum of the members' probabilities."""
    total = np.zeros(len(turns))
    for member, scores in zip(members, raw, strict=True):
        share = member.weight / (1 + np.exp(np.minimum(-(member.scale * scores + member.shift), 700)))
        if member.min_turn is not None:
            share[turns < member.min_turn] = 0
        if member.max_turn is not None:
            share[turns > member.max_turn] = 0
        total += share
    return np.minimum(total, 1)
