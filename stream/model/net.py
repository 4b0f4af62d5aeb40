"""The torch net, as it is trained and as it is served."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from hearthcast.stream.features.catalogue import HEROES


class NetInputs:
    """Takes a net's inputs from the feature matrix: its numbers as they are, then each hero one-hot."""

    def __init__(self, names: Sequence[str], features: Sequence[str], heroes: int) -> None:
        self.numbers = np.array([features.index(name) for name in names if name not in HEROES], np.intp)
        of_heroes = np.array([features.index(name) for name in names if name in HEROES], np.intp)
        self.rows = np.concatenate([self.numbers, of_heroes.repeat(heroes)])
        self.codes = np.tile(np.arange(heroes, dtype=np.float32), len(of_heroes))[:, None]
        self.width = len(self.rows)

    def __call__(self, matrix: NDArray[np.float32]) -> torch.Tensor:
        inputs = matrix[self.rows]
        np.equal(inputs[len(self.numbers) :], self.codes, out=inputs[len(self.numbers) :], casting="unsafe")
        return torch.from_numpy(inputs).T


class Net(torch.nn.Module):
    """Fully connected ReLU layers that give the log-odds of a win."""

    def __init__(self, widths: Sequence[int], dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in pairwise([*widths, 2]))
        self.widths, self.dropout = tuple(widths), dropout

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            inputs = layer(inputs).relu_()
            if self.training:
                # Several times quicker on a CPU than torch's own dropout.
                inputs = inputs * torch.rand_like(inputs).ge_(self.dropout).div_(1 - self.dropout)
        # A softmax over two outputs is the sigmoid of their difference.
        outputs: torch.Tensor = last(inputs)
        return outputs[:, 1] - outputs[:, 0]

    def raw_scores(self, inputs: torch.Tensor) -> NDArray[np.float32]:
        with torch.inference_mode():
            return self.forward(inputs).numpy(force=True)

    def to_bytes(self) -> bytes:
        return safetensors.torch.save(self.state_dict())

    @classmethod
    def from_bytes(cls, data: bytes) -> "Net":
        weights = safetensors.torch.load(data)
        net = cls([weights[f"layers.{layer}.weight"].shape[1] for layer in range(len(weights) // 2)])
        net.load_state_dict(weights)
        return net.eval()
