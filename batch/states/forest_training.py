"""Trains LightGBM forests on folds of a corpus."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import lightgbm as lgb
import numpy as np
from numpy.typing import NDArray

from hearthcast.stream.features.catalogue import HEROES
from hearthcast.stream.process.threads import cpu_budget

PATIENCE = 200

_END = "end of trees\n"
# Half of a model's text, and LightGBM loads and predicts without it.
_TRAINING_NOTES = re.compile(r"^(tree_sizes|split_gain|leaf_weight|internal_value|internal_weight)=.*\n", re.M)


def mean_of(texts: Sequence[str]) -> str:
    """One forest whose raw score is the mean of these, which have the same features."""

    def shrunk(values: re.Match[str]) -> str:
        return " ".join(repr(float(value) / len(texts)) for value in values[0].split())

    trees = []
    for text in texts:
        head, *some = re.split(r"^Tree=\d+\n", text.partition(_END)[0], flags=re.M)
        trees += [re.sub(r"(?<=\nleaf_value=).*", shrunk, tree) for tree in some]
    return head + "".join(f"Tree={number}\n{tree}" for number, tree in enumerate(trees)) + _END


class ForestTrainer:
    """Bins some features once, for all the folds and seeds that are trained on them."""

    def __init__(
        self,
        matrix: NDArray[np.float32],
        names: Sequence[str],
        labels: NDArray[np.float32],
        features: Sequence[str],
        parameters: Mapping[str, Any],
        categories: Sequence[str] = HEROES,
    ) -> None:
        self._rows = [names.index(name) for name in features]
        self._parameters = {
            # The same loss, but `binary` would read a draw's label of a half as a win.
            "objective": "cross_entropy" if (labels == 0.5).any() else "binary",
            "metric": "auc",
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": cpu_budget(),
            "verbosity": -1,
            **parameters,
        }
        leading = self._rows == list(range(len(features)))
        self._dataset = lgb.Dataset(
            (matrix[: len(features)] if leading else matrix[self._rows]).T,
            labels,
            feature_name=list(features),
            categorical_feature=[name for name in features if name in categories],
            params=self._parameters,
        ).construct()

    def relabel(self, labels: NDArray[np.float32]) -> None:
        self._dataset.set_label(labels)

    def train(
        self,
        train: NDArray[np.bool_],
        held_out: NDArray[np.bool_] | None,
        seed: int,
        rounds: int,
        report: Callable[[str], None],
        patience: int = PATIENCE,
    ) -> str:
        """The model's text, cut where it is best on the held-out states, if there are any."""

        def subset(rows: NDArray[np.bool_]) -> lgb.Dataset:
            return self._dataset.subset(np.flatnonzero(rows).tolist())

        callbacks: list[Callable[..., None]] = [lambda env: report(f"tree {env.iteration + 1}")]
        if held_out is not None:
            callbacks.append(lgb.early_stopping(patience, verbose=False))
        booster = lgb.train(
            {**self._parameters, "seed": seed},
            subset(train),
            rounds,
            valid_sets=None if held_out is None else [subset(held_out)],
            callbacks=callbacks,
        )
        return _TRAINING_NOTES.sub("", booster.model_to_string())

    def raw_scores(self, text: str, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """What LightGBM itself predicts."""
        booster = lgb.Booster(model_str=text)
        return np.asarray(booster.predict(matrix[self._rows].T, raw_score=True, num_threads=cpu_budget()))
