"""Boils results down to one noisy measurement of each entrant's strength, with its opponents allowed for."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from hearthcast.batch.decks.evidence import Evidence, Games
from hearthcast.stream.decks.strengths import Floats

_STEPS, _SETTLED, _MAX_STEP = 25, 2e-3, 1.0
_PAIRS_AT_ONCE = 2**20


class Normal(NamedTuple):
    """One for each entrant."""

    mean: Floats
    variance: Floats

    def times(self, other: "Normal") -> "Normal":
        variance = 1 / (1 / self.variance + 1 / other.variance)
        return Normal(variance * (self.mean / self.variance + other.mean / other.variance), variance)


def sites_of_rates(evidence: Evidence, prior: Normal) -> Normal:
    """The likelihood, as a normal curve that fits it at the most probable strengths."""
    strength = np.zeros_like(prior.mean)
    for _ in range(_STEPS):
        chance = expit(strength)
        slope, curve = evidence.wins - evidence.played * chance, evidence.played * chance * (1 - chance)
        site = Normal(strength + slope / curve, 1 / curve)
        strength += np.clip(site.times(prior).mean - strength, -_MAX_STEP, _MAX_STEP)
    return site


class Pairs:
    """Games summed by their two entrants in their seats, in the order of a sparse matrix."""

    def __init__(self, games: Games, entrants: int) -> None:
        sums = np.empty(len(games), np.complex64)
        sums.real, sums.imag = games.weight, games.weight * games.won
        matrix = sparse.csr_array((sums, (games.first, games.second)), (entrants, entrants))
        self.played, self.wins = matrix.data.real, matrix.data.imag
        self.first = np.repeat(np.arange(entrants, dtype=np.int32), np.diff(matrix.indptr))
        self.second, self._starts = matrix.indices, matrix.indptr
        self.edge = np.zeros(len(self.first), np.float32)
        """What the seat and the styles add to the first player's log-odds."""
        self._entrants = entrants

    def parts(self, size: int = _PAIRS_AT_ONCE) -> list[slice]:
        return [slice(start, start + size) for start in range(0, len(self.first), size)]

    def slopes(self, strength: Floats, rows: slice | NDArray[np.intp]) -> tuple[Floats, Floats]:
        """The first and, negated, the second derivative of each pair's log-likelihood by its log-odds."""
        chance = expit(strength[self.first[rows]] - strength[self.second[rows]] + self.edge[rows])
        return self.wins[rows] - self.played[rows] * chance, self.played[rows] * chance * (1 - chance)

    def sites(self, prior: Normal, start: Floats) -> Normal:
        """Finds the most probable strengths by Newton's method, then each one's likelihood given the others."""
        strength = start.copy()
        for _ in range(_STEPS):
            slope, links = self._linearised(strength)
            curve = links.sum(0, dtype=np.float64) + links.sum(1, dtype=np.float64) + 1e-9
            step = _solve(links, curve + 1 / prior.variance, slope + (prior.mean - strength) / prior.variance)
            if np.abs(step).max() < _SETTLED:
                break
            strength += step * min(1, _MAX_STEP / np.abs(step).max()) ** 0.5
        return Normal(strength + slope / curve, 1 / curve + _doubt_of_opponents(links, curve, prior))

    def _linearised(self, strength: Floats) -> tuple[Floats, sparse.csr_array]:
        total, links = np.zeros(self._entrants), np.empty(len(self.first), np.float32)
        for rows in self.parts():
            slope, curve = self.slopes(strength, rows)
            first, second = self.first[rows], self.second[rows]
            total += np.bincount(first, slope, self._entrants) - np.bincount(second, slope, self._entrants)
            # A mirror match says nothing of strength.
            links[rows] = curve * (first != second)
        return total, sparse.csr_array((links, self.second, self._starts), (self._entrants, self._entrants))


def _solve(links: sparse.csr_array, diagonal: Floats, target: Floats) -> Floats:
    def product(vector: Floats) -> Floats:
        short = vector.astype(np.float32)
        return diagonal * vector - links @ short - links.T @ short  # type: ignore[no-any-return]

    scaling = sparse.diags_array(1 / diagonal)
    return cg(LinearOperator(links.shape, product, dtype=float), target, rtol=1e-3, maxiter=50, M=scaling)[0]  # type: ignore[no-any-return]


def _doubt_of_opponents(links: sparse.csr_array, curve: Floats, prior: Normal) -> Floats:
    """Results against few opponents say no more of an entrant than is known of those from elsewhere."""
    links, doubt = links + links.T, np.zeros(len(curve))
    precision = curve + 1 / prior.variance
    at_once = max(_PAIRS_AT_ONCE * len(curve) // max(links.nnz, 1), 1)
    for start in range(0, len(curve), at_once):
        some = links[start : start + at_once].tocoo()
        elsewhere = np.maximum(precision[some.col] - some.data, 1 / prior.variance[some.col])
        doubt += np.bincount(some.row + start, np.square(some.data, dtype=np.float64) / elsewhere, len(curve))
    return doubt / curve**2
