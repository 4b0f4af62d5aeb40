"""Compiled forests on a device: their tables, and the launches that evaluate them."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hearthcast.stream.model.forests import PLANES, Forests
from hearthcast.stream.model.gpu.forest_kernels import fill_picks, fill_tests, sum_forests, sum_groups
from hearthcast.stream.model.masks import NO, YES

_LANES = 128
"""One for each thread of a program."""
_NARROW, _WIDE = 8, 32
"""Words in a block. With the first, a program takes 16 trees at once, which keeps a small batch short. With the
second, a warp reads one cache line for each mask and each tree's leaves."""
_PICKS_AT_ONCE = 128


class DeviceForests:
    def __init__(self, forests: Forests, device: torch.device) -> None:
        def place(values: NDArray[Any], dtype: type = np.int32) -> torch.Tensor:
            return torch.from_numpy(np.ascontiguousarray(values, dtype)).to(device)

        self._features, self._masks, self._groups = forests.features, forests.masks, len(forests.group_steps)
        # Nothing is above infinity, and nothing is at most NaN.
        tests = np.column_stack([forests.test_masks, forests.test_features, forests.test_nan_passes])
        tests = np.concatenate([[(NO, 0, False), (YES, 0, True)], tests])
        thresholds = np.concatenate([[np.inf, np.nan], forests.test_thresholds])
        self._tests = place(_filled(tests, _LANES // _NARROW))
        self._thresholds = place(_filled(thresholds, _LANES // _NARROW), np.float32)
        self._picks = place(_in_rounds(forests))
        nodes = np.insert(forests.nodes, 0, NO, axis=0)
        self._nodes = {words: place(nodes * words) for words in (_NARROW, _WIDE)}
        leaves = (forests.leaves.astype(np.int32) << 8 * np.arange(PLANES, dtype=np.int32)[:, None]).sum(axis=1)
        self._leaves = place(np.insert(leaves, 0, 0, axis=0))
        self._group_starts = place(forests.group_starts + 1)
        self._forest_starts = place(forests.group_forests.searchsorted(np.arange(len(forests.bases) + 1)))
        self._steps, self._bases = place(forests.group_steps, np.float64), place(forests.bases, np.float64)

    def __len__(self) -> int:
        return len(self._bases)

    def __call__(self, matrix: torch.Tensor, raw: torch.Tensor) -> None:
        """Write each forest's raw scores to its row of `raw`. The states are a multiple of 256."""
        size = matrix.shape[1]
        for tensor, rows, dtype in ((matrix, self._features, torch.float32), (raw, len(self), torch.float64)):
            if (
                tensor.shape != (rows, size)
                or size % (32 * _NARROW)
                or tensor.dtype != dtype
                or not tensor.is_contiguous()
            ):
                raise ValueError(
                    f"expected {rows} rows of {dtype} in whole blocks, got {tensor.shape} of {tensor.dtype}"
                )
        if not len(self):
            return
        words = _NARROW if size % (32 * _WIDE) else _WIDE
        blocks, count = size // (32 * words), self._masks
        masks = matrix.new_empty((blocks, count, words), dtype=torch.int32)
        sums = matrix.new_empty((self._groups, size), dtype=torch.int32)
        options = {"num_warps": _LANES // 32, "enable_fp_fusion": True}
        fill_tests[len(self._tests) * words // _LANES, blocks](
            matrix, size, masks, count, self._tests, self._thresholds, words, _LANES, **options
        )
        if rounds := len(self._picks) // _PICKS_AT_ONCE:
            fill_picks[words // 8, blocks](
                masks, count, self._picks, rounds, words, _PICKS_AT_ONCE, **options | {"num_warps": 16}
            )
        sum_groups[self._groups, blocks](
            masks, count, self._nodes[words], self._leaves, self._group_starts, sums, size, words, _LANES, **options
        )
        sum_forests[size // _LANES, len(self)](
            sums, size, self._forest_starts, self._steps, self._bases, raw, _LANES, **options
        )


def _filled(rows: NDArray[Any], multiple: int) -> NDArray[Any]:
    """With the last row repeated. A mask that is written twice gets the same bits, so kernels need no bounds."""
    return np.concatenate([rows, rows[-1:].repeat(-len(rows) % multiple, axis=0)])


def _in_rounds(forests: Forests) -> NDArray[np.uint32]:
    depths = [0] * forests.masks
    for mask, *sources in forests.picks.tolist():
        depths[mask] = 1 + max(depths[source] for source in sources)
    of_picks = np.array(depths)[forests.picks[:, 0]]
    return np.concatenate(
        [_filled(forests.picks[of_picks == depth], _PICKS_AT_ONCE) for depth in range(max(depths) + 1)]
    )
