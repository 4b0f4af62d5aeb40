"""A net that torch trained, as the CPU runs it.

Torch takes seconds to load, and both it and BLAS have threads of their own and sum in an order that depends on the
batch. This kernel is as quick, and gives a state the same score in any batch.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.features.catalogue import HEROES
from hearthcast.stream.kernels.compiling import kernel, leaf
from hearthcast.stream.model.lanes import FLOATS, floats, load_floats, plus_product, store_floats

_Array = NDArray[Any]

_UNITS = 6
"""That are summed together, for 16 states: as many as the registers hold."""
_ROW_BYTES = 4 * FLOATS


class NetInputs:
    """Which rows of the feature matrix a net takes: its numbers as they are, then each hero one-hot."""

    def __init__(self, names: Sequence[str], features: Sequence[str], heroes: int) -> None:
        self.numbers = np.array([features.index(name) for name in names if name not in HEROES], np.intp)
        of_heroes = np.array([features.index(name) for name in names if name in HEROES], np.intp)
        self.rows = np.concatenate([self.numbers, of_heroes.repeat(heroes)])
        self.codes = np.tile(np.arange(heroes, dtype=np.float32), len(of_heroes))[:, None]
        self.width = len(self.rows)


class Net:
    """Fully connected ReLU layers, whose last has an output for a loss and one for a win."""

    def __init__(self, name: str, data: bytes, inputs: NetInputs) -> None:
        arrays = {key: array.astype(np.float32) for key, array in safetensors.numpy.load(data).items()}
        self.layers = [
            (arrays[f"layers.{layer}.weight"], arrays[f"layers.{layer}.bias"]) for layer in range(len(arrays) // 2)
        ]
        self.widths = tuple(weights.shape[-1] for weights, _ in self.layers)
        if self.widths[0] != inputs.width:
            raise HearthcastError(f"{name} takes {self.widths[0]} inputs, not {inputs.width}")
        shapes = [((units, width), (units,)) for width, units in pairwise([*self.widths, 2])]
        if [(weights.shape, biases.shape) for weights, biases in self.layers] != shapes:
            raise HearthcastError(f"the layers of {name} do not fit together")
        self._rows, self._codes, self._widths = inputs.rows, inputs.codes.ravel(), np.array([*self.widths, 2])
        self._weights = np.concatenate([_in_groups(weights, biases) for weights, biases in self.layers])

    def write_scores(self, matrix: NDArray[np.float32], scores: NDArray[np.float64]) -> None:
        """The log-odds of a win, for each column of the feature matrix."""
        _run(self._rows, self._codes, self._widths, self._weights, matrix, scores)


def _in_groups(weights: _Array, biases: _Array) -> _Array:
    """For each group of units, a row of their biases, and then a row of their weights for each input."""
    rows = np.pad(np.column_stack([biases, weights]), ((0, -len(biases) % _UNITS), (0, 0)))
    return rows.reshape(-1, _UNITS, rows.shape[1]).transpose(0, 2, 1).reshape(-1, _UNITS)


@leaf
def _sum_group(weights: _Array, row: Any, values: _Array, source: int, width: int, target: int) -> None:
    """From `width` rows of `values` to six others."""
    a, b, c = floats(weights[row, 0]), floats(weights[row, 1]), floats(weights[row, 2])
    d, e, f = floats(weights[row, 3]), floats(weights[row, 4]), floats(weights[row, 5])
    for one in range(width):
        inputs, row = load_floats(values, (source + one) * _ROW_BYTES), row + np.uintp(1)
        a, b = plus_product(a, inputs, floats(weights[row, 0])), plus_product(b, inputs, floats(weights[row, 1]))
        c, d = plus_product(c, inputs, floats(weights[row, 2])), plus_product(d, inputs, floats(weights[row, 3]))
        e, f = plus_product(e, inputs, floats(weights[row, 4])), plus_product(f, inputs, floats(weights[row, 5]))
    for unit, total in enumerate((a, b, c, d, e, f)):
        store_floats(values, (target + unit) * _ROW_BYTES, total)


@kernel
def _run(rows: _Array, codes: _Array, widths: _Array, weights: _Array, matrix: _Array, scores: _Array) -> None:
    """Layers write to the two halves of `values` in turn. It has a row of 16 states for each unit."""
    half, numbers = widths.max() + _UNITS, len(rows) - len(codes)
    room = np.zeros((2 * half + 1) * FLOATS, np.float32)
    values = room[-np.intp(room.ctypes.data) % _ROW_BYTES // 4 :]
    for start in range(0, matrix.shape[1], FLOATS):
        states, source, row = min(FLOATS, matrix.shape[1] - start), 0, 0
        for one in range(len(rows)):
            feature = np.uintp(rows[one])
            if states == FLOATS:
                store_floats(values, one * _ROW_BYTES, load_floats(matrix, 4 * (rows[one] * matrix.shape[1] + start)))
            for state in range(states if states < FLOATS else 0):
                values[one * FLOATS + state] = matrix[feature, start + state]
        for one in range(numbers * FLOATS, len(rows) * FLOATS):
            values[np.uintp(one)] = values[np.uintp(one)] == codes[np.uintp(one // FLOATS - numbers)]
        for layer in range(len(widths) - 1):
            for one in range(widths[layer] * FLOATS if layer else 0):
                values[np.uintp(source * FLOATS + one)] = max(values[np.uintp(source * FLOATS + one)], np.float32(0))
            for unit in range(0, widths[layer + 1], _UNITS):
                _sum_group(weights, np.uintp(row), values, source, widths[layer], half - source + unit)
                row += widths[layer] + 1
            source = half - source
        for state in range(states):
            scores[start + state] = values[(source + 1) * FLOATS + state] - values[source * FLOATS + state]
