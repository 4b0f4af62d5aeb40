"""Fits the weight and the boldness of the nets and the forests to games that they did not see."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize
from scipy.special import expit

from hearthcast.stream.quality import log_losses

Floats = NDArray[np.floating]

_MAX_STATES, _STATES_A_GAME = 2**17, 20
_EARLY_TURNS = 6


class Opinions(NamedTuple):
    """A value for each state."""

    net: Floats
    forest: Floats
    """Log-odds."""
    turn: Floats
    named: NDArray[np.bool_]
    """Whether any bot or deck is known."""
    label: Floats


class Calibration(NamedTuple):
    forest_weight: float = 0.3
    forest_scale: float = 1.0
    net_scale: float = 0.9
    when_early: float = 0.0
    when_named: float = 0.0
    """What is added to the net's scale."""

    def net_chances(self, log_odds: Floats, turn: Floats, named: NDArray[np.bool_]) -> Floats:
        early = np.exp(-np.maximum(turn, 0) / _EARLY_TURNS)
        return expit((self.net_scale + self.when_early * early + self.when_named * named) * log_odds)  # type: ignore[no-any-return]

    def chances(self, of: Opinions) -> dict[str, Floats]:
        net, forest = self.net_chances(of.net, of.turn, of.named), expit(self.forest_scale * of.forest)
        return {"blend": net + self.forest_weight * (forest - net), "net": net, "forests": forest}


_SPREADS = Calibration(0.15, 0.15, 0.2, 0.2, 0.15)
"""How far each is expected to lie from its default, which so prevails where there are few games."""
_BOUNDS = [(0.1, 0.9), (0, 3), (0, 3), (-1, 1), (-1, 1)]


def calibrate(opinions: Opinions) -> Calibration:
    count = len(opinions.label)
    some = Opinions(*(part[:: count // _MAX_STATES + 1].astype(np.float64) for part in opinions))  # type: ignore[arg-type]

    def cost(values: NDArray[np.float64]) -> float:
        strayed = (values - Calibration()) / _SPREADS
        loss = log_losses(Calibration(*values).chances(some)["blend"], some.label).mean()
        return float(loss * count / _STATES_A_GAME + strayed @ strayed / 2)

    return Calibration(*optimize.minimize(cost, Calibration(), bounds=_BOUNDS, options={"ftol": 1e-7}).x.tolist())
