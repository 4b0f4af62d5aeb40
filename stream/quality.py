"""How good probabilities are: AUC, log loss, Brier score and calibration, from sums over equal bins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.manifest import CalibrationBin, Quality

SUMS = ("states", "wins", "predicted", "log_loss", "brier")

Z = 1.959964
"""A 95% interval reaches this many standard errors each way."""

_CALIBRATION_BINS = 10
_FINE_BINS = 100_000
_EDGE = 1e-7


def quality_of(sums: NDArray[np.float64]) -> Quality:
    """From a row for each of `SUMS`, and a column for each bin. For AUC, states in one bin are tied."""
    states, wins, _, log_loss, brier = sums
    losses, count = states - wins, states.sum()
    pairs = wins.sum() * losses.sum()
    coarse = sums[:3].reshape(3, _CALIBRATION_BINS, -1).sum(axis=2)
    return Quality(
        states=int(count),
        auc=float((wins * (np.cumsum(losses) - losses / 2)).sum() / pairs) if pairs else None,
        log_loss=float(log_loss.sum() / count),
        brier=float(brier.sum() / count),
        calibration_error=float(np.abs(coarse[1] - coarse[2]).sum() / count),
        calibration=[CalibrationBin(int(n), predicted / n, won / n) for n, won, predicted in coarse.T.tolist() if n],
    )


def log_losses(probabilities: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.float64]:
    chances = np.clip(probabilities.astype(np.float64), _EDGE, 1 - _EDGE)
    return np.asarray(-(labels * np.log(chances) + (1 - labels) * np.log1p(-chances)))


def binned(probabilities: NDArray[Any], labels: NDArray[Any], bins: int) -> tuple[NDArray[np.intp], list[NDArray[Any]]]:
    """Each state's bin, and what it adds to each of `SUMS`."""
    chances, wins = np.clip(probabilities.astype(np.float64), _EDGE, 1 - _EDGE), labels.astype(np.float64)
    terms = [np.ones_like(wins), wins, chances, log_losses(chances, wins), (chances - wins) ** 2]
    return (chances * bins).astype(np.intp), terms


class Tally:
    """Sums scored states in constant memory. A label is 1 for a win, 0 for a loss, and a half for a draw."""

    def __init__(self) -> None:
        self._sums = np.zeros((len(SUMS), _FINE_BINS))

    @property
    def states(self) -> int:
        return int(self._sums[0].sum())

    def add(self, probabilities: NDArray[Any], labels: NDArray[Any]) -> "Tally":
        bins, all_terms = binned(probabilities, labels, _FINE_BINS)
        for sums, terms in zip(self._sums, all_terms, strict=True):
            np.add.at(sums, bins, terms)
        return self

    def quality(self) -> Quality:
        return quality_of(self._sums)
