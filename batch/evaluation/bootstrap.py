"""How far a figure would move with other games: states of one game share an outcome, so whole games are drawn."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from hearthcast.stream.quality import binned, quality_of

FIGURES = {"auc": "AUC", "log_loss": "Log loss", "brier": "Brier score", "calibration_error": "Calibration error"}
DRAWS = 400

_BINS, _MAX_LOTS = 2000, 4096


def resampled(labelled: pa.Table) -> dict[str, NDArray[np.float64]]:
    """Each figure in each draw. The same games get the same draws, so two models' figures can be subtracted.

    Beyond a few thousand games, random lots of them are drawn, which gives the same spread.
    """
    keys = np.where(labelled["game"].is_valid(), labelled["game"].fill_null(0), np.arange(len(labelled)))
    distinct, games = np.unique(keys, return_inverse=True)
    rng, lots = np.random.default_rng(0), min(len(distinct), _MAX_LOTS)
    lot = (rng.permutation(len(distinct)) % lots)[games]
    counts = rng.multinomial(lots, np.full(lots, 1 / lots), DRAWS)
    bins, terms = binned(labelled["chance"].to_numpy(), labelled["label"].to_numpy(), _BINS)
    sums = np.stack([counts @ sparse.csr_array((term, (lot, bins)), (lots, _BINS)) for term in terms], axis=1)
    qualities = list(map(quality_of, sums))
    return {name: np.array([getattr(quality, name) for quality in qualities], np.float64) for name in FIGURES}


def interval(draws: NDArray[np.float64]) -> tuple[float, float] | None:
    """The middle 95%. None if the figure is missing from many draws, as AUC is where all states have one outcome."""
    if np.isnan(draws).mean() > 0.05:
        return None
    low, high = np.nanquantile(draws, [0.025, 0.975]).tolist()
    return low, high
