"""Whether a candidate may serve, by its log loss and a rival's on the same held-out games.

A game is the unit, since its states share one outcome. Pairing takes out how hard each game is.
"""

from typing import Literal, NamedTuple

import numpy as np

from hearthcast.batch.nightly.step import PerGame
from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.registry import Comparison
from hearthcast.stream.quality import Z, log_losses


class Rival(NamedTuple):
    role: Literal["incumbent", "starter", "constant"]
    name: str
    losses: PerGame


def constant_rival(outcomes: PerGame) -> Rival:
    """The best constant in hindsight, which no constant chosen beforehand could beat."""
    chance = outcomes.mean()
    return Rival("constant", f"{chance:.3f}", log_losses(np.full(len(outcomes), chance), outcomes))


def compare(candidate: PerGame, rival: Rival, margin: float) -> Comparison:
    """A constant must be beaten beyond doubt. Of a model, the doubt must be within the margin.

    The mean must be no worse either, or each night could give away a little more.
    """
    differences = candidate - rival.losses
    if not np.isfinite(differences).all():
        raise HearthcastError(f"the candidate or the {rival.role} gave a log loss that is not a number")
    mean, reach = float(differences.mean()), Z * float(differences.std(ddof=1) / np.sqrt(len(differences)))
    is_constant = rival.role == "constant"
    return Comparison(
        role=rival.role,
        rival=rival.name,
        games=len(differences),
        candidate_loss=float(candidate.mean()),
        rival_loss=float(rival.losses.mean()),
        low=mean - reach,
        high=mean + reach,
        margin=0.0 if is_constant else margin,
        passed=mean + reach < 0 if is_constant else mean <= 0 and mean + reach <= margin,
    )


def in_words(comparison: Comparison) -> str:
    if comparison.role == "constant":
        finding = "beats a constant" if comparison.passed else "is not shown to beat a constant"
    else:
        finding = f"is {'' if comparison.passed else 'not shown to be '}no worse than the {comparison.role}"
    return (
        f"{finding} (log loss {comparison.candidate_loss:.4f} against {comparison.rival_loss:.4f} on "
        f"{comparison.games:,} games; difference {comparison.low:+.4f} to {comparison.high:+.4f}, "
        f"margin {comparison.margin:g})"
    )
