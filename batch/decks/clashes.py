"""Learns what the seat is worth, and which styles beat which."""

import numpy as np
from scipy import linalg

from hearthcast.batch.decks.sites import Pairs
from hearthcast.stream.decks.matchups import STYLE_PARTS, Matchups
from hearthcast.stream.decks.strengths import Floats

_MAX_PAIRS, _PAIRS_AT_ONCE = 2**20, 2**14
_ROUNDS = 30


def fit_matchups(pairs: Pairs, strength: Floats, style: Floats, before: Matchups) -> Matchups:
    """One Newton step of a Bayesian logistic regression, which then sets the pairs' edges.

    Each kind of clash, such as class against class, has a prior spread that the evidence sets.
    A kind that the games do not bear out shrinks to nothing.
    """
    centre, used = style.mean(0), np.flatnonzero(style.std(0) > 1e-6)
    ours, theirs = (used[side] for side in np.triu_indices(len(used), 1))
    kinds = np.concatenate([STYLE_PARTS[ours] * 4 + STYLE_PARTS[theirs], 16 + STYLE_PARTS[used], [20]])
    centred = (style - centre).astype(np.float32)
    sample = np.arange(len(pairs.first))[:: -(-len(pairs.first) // _MAX_PAIRS)]
    curvature, target = np.zeros((len(kinds), len(kinds))), np.zeros(len(kinds))
    for start in range(0, len(sample), _PAIRS_AT_ONCE):
        rows = sample[start : start + _PAIRS_AT_ONCE]
        first, second = centred[pairs.first[rows]].T.copy(), centred[pairs.second[rows]].T.copy()
        clashes = first[ours] * second[theirs] - first[theirs] * second[ours]
        design = np.vstack([clashes, (first + second)[used], np.ones_like(first[:1])])
        slope, curve = pairs.slopes(strength, rows)
        target += design @ (slope + curve * pairs.edge[rows]).astype(np.float32)
        design *= np.sqrt(curve, dtype=np.float32)
        curvature += design @ design.T

    effects = _with_learnt_priors(curvature, target, kinds)
    seat, clash = np.zeros_like(before.seat), np.zeros_like(before.clash)
    clash[ours, theirs], seat[used], seat[-1] = effects[: len(ours)], effects[len(ours) : -1], effects[-1]
    matchups = Matchups(centre, seat, clash - clash.T)
    gains, centred, seats = (side.astype(np.float32) for side in matchups.sides(style))
    for part in pairs.parts(2**16):
        one, other = pairs.first[part], pairs.second[part]
        pairs.edge[part] = np.einsum("ij,ij->i", gains[one], centred[other]) + seats[one] + seats[other]
    return matchups


def _with_learnt_priors(curvature: Floats, target: Floats, kinds: np.ndarray) -> Floats:
    """By MacKay's updates, held towards a small spread by a weak prior of their own."""
    precision = np.full(len(kinds), 100.0)
    for _ in range(_ROUNDS):
        precision[-1] = 10
        covariance = linalg.inv(curvature + np.diag(precision))
        effects: Floats = covariance @ target
        determined = np.bincount(kinds, 1 - precision * covariance.diagonal())
        precision = ((determined + 1) / (np.bincount(kinds, effects**2) + 1e-3))[kinds]
    return effects
