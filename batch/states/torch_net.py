"""The net as torch trains it. Its outputs are the reference that a served net is held to."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from hearthcast.stream.model.net import NetInputs


class TorchInputs(NetInputs):
    def tensor(self, matrix: NDArray[np.float32]) -> torch.Tensor:
        """A row for each state."""
        inputs = matrix.take(self.rows, axis=0)
        np.equal(inputs[len(self.numbers) :], self.codes, out=inputs[len(self.numbers) :], casting="unsafe")
        return torch.from_numpy(inputs).T


class TorchNet(torch.nn.Module):
    """Fully connected ReLU layers that give the log-odds of a win."""

    def __init__(self, widths: Sequence[int], dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in pairwise([*widths, 2]))
        self.dropout = dropout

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
