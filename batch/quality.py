"""How good probabilities are: AUC, log loss, Brier score and calibration, in constant memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.manifest import CalibrationBin, Quality

_RANKS = 2**16
"""AUC is taken from a histogram of this many steps of log-odds; states in one step are tied."""
_MAX_LOG_ODDS = 16
_BINS = 10


class Tally:
    """Sums over scored states. A label is 1 for a win, 0 for a loss, and a half for a draw."""

    def __init__(self) -> None:
        self._wins, self._losses = np.zeros(_RANKS), np.zeros(_RANKS)
        self._bins = np.zeros((3, _BINS))
        self._log_loss = self._brier = 0.0

    @property
    def states(self) -> int:
        return int(self._bins[0].sum())

    def add(self, probabilities: NDArray[Any], labels: NDArray[Any]) -> "Tally":
        edge = 1 / (1 + np.exp(_MAX_LOG_ODDS))
        chances, labels = np.clip(probabilities.astype(np.float64), edge, 1 - edge), labels.astype(np.float64)
        log_win, log_loss = np.log(chances), np.log1p(-chances)
        ranks = np.rint((log_win - log_loss + _MAX_LOG_ODDS) * ((_RANKS - 1) / (2 * _MAX_LOG_ODDS))).astype(
            np.intp
        )
        self._wins += np.bincount(ranks, labels, _RANKS)
        self._losses += np.bincount(ranks, 1 - labels, _RANKS)
        bins = (chances * _BINS).astype(np.intp)
        self._bins += [np.bincount(bins, weights, _BINS) for weights in (None, chances, labels)]
        self._log_loss -= float((labels * log_win + (1 - labels) * log_loss).sum())
        self._brier += float(((chances - labels) ** 2).sum())
        return self

    def quality(self) -> Quality:
        pairs = self._wins.sum() * self._losses.sum()
        ordered = (self._wins * (np.cumsum(self._losses) - self._losses / 2)).sum()
        return Quality(
            states=self.states,
            auc=float(ordered / pairs) if pairs else None,
            log_loss=self._log_loss / self.states,
            brier=self._brier / self.states,
            calibration_error=float(np.abs(self._bins[1] - self._bins[2]).sum() / self.states),
            calibration=[
                CalibrationBin(int(count), predicted / count, observed / count)
                for count, predicted, observed in self._bins.T.tolist()
                if count
            ],
        )
