"""A model's members, compiled, and how the CPU runs them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.manifest import Manifest
from hearthcast.stream.model.forests import compile_forests
from hearthcast.stream.model.kernel import raw_scores
from hearthcast.stream.model.mixing import Mixer
from hearthcast.stream.model.net import Net, NetInputs


class Prediction(NamedTuple):
    probabilities: NDArray[np.float32]
    device_seconds: float


Pending = Callable[[], Prediction]
"""Waits for work that was started."""


class Ensemble:
    sizes: tuple[int, ...] = (1,)
    """Numbers of states that take a path of their own, and so need a check and a warm-up."""

    def __init__(self, manifest: Manifest, files: Mapping[str, bytes]) -> None:
        self.members, self.turn = manifest.members, manifest.features.index("turn")
        self.forest_rows = [row for row, member in enumerate(self.members) if member.kind == "forest"]
        self._forest_rows = np.array(self.forest_rows, np.intp)
        names = [self.members[row].file for row in self.forest_rows]
        self.forests = compile_forests({name: files[name].decode() for name in names}, manifest.features)
        nets: dict[tuple[str, ...], list[int]] = {}
        for row, member in enumerate(self.members):
            if member.kind == "net":
                nets.setdefault(tuple(member.features or ()), []).append(row)
        self.nets: list[tuple[NetInputs, dict[int, Net]]] = []
        for features, rows in nets.items():
            inputs = NetInputs(features, manifest.features, len(manifest.heroes))
            named = {row: self.members[row].file for row in rows}
            self.nets.append((inputs, {row: Net(name, files[name], inputs) for row, name in named.items()}))
        self._mix = Mixer(self.members)

    def raw_scores(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        matrix, raw = np.ascontiguousarray(matrix), np.empty((len(self.members), matrix.shape[1]))
        raw[self._forest_rows] = raw_scores(self.forests, matrix)
        for _, nets in self.nets:
            for row, net in nets.items():
                net.write_scores(matrix, raw[row])
        return raw

    def start(self, matrix: NDArray[np.float32]) -> Pending:
        prediction = Prediction(self._mix(self.raw_scores(matrix), matrix[self.turn]).astype(np.float32), 0.0)
        return lambda: prediction
