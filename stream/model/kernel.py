"""The CPU kernel that evaluates compiled forests, 256 rows at a time, with no branch on the data.

A mask holds one bit for each row of a block: row `32 * slice + lane` is bit `slice` of byte `lane`.
So one vector operation takes all 256 rows through a node of a tree. The four masks that spell each
row's leaf are then transposed into 4-bit numbers, which pick the leaves' bytes with a shuffle.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hearthcast.stream.kernels.compiling import kernel
from hearthcast.stream.model.forests import DEPTH, GROUP, PLANES, Forests
from hearthcast.stream.model.lanes import WIDTH, above, at_most, load, look_up, store, words

_BLOCK = 8 * WIDTH
_LEAVES = 2**DEPTH
_FEW_ROWS = 2

_Array = NDArray[Any]
_step = njit(inline="always")


def raw_scores(forests: Forests, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each forest's raw score (a row) of each state (a column), from a matrix with a row per feature."""
    check_matrix(matrix, forests.features)
    scores = forests.bases[:, None].repeat(matrix.shape[1], 1)
    evaluate = _by_rows if matrix.shape[1] <= _FEW_ROWS else _by_blocks
    evaluate(forests, np.ascontiguousarray(matrix), scores)
    return scores


def check_matrix(matrix: NDArray[np.float32], features: int) -> None:
    """Kernels check no bounds."""
    if matrix.dtype != np.float32 or matrix.ndim != 2 or len(matrix) != features:
        raise ValueError(f"expected {features} rows of float32, got {matrix.shape} of {matrix.dtype}")


@_step
def _pick(condition: Any, yes: Any, no: Any) -> Any:
    return no ^ (condition & (yes ^ no))


@_step
def _aligned(size: int) -> _Array:
    """Scratch bytes that start on a cache line, so that no vector straddles two."""
    room = np.empty(size + 64, np.uint8)
    return room[(64 - np.int64(room.ctypes.data) % 64) % 64 :]


@_step
def _fill_masks(forests: Forests, block: _Array, slices: int, masks: _Array) -> None:
    ones = words(0xFFFF)
    store(masks, 0, words(0))
    store(masks, WIDTH, ones)
    for test in range(len(forests.test_masks)):
        start, threshold = forests.test_features[test] * _BLOCK * 4, forests.test_thresholds[test]
        mask, bit = words(0), words(0x0101)
        if forests.test_nan_passes[test]:
            for part in range(slices):
                mask = mask | (at_most(block, start + part * WIDTH * 4, threshold) & bit)
                bit = bit + bit
            mask = mask ^ ones
        else:
            for part in range(slices):
                mask = mask | (above(block, start + part * WIDTH * 4, threshold) & bit)
                bit = bit + bit
        store(masks, forests.test_masks[test] * WIDTH, mask)
    picks = forests.picks
    for pick in range(len(picks)):
        yes, no = load(masks, picks[pick, 2] * WIDTH), load(masks, picks[pick, 3] * WIDTH)
        store(masks, picks[pick, 0] * WIDTH, _pick(load(masks, picks[pick, 1] * WIDTH), yes, no))


@_step
def _node(nodes: _Array, tree: Any, node: int, masks: _Array) -> Any:
    return load(masks, np.intp(nodes[tree, node]) * WIDTH)


@_step
def _child(nodes: _Array, tree: Any, left: int, right: int, masks: _Array, went_right: Any) -> Any:
    return _pick(went_right, _node(nodes, tree, right, masks), _node(nodes, tree, left, masks))


@_step
def _interleave(low: Any, high: Any, keep: int, distance: int) -> tuple[Any, Any]:
    """One round of a bit transpose: the even bit fields of both values, then the odd ones."""
    return _pick(words(keep), low, high << words(distance)), _pick(words(keep), low >> words(distance), high)


@_step
def _find_leaves(nodes: _Array, first: int, count: int, masks: _Array, found: _Array) -> None:
    """Write each row's leaf in each tree of a group: slices 0 to 3 as low nibbles, 4 to 7 as high ones."""
    for place in range(count):
        tree = np.uintp(first + place)
        one = _node(nodes, tree, 0, masks)
        two = _child(nodes, tree, 1, 2, masks, one)
        three = _pick(two, _child(nodes, tree, 4, 6, masks, one), _child(nodes, tree, 3, 5, masks, one))
        four = _pick(
            three,
            _pick(two, _child(nodes, tree, 10, 14, masks, one), _child(nodes, tree, 8, 12, masks, one)),
            _pick(two, _child(nodes, tree, 9, 13, masks, one), _child(nodes, tree, 7, 11, masks, one)),
        )
        low_even, low_odd = _interleave(four, three, 0x5555, 1)
        high_even, high_odd = _interleave(two, one, 0x5555, 1)
        slice0, slice2 = _interleave(low_even, high_even, 0x3333, 2)
        slice1, slice3 = _interleave(low_odd, high_odd, 0x3333, 2)
        store(found, place * WIDTH, slice0)
        store(found, (GROUP + place) * WIDTH, slice1)
        store(found, (2 * GROUP + place) * WIDTH, slice2)
        store(found, (3 * GROUP + place) * WIDTH, slice3)


@_step
def _sum_leaves(leaves: _Array, first: int, count: int, found: _Array, part: int, sums: _Array) -> None:
    """Sum each byte plane of a group's leaves for one slice: its even lanes, then its odd ones.

    Bytes are added in pairs, as 16-bit words. The odd bytes are also summed alone, and taking that
    sum back out leaves the sum of the even ones.
    """
    eight, nibble = words(8), words(4 * (part // 4))
    low = low_odd = middle = middle_odd = high = high_odd = words(0)
    for place in range(count):
        leaf = (load(found, (part % 4 * GROUP + place) * WIDTH) >> nibble) & words(0x0F0F)
        table = (first + place) * PLANES * _LEAVES
        value = look_up(leaves, table, leaf)
        low, low_odd = low + value, low_odd + (value >> eight)
        value = look_up(leaves, table + _LEAVES, leaf)
        middle, middle_odd = middle + value, middle_odd + (value >> eight)
        value = look_up(leaves, table + 2 * _LEAVES, leaf)
        high, high_odd = high + value, high_odd + (value >> eight)
    store(sums, 0, low - (low_odd << eight))
    store(sums, WIDTH, low_odd)
    store(sums, 2 * WIDTH, middle - (middle_odd << eight))
    store(sums, 3 * WIDTH, middle_odd)
    store(sums, 4 * WIDTH, high - (high_odd << eight))
    store(sums, 5 * WIDTH, high_odd)


@kernel
def _by_blocks(forests: Forests, matrix: _Array, scores: _Array) -> None:
    block = _aligned(len(matrix) * _BLOCK * 4)[: len(matrix) * _BLOCK * 4].view(np.float32)
    masks, found = _aligned(forests.masks * WIDTH), _aligned(4 * GROUP * WIDTH)
    sums, totals = np.empty((PLANES, WIDTH), np.uint16), np.empty((len(scores), _BLOCK))
    for start in range(0, matrix.shape[1], _BLOCK):
        rows = min(_BLOCK, matrix.shape[1] - start)
        slices = (rows + WIDTH - 1) // WIDTH
        for feature in range(len(matrix)):
            source, target = matrix[feature, start:], block[feature * _BLOCK :]
            for row in range(rows):
                target[row] = source[row]
            target[rows : slices * WIDTH] = 0
        _fill_masks(forests, block, slices, masks)
        totals[:] = 0
        for group in range(len(forests.group_steps)):
            first, count = forests.group_starts[group], forests.group_starts[group + 1]
            count -= first
            _find_leaves(forests.nodes, first, count, masks, found)
            step = forests.group_steps[group]
            for part in range(slices):
                _sum_leaves(forests.leaves, first, count, found, part, sums)
                total = totals[forests.group_forests[group], part * WIDTH :]
                for lane in range(WIDTH):
                    total[lane] += step * np.int32(sums[0, lane] + (sums[1, lane] << 8) + (sums[2, lane] << 16))
        for forest in range(len(scores)):
            for row in range(rows):
                lane = row % WIDTH
                scores[forest, start + row] += totals[forest, row - lane + lane % 2 * (WIDTH // 2) + lane // 2]


@kernel
def _by_rows(forests: Forests, matrix: _Array, scores: _Array) -> None:
    """Walk the trees one row at a time, which is quicker than a block that is nearly empty."""
    masks = np.empty(forests.masks, np.uint8)
    masks[0], masks[1] = 0, 1
    picks, nodes, leaves = forests.picks, forests.nodes, forests.leaves
    for row in range(matrix.shape[1]):
        for test in range(len(forests.test_masks)):
            value = matrix[forests.test_features[test], row]
            passed = (value > forests.test_thresholds[test]) | (np.isnan(value) & forests.test_nan_passes[test])
            masks[forests.test_masks[test]] = passed
        for pick in range(len(picks)):
            masks[picks[pick, 0]] = masks[picks[pick, 3 - masks[picks[pick, 1]]]]
        for group in range(len(forests.group_steps)):
            total = 0
            for tree in range(np.uintp(forests.group_starts[group]), np.uintp(forests.group_starts[group + 1])):
                node = 0
                for _ in range(DEPTH):
                    node = 2 * node + 1 + masks[nodes[tree, node]]
                for plane in range(PLANES):
                    total += leaves[tree, plane, node - (_LEAVES - 1)] << 8 * plane
            scores[forests.group_forests[group], row] += forests.group_steps[group] * total
