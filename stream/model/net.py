"""A net that torch trained, as the CPU runs it. NumPy is as quick at that, and spares the seconds of loading torch."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.features.catalogue import HEROES

_ZERO = np.zeros((), np.float32)


class NetInputs:
    """Takes a net's inputs from the feature matrix: its numbers as they are, then each hero one-hot."""

    def __init__(self, names: Sequence[str], features: Sequence[str], heroes: int) -> None:
        self.numbers = np.array([features.index(name) for name in names if name not in HEROES], np.intp)
        of_heroes = np.array([features.index(name) for name in names if name in HEROES], np.intp)
        self.rows = np.concatenate([self.numbers, of_heroes.repeat(heroes)])
        self.codes = np.tile(np.arange(heroes, dtype=np.float32), len(of_heroes))[:, None]
        self.width = len(self.rows)

    def __call__(self, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        inputs = matrix.take(self.rows, axis=0)
        np.equal(inputs[len(self.numbers) :], self.codes, out=inputs[len(self.numbers) :], casting="unsafe")
        return inputs


class Net:
    """Fully connected ReLU layers, whose last has an output for a loss and one for a win."""

    def __init__(self, name: str, data: bytes, width: int) -> None:
        arrays = {key: array.astype(np.float32) for key, array in safetensors.numpy.load(data).items()}
        self.layers = [
            (arrays[f"layers.{layer}.weight"], arrays[f"layers.{layer}.bias"][:, None])
            for layer in range(len(arrays) // 2)
        ]
        self.widths = tuple(weights.shape[-1] for weights, _ in self.layers)
        if self.widths[0] != width:
            raise HearthcastError(f"{name} takes {self.widths[0]} inputs, not {width}")
        shapes = [((units, inputs), (units, 1)) for inputs, units in pairwise([*self.widths, 2])]
        if [(weights.shape, biases.shape) for weights, biases in self.layers] != shapes:
            raise HearthcastError(f"the layers of {name} do not fit together")

    def raw_scores(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        """The log-odds of a win, from a column for each state."""
        for layer, (weights, biases) in enumerate(self.layers):
            inputs = weights.dot(np.maximum(inputs, _ZERO, out=inputs) if layer else inputs)
            inputs += biases
        return inputs[1] - inputs[0]  # type: ignore[no-any-return]
