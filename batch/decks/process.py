"""Fits the Gaussian process: the weights of its terms, and then what it believes of every entrant."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, sparse

from hearthcast.batch.decks.evidence import Evidence
from hearthcast.batch.decks.sites import Normal
from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.decks.likeness import TERMS, Weights, covariances, terms_between
from hearthcast.stream.decks.strengths import Floats
from hearthcast.stream.decks.traits import Matrix
from hearthcast.stream.decks.views import Viewer

MAX_ANCHORS = 2048
MAX_TUNING_ENTRANTS = 1200

_PRIOR_SPREAD = 2.0
"""Of the logarithm of a term's weight."""
_JITTER = 1e-4
_DECKS_AT_ONCE, _ENTRANTS_AT_ONCE = 1024, 4096


def fit_weights(viewer: Viewer, decks: Holdings, evidence: Evidence, sites: Normal, spread: float) -> Weights:
    """Those that make the sites most probable, on a sample of whole decks. `spread` is the strengths' variance."""
    rank = np.random.default_rng(0).permutation(decks.size)[evidence.deck]
    rows = np.argsort(rank, kind="stable")[:MAX_TUNING_ENTRANTS]
    chosen, deck = np.unique(evidence.deck[rows], return_inverse=True)
    views, names = viewer(decks.take(chosen)), list(TERMS)
    terms = np.stack([values.ravel() for values in terms_between(views, views, names)])
    same_bot, parts = evidence.bot[rows, None] == evidence.bot[rows], min(len(evidence.bots), 2)
    members = sparse.csr_array((np.ones(len(rows)), (deck, np.arange(len(rows)))))
    targets, noise = sites.mean[rows] - level_of(sites, spread), sites.variance[rows] + _JITTER * spread
    usual = np.log(np.full((parts, len(names)), spread / len(names) / parts))

    def cost(logs: Floats) -> tuple[float, Floats]:
        weights, strayed = np.exp(logs).reshape(usual.shape), (logs - usual.ravel()) / _PRIOR_SPREAD
        sums = (weights.astype(np.float32) @ terms).reshape(parts, len(chosen), -1).take(deck, 1).take(deck, 2)
        covariance = (sums[0] + sums[1:].sum(0) * same_bot).astype(np.float64)
        covariance[np.diag_indices(len(rows))] += noise + _JITTER * weights.sum()
        root = linalg.cholesky(covariance, lower=True, check_finite=False)
        pull = linalg.cho_solve((root, True), targets, check_finite=False)
        # The terms are symmetric, so twice the lower triangle of the inverse serves for the whole.
        by_entrants = 2 * linalg.lapack.dpotri(root, lower=True)[0] - np.outer(pull, pull)
        by_entrants[np.diag_indices(len(rows))] = (by_entrants.diagonal() - pull**2) / 2
        by_decks = [members @ (members @ one).T for one in (by_entrants, by_entrants * same_bot)[:parts]]
        slope = weights * (np.reshape(by_decks, (parts, -1)).astype(np.float32) @ terms.T) / 2
        value = (targets @ pull + strayed @ strayed) / 2 + np.log(root.diagonal()).sum()
        return value, slope.ravel() + strayed / _PRIOR_SPREAD

    bounds = [(one - 9, one + 7) for one in usual.ravel()]
    found = optimize.minimize(cost, usual.ravel(), jac=True, bounds=bounds, options={"maxiter": 25, "ftol": 1e-5})
    weights = np.zeros((2, len(names)))
    weights[:parts] = np.exp(found.x).reshape(usual.shape)
    return {name: (shared, own) for name, (shared, own) in zip(names, weights.T.tolist(), strict=True)}


def level_of(sites: Normal, spread: float) -> float:
    return float(np.average(sites.mean, weights=1 / (sites.variance + spread)))


class Fitted(NamedTuple):
    arrays: dict[str, NDArray[Any]]
    """What `Strengths` reads."""
    others: Normal
    """What all other results say of each entrant."""


class Process:
    """With no more entrants than anchors it is exact. Beyond that, it is the FITC approximation, and linear in time."""

    def __init__(self, viewer: Viewer, decks: Holdings, evidence: Evidence, weights: Weights) -> None:
        self._evidence, self._keys = evidence, decks.keys()
        luck = np.random.default_rng(0).exponential(size=len(evidence.deck))
        self._anchors = np.sort(np.argsort(luck / np.sqrt(evidence.played + 1e-9))[:MAX_ANCHORS])
        chosen, self._anchor_deck = np.unique(evidence.deck[self._anchors], return_inverse=True)
        self.anchor_decks = decks.take(chosen)
        anchor_views = viewer(self.anchor_decks)
        self._shared, self._own = np.empty((2, decks.size, len(chosen)), np.float32)
        priors = []
        for start, some in zip(range(0, decks.size, _DECKS_AT_ONCE), decks.in_parts(_DECKS_AT_ONCE), strict=True):
            views, rows = viewer(some), slice(start, start + _DECKS_AT_ONCE)
            self._shared[rows], self._own[rows] = covariances(views, anchor_views, weights)
            priors.append(np.add(*covariances(views, None, weights))[:, 0])
        self._prior = np.concatenate(priors)[evidence.deck].astype(np.float64)
        among = self._to_anchors(self._anchors).astype(np.float64)
        among[np.diag_indices(len(among))] += _JITTER * among.diagonal().mean()
        self._whiten = linalg.lapack.dtrtri(linalg.cholesky(among, lower=True), lower=True)[0].T

    def fit(self, sites: Normal, level: float) -> Fitted:
        size, count = len(self._anchors), len(self._prior)
        precision, target, left_over = np.eye(size), np.zeros(size), np.empty(count)
        for rows, features in self._features(self._whiten):
            left_over[rows] = np.maximum(self._prior[rows] - np.square(features).sum(1), _JITTER * self._prior[rows])
            scale = (left_over[rows] + sites.variance[rows]) ** -0.5
            scaled = features * scale[:, None]
            precision += scaled.T @ scaled
            target += ((sites.mean[rows] - level) * scale) @ scaled
        root = linalg.lapack.dtrtri(linalg.cholesky(precision, lower=True), lower=True)[0]
        covariance = root.T @ root
        weight = self._whiten @ (covariance @ target)

        mean, variance = np.empty((2, count))
        for rows, features in self._features(self._whiten @ root.T):
            mean[rows], variance[rows] = features @ (root @ target) + level, np.square(features).sum(1)
        noise = left_over + sites.variance
        rest = np.maximum(1 - variance / noise, 1e-6)
        others = Normal(sites.mean + (mean - sites.mean) / rest, variance / rest + left_over)

        evidence = self._evidence
        order = np.argsort(self._keys[evidence.deck], kind="stable")
        explained = linalg.cholesky(np.eye(size) * (1 + 1e-8) - covariance, lower=True)
        arrays = {
            "level": np.array([level]),
            "anchor.deck": self._anchor_deck,
            "anchor.bot": evidence.bot[self._anchors],
            "anchor.weight": weight,
            "anchor.factor": (self._whiten @ explained).astype(np.float32),
            "played.key": self._keys[evidence.deck][order],
            "played.bot": evidence.bot[order],
            "played.results": np.column_stack([left_over / noise, *sites])[order],
        }
        return Fitted(arrays, others)

    def _to_anchors(self, rows: slice | NDArray[np.intp]) -> Matrix:
        deck, same_bot = self._evidence.deck[rows], self._evidence.bot[rows, None] == self._evidence.bot[self._anchors]
        shared, own = (part[deck].take(self._anchor_deck, 1) for part in (self._shared, self._own))
        return shared + own * same_bot  # type: ignore[no-any-return]

    def _features(self, projection: Floats) -> Iterator[tuple[slice, Matrix]]:
        """Both projections are upper triangular, which halves the work."""
        triangle = np.asfortranarray(projection.T, np.float32)
        for start in range(0, len(self._prior), _ENTRANTS_AT_ONCE):
            rows = slice(start, start + _ENTRANTS_AT_ONCE)
            yield rows, linalg.blas.strmm(1, triangle, self._to_anchors(rows).T, lower=True, overwrite_b=True).T
