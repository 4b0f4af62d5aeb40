"""Nets of one shape on a device: each layer of all of them is one batched product.

The product is a Triton kernel and not cuBLAS. So it is float32 whatever torch's TF32 settings are (TF32 is too
coarse for 1e-4), sums in one order for any batch size, and leaves no cuBLAS workspace for graphs to share.
"""

from collections.abc import Sequence

import numpy as np
import torch
import triton
import triton.language as tl

from hearthcast.stream.model.net import Net, NetInputs

_COLUMNS, _DEPTH = 128, 16
_HIDDEN_UNITS, _LAST_UNITS = 64, 16
"""The units that a program computes. A layer is padded to a multiple with zeros."""


@triton.jit
def _dense(
    inputs: tl.tensor,
    inputs_stride: tl.tensor,
    weights: tl.tensor,
    biases: tl.tensor,
    outputs: tl.tensor,
    size: tl.tensor,
    fan_in: tl.tensor,
    fan_out: tl.tensor,
    relu: tl.constexpr,
    units: tl.constexpr,
    columns: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    net, unit = tl.program_id(2).to(tl.int64), tl.program_id(1) * units + tl.arange(0, units)[:, None]
    column, step = tl.program_id(0) * columns + tl.arange(0, columns)[None, :], tl.arange(0, depth)
    weights += (net * fan_out + unit) * fan_in + step[None, :]
    inputs += net * inputs_stride + step[:, None].to(tl.int64) * size + column
    total = tl.zeros((units, columns), tl.float32)
    for _ in range(0, fan_in, depth):
        total = tl.dot(tl.load(weights), tl.load(inputs), total, input_precision="ieee")
        weights += depth
        inputs += depth * size
    total += tl.load(biases + net * fan_out + unit)
    if relu:
        total = tl.where(total < 0, 0.0, total)
    tl.store(outputs + (net * fan_out + unit) * size + column, total)


class DeviceNets:
    def __init__(self, inputs: NetInputs, nets: Sequence[Net], device: torch.device) -> None:
        fan_in = (inputs.width // _DEPTH + 1) * _DEPTH
        self._numbers = len(inputs.numbers)
        rows, codes = inputs.rows.astype(np.int64), inputs.codes.ravel()
        # Padding is a one-hot input whose code nothing equals.
        padding = (0, fan_in - inputs.width)
        self._rows = torch.from_numpy(np.pad(rows, padding)).to(device)
        self._codes = torch.from_numpy(np.pad(codes, padding, constant_values=np.nan)[:, None]).to(device)
        self._layers: list[tuple[torch.Tensor, torch.Tensor, int]] = []
        for layer in range(depth := len(nets[0].layers)):
            weights, biases = (torch.from_numpy(np.stack([net.layers[layer][part] for net in nets])) for part in (0, 1))
            units = _HIDDEN_UNITS if layer < depth - 1 else _LAST_UNITS
            spare = -biases.shape[1] % units
            weights = torch.nn.functional.pad(weights, (0, fan_in - weights.shape[2], 0, spare))
            self._layers.append((weights.to(device), torch.nn.functional.pad(biases, (0, spare)).to(device), units))
            fan_in = weights.shape[1]

    def __len__(self) -> int:
        return len(self._layers[0][0])

    def __call__(self, matrix: torch.Tensor, raw: torch.Tensor) -> None:
        """Write each net's raw scores to its row of `raw`. The states are a multiple of 256."""
        size, values = matrix.shape[1], matrix.index_select(0, self._rows)
        values[self._numbers :].eq_(self._codes)
        values = values.expand(len(self), -1, -1)
        for layer, (weights, biases, units) in enumerate(self._layers, 1):
            nets, fan_out, fan_in = weights.shape
            outputs, relu = values.new_empty((nets, fan_out, size)), layer < len(self._layers)
            _dense[size // _COLUMNS, fan_out // units, nets](
                *(values, values.stride(0), weights, biases, outputs, size),
                *(fan_in, fan_out, relu, units, _COLUMNS, _DEPTH),
                enable_fp_fusion=True,
            )
            values = outputs
        raw.copy_(values[:, 1] - values[:, 0])
