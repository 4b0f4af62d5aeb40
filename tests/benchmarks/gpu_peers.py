"""Other ways to run the forests on a GPU. Each takes a matrix with a row for each feature, and gives work to time."""

import importlib.util
import tempfile
from pathlib import Path

import numpy as np
import torch

from hearthcast.stream.model.forests import DEPTH, PLANES
from hearthcast.stream.model.lightgbm_text import read_trees


def plain_torch(forests, matrix):
    """Raw scores by perfect tree traversal, which is Hummingbird's choice for depths 4 to 10.

    Trees are full, so no child pointers are read. Each level has its own tables, and the roots need no gather.
    """
    assert not len(forests.picks), "a plain traversal knows neither categories nor missing values"

    def place(values):
        return torch.from_numpy(np.ascontiguousarray(values)).to(matrix.device)

    features, thresholds = np.zeros(forests.masks, np.int64), np.full(forests.masks, np.inf, np.float32)
    features[forests.test_masks], thresholds[forests.test_masks] = forests.test_features, forests.test_thresholds
    levels = [forests.nodes[:, 2**level - 1 : 2 ** (level + 1) - 1].ravel() for level in range(DEPTH)]
    (root_features, root_thresholds), *below = [(place(features[nodes]), place(thresholds[nodes])) for nodes in levels]
    trees = np.diff(forests.group_starts)
    units = (forests.leaves * 256.0 ** np.arange(PLANES)[:, None]).sum(axis=1)
    leaves = place((units * forests.group_steps.repeat(trees)[:, None]).astype(np.float32).ravel())
    counts = np.bincount(forests.group_forests.repeat(trees)).tolist()
    rows, bases = matrix.T.nan_to_num().contiguous(), place(forests.bases[:, None])
    firsts = place(2 * np.arange(len(forests.nodes), dtype=np.int32))

    def traverse():
        at = firsts + (rows.index_select(1, root_features) > root_thresholds)
        for level_features, level_thresholds in below:
            values = rows.gather(1, level_features.index_select(0, at.view(-1)).view_as(at))
            at = torch.add(values > level_thresholds.index_select(0, at.view(-1)).view_as(at), at, alpha=2)
        reached = leaves.index_select(0, at.view(-1)).view_as(at)
        return torch.stack([part.sum(1) for part in reached.split(counts, 1)]) + bases

    return traverse


def has_nvforest():
    return all(importlib.util.find_spec(name) for name in ("nvforest", "cupy"))


def nvforest(texts, features, matrix):
    """Each forest's probabilities, in float32 and with the layout that nvForest finds best for this batch."""
    import cupy
    from nvforest import load_model

    models = []
    for text in texts:
        columns = [features.index(name) for name in read_trees(text, "forest").feature_names]
        rows = cupy.from_dlpack(matrix[columns].T.contiguous())
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "forest.txt")).write_text(text)
            model = load_model(path, model_type="lightgbm", device="gpu", precision="single")
        models.append((model.optimize(batch_size=len(rows)), rows))
    return lambda: [model.predict_proba(rows)[:, -1] for model, rows in models]
