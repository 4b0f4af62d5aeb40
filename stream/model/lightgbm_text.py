"""Reads LightGBM's model text into flat arrays, and refuses what the kernel cannot run exactly."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.errors import HearthcastError


@dataclass(frozen=True)
class Trees:
    """All trees of one model. Nodes are numbered across trees: the splits first, then the leaves."""

    feature_names: list[str]
    roots: NDArray[np.int64]
    features: NDArray[np.int64]
    thresholds: NDArray[np.float64]
    """For a categorical split, its place in `category_sets`."""
    decision_types: NDArray[np.int64]
    children: NDArray[np.int64]
    """Left and right of each split."""
    leaf_values: NDArray[np.float64]
    category_sets: list[int]
    """As bit sets."""


def read_trees(text: str, name: str) -> Trees:
    try:
        return _read(text)
    except (ValueError, IndexError) as error:
        raise HearthcastError(f"{name}: cannot run this LightGBM model: {error}") from None


def _read(text: str) -> Trees:
    text, end, _ = text.partition("\nend of trees")
    if not end:
        raise ValueError("the text is cut short")

    def lines(key: str) -> list[str]:
        return re.findall(rf"\n{key}=(.*)", text)

    def numbers(key: str, dtype: type) -> NDArray[Any]:
        return np.array(" ".join(lines(key)).split(), dtype)

    if lines("version") != ["v4"]:
        raise ValueError("only version v4 of the text format is known")
    if lines("num_tree_per_iteration") != ["1"]:
        raise ValueError("it has several outputs")
    if "\naverage_output" in text:
        raise ValueError("it averages its trees, as a random forest does")
    if "1" in lines("is_linear"):
        raise ValueError("it has linear trees")

    names = lines("feature_names")[0].split()
    leaf_counts, leaf_values = numbers("num_leaves", np.int64), numbers("leaf_value", np.float64)
    features, thresholds = numbers("split_feature", np.int64), numbers("threshold", np.float64)
    decision_types = numbers("decision_type", np.int64)
    children = np.stack([numbers("left_child", np.int64), numbers("right_child", np.int64)], axis=1)
    tree = np.repeat(np.arange(len(leaf_counts)), leaf_counts - 1)
    if {len(features), len(thresholds), len(decision_types), len(children)} != {len(tree)}:
        raise ValueError("its lists of splits differ in length")
    if len(leaf_values) != leaf_counts.sum() or not np.isfinite(leaf_values).all() or np.isnan(thresholds).any():
        raise ValueError("a leaf value or a threshold is missing or not a number")
    if ((features < 0) | (features >= len(names)) | (decision_types < 0) | (decision_types > 11)).any():
        raise ValueError("a split has an unknown feature or kind")

    first_leaf = len(tree) + _starts(leaf_counts)
    first_split = _starts(leaf_counts - 1)
    own_place = (np.arange(len(tree)) - first_split[tree])[:, None]
    size = leaf_counts[tree, None]
    if np.where(children < 0, ~children >= size, (children <= own_place) | (children >= size - 1)).any():
        raise ValueError("a split points outside its tree")
    children = np.where(children < 0, first_leaf[tree, None] + ~children, first_split[tree, None] + children)

    thresholds += (decision_types & 1) * _starts(numbers("num_cat", np.int64))[tree]
    sets = []
    for bounds, bits in zip(lines("cat_boundaries"), lines("cat_threshold"), strict=True):
        for words in np.split(np.array(bits.split(), "<u4"), np.array(bounds.split(), np.int64)[1:-1]):
            sets.append(int.from_bytes(words.tobytes(), "little"))
    categorical = thresholds[decision_types & 1 == 1]
    if ((categorical < 0) | (categorical >= len(sets))).any():
        raise ValueError("a categorical split has no categories")
    roots = np.where(leaf_counts > 1, first_split, first_leaf)
    return Trees(names, roots, features, thresholds, decision_types, children, leaf_values, sets)


def _starts(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.cumsum(counts) - counts
