"""The blend, from a model's folder: compiled forests, and the net in torch."""

import json
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from tests.benchmarks.peers.features import Features
from tests.benchmarks.peers.forests import columns_of, load_forest

_HEROES = ("pl.hero_card_id", "op.hero_card_id")
_NET_ROWS = 1024


def add_model_options(parser):
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--forests", type=json.loads, required=True, help="pairs of a library and its most rows")


class Net:
    """Its first layer is widened to take the whole matrix, and its last is folded to one output."""

    def __init__(self, file, inputs, manifest):
        weights, names = safetensors.torch.load_file(file), manifest["features"]
        (first, self.bias), *self.hidden, (last, shift) = (
            (weights[f"layers.{layer}.weight"], weights[f"layers.{layer}.bias"][:, None])
            for layer in range(len(weights) // 2)
        )
        numbers = [names.index(name) for name in inputs if name not in _HEROES]
        self.heroes = [names.index(name) for name in inputs if name in _HEROES]
        self.codes = np.arange(len(manifest["heroes"]), dtype=np.float32)[:, None]
        self.first = torch.zeros(len(first), len(names) + first.shape[1] - len(numbers))
        self.first[:, numbers + list(range(len(names), self.first.shape[1]))] = first
        self.last, self.shift = last[1:] - last[:1], shift[1:] - shift[:1]

    def __call__(self, matrix):
        inputs = np.concatenate([matrix, *(matrix[row] == self.codes for row in self.heroes)])
        inputs[self.heroes] = 0
        values = torch.addmm(self.bias, self.first, torch.from_numpy(inputs)).relu_()
        for weight, bias in self.hidden:
            values = torch.addmm(bias, weight, values).relu_()
        return torch.addmm(self.shift, self.last, values).sigmoid_().numpy()[0]


class Model:
    def __init__(self, folder, libraries):
        """`libraries` pairs each forest library with the most rows that go to it, the fewest first."""
        torch.set_num_threads(1)
        manifest = json.loads((folder / "manifest.json").read_text())
        self.version, self.features = manifest["version"], Features(manifest, folder / "cards.parquet")
        self.forests, self.nets = [], []
        for member in manifest["members"]:
            file = folder / member["file"]
            if member["kind"] == "net":
                self.nets.append((member["weight"], Net(file, member["features"], manifest)))
            else:
                loaded = [(most, load_forest(name, file)) for name, most in libraries]
                self.forests.append((member["weight"], columns_of(file), loaded))

    def predict(self, matrix):
        """Probabilities, as short floats that are ready for JSON."""
        size = matrix.shape[1]
        total = np.zeros(size)
        for weight, columns, loaded in self.forests:
            predict = next(predict for most, predict in loaded if size <= most)
            total += weight * predict(np.ascontiguousarray(matrix[columns].T))
        for weight, net in self.nets:
            for start in range(0, size, _NET_ROWS):
                total[start : start + _NET_ROWS] += weight * net(matrix[:, start : start + _NET_ROWS])
        return total.round(8).tolist()
