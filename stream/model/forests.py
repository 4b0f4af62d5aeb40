"""Compiles LightGBM forests into the form that kernels read: full trees of depth 4 over shared masks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.model.lightgbm_text import Trees, read_trees
from hearthcast.stream.model.masks import NO, YES, Masks

DEPTH = 4
PLANES = 3
"""Bytes in a leaf's fixed-point value."""
GROUP = 128
"""Trees that share a scale. The sum of their leaves fits in an int32."""
MAX_ERROR = 9e-6
"""The most that rounding may move a forest's raw score, whichever leaves a state reaches."""

_MAX_LEAF = 1e6


class Forests(NamedTuple):
    features: int
    masks: int
    test_masks: NDArray[np.uint32]
    test_features: NDArray[np.uint32]
    test_thresholds: NDArray[np.float32]
    test_nan_passes: NDArray[np.bool_]
    picks: NDArray[np.uint32]
    """Rows of mask, condition, yes, no; each row refers only to tests and to earlier rows."""
    nodes: NDArray[np.uint32]
    """For each tree, the mask that sends a state right at each of its 15 nodes, level by level."""
    leaves: NDArray[np.uint8]
    """For each tree and byte plane, lowest first, its 16 leaves."""
    group_starts: NDArray[np.int64]
    group_forests: NDArray[np.int64]
    group_steps: NDArray[np.float64]
    bases: NDArray[np.float64]
    """A forest's raw score is its base, plus each of its groups' step times the sum of its leaves."""


def compile_forests(texts: Mapping[str, str], features: Sequence[str]) -> Forests:
    """Compile model texts, by file name, to read a matrix whose rows are `features`."""
    masks = Masks()
    nodes, units = [np.empty((0, 2**DEPTH - 1), np.int64)], [np.empty((0, 2**DEPTH), np.int64)]
    starts, owners, steps, bases = [0], [], [], np.zeros(len(texts))
    for forest, (name, text) in enumerate(texts.items()):
        trees = read_trees(text, name)
        if unknown := sorted(set(trees.feature_names) - set(features)):
            raise HearthcastError(f"{name}: needs features that the model lacks: {', '.join(unknown)}")
        if (np.abs(trees.leaf_values) > _MAX_LEAF).any():
            raise HearthcastError(f"{name}: its leaves are too large to sum to {MAX_ERROR:g}")
        rows = [features.index(feature) for feature in trees.feature_names]
        tree_nodes, leaves = _cut_to_depth(trees, _split_masks(trees, rows, masks), masks)
        allowance = MAX_ERROR
        while len(leaves):
            order = np.argsort(-np.ptp(leaves, axis=1), kind="stable")
            tree_nodes, leaves = tree_nodes[order], leaves[order]
            bases[forest] += leaves.min(axis=1).sum()
            leaves -= leaves.min(axis=1, keepdims=True)
            for first in range(0, len(leaves), GROUP):
                group = leaves[first : first + GROUP]
                step = max(group.max() / (256**PLANES - 1), 1e-30)
                units.append(np.rint(group / step).astype(np.int64))
                group -= units[-1] * step
                starts.append(starts[-1] + len(group))
                owners.append(forest)
                steps.append(step)
            nodes.append(tree_nodes)
            # What rounding left over goes round again, as more trees, where it could add up to too much.
            errors = np.abs(leaves).max(axis=1)
            order = np.argsort(errors, kind="stable")
            close = np.cumsum(errors[order]) <= allowance * 0.99
            allowance -= errors[order[close]].sum()
            tree_nodes, leaves = tree_nodes[order[~close]], leaves[order[~close]]

    tests = sorted(masks.tests)
    planes = np.concatenate(units)[:, None, :] >> 8 * np.arange(PLANES)[:, None]
    return Forests(
        features=len(features),
        masks=len(masks),
        test_masks=np.array([masks.tests[test] for test in tests], np.uint32),
        test_features=np.array([test[0] for test in tests], np.uint32),
        test_thresholds=np.array([test[1] for test in tests], np.float32),
        test_nan_passes=np.array([test[2] for test in tests], np.bool_),
        picks=np.array([(mask, *pick) for pick, mask in masks.picks.items()], np.uint32).reshape(-1, 4),
        nodes=np.concatenate(nodes).astype(np.uint32, order="C"),
        leaves=(planes & 255).astype(np.uint8, order="C"),
        group_starts=np.array(starts, np.int64),
        group_forests=np.array(owners, np.int64),
        group_steps=np.array(steps, np.float64),
        bases=bases,
    )


def _split_masks(trees: Trees, rows: list[int], masks: Masks) -> NDArray[np.int64]:
    splits = list(zip(trees.features.tolist(), trees.thresholds.tolist(), trees.decision_types.tolist(), strict=True))
    mask_of = {
        (feature, threshold, kind): masks.categorical(rows[feature], trees.category_sets[int(threshold)])
        if kind & 1
        else masks.numerical(rows[feature], threshold, kind)
        for feature, threshold, kind in dict.fromkeys(splits)
    }
    return np.array([mask_of[split] for split in splits], np.int64)


def _cut_to_depth(
    trees: Trees, split_masks: NDArray[np.int64], masks: Masks
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Nodes and leaves of full trees of depth 4 whose sum is the forest.

    A shallow leaf is repeated downwards. A subtree below the fourth level becomes a tree of its own,
    whose root asks whether a state gets that far, and gives zero if not.
    """
    splits = len(split_masks)
    values = np.concatenate([np.zeros(splits), trees.leaf_values, [0.0]])
    zero_leaf = len(values) - 1
    mask_at = np.concatenate([split_masks, np.full(len(values) - splits, NO)])
    children = np.concatenate([trees.children, np.arange(splits, len(values)).repeat(2).reshape(-1, 2)])

    all_nodes, all_leaves = [], []
    root_masks, below_root = mask_at[trees.roots], children[trees.roots]
    while True:
        levels, reached = [root_masks[:, None]], below_root
        for level in range(1, DEPTH):
            levels.append(mask_at[reached])
            reached = children[reached].reshape(len(reached), 2 ** (level + 1))
        all_nodes.append(np.concatenate(levels, axis=1))
        all_leaves.append(values[reached])
        deeper = np.argwhere(reached < splits).tolist()
        if not deeper:
            return np.concatenate(all_nodes), np.concatenate(all_leaves)
        root_masks = np.array([_path_mask(all_nodes[-1][tree].tolist(), leaf, masks) for tree, leaf in deeper])
        below_root = np.array([(zero_leaf, reached[tree, leaf]) for tree, leaf in deeper])


def _path_mask(nodes: list[int], leaf: int, masks: Masks) -> int:
    path, node = YES, 0
    for level in reversed(range(DEPTH)):
        right = leaf >> level & 1
        path = masks.pick(nodes[node], path, NO) if right else masks.pick(nodes[node], NO, path)
        node = 2 * node + 1 + right
    return path
