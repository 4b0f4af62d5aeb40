"""The default recipe: a Gaussian process over what decks hold, beneath a model of matchups."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearthcast.batch.decks.clashes import fit_matchups
from hearthcast.batch.decks.evidence import Evidence
from hearthcast.batch.decks.process import MAX_TUNING_ENTRANTS, Process, fit_weights, level_of
from hearthcast.batch.decks.sites import Normal, Pairs, sites_of_rates
from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.decks.likeness import Weights
from hearthcast.stream.decks.matchups import Matchups, entrant_style
from hearthcast.stream.decks.strengths import Floats, style_of
from hearthcast.stream.decks.views import Viewer
from hearthcast.stream.features.cards import CardIndex

MAX_CORPUS, MAX_KNOWN_CARDS = 2048, 2048

_USUAL_SPREAD, _LEAST_SPREAD = 0.5, 0.02
"""Of the variance of strengths."""
_FOLDS, _ENOUGH_HELD_OUT = 5, 800


class Best(NamedTuple):
    weights: Weights
    arrays: dict[str, NDArray[Any]]
    held_out: Callable[[], Normal]
    """Finds each entrant's strength when its deck's results are left out; NaN where that was not tried."""


def train(
    evidence: Evidence, decks: Holdings, cards: CardIndex, report: Callable[[str], None] = lambda _: None
) -> Best:
    """Results and cards are heard in turn: each round's strengths are the next one's prior."""
    corpus = decks.take(np.sort(np.random.default_rng(0).permutation(decks.size)[:MAX_CORPUS]))
    held = np.bincount(decks.copies.indices)
    known = np.argsort(-held, kind="stable")[: min(np.count_nonzero(held), MAX_KNOWN_CARDS)]
    viewer = Viewer(cards.table, corpus, known)
    results = _Results(evidence, viewer, decks)

    report("weighing the results")
    sites, spread = results.first_sites()
    report("weighing the cards")
    weights = fit_weights(viewer, decks, evidence, sites, spread)
    process = Process(viewer, decks, evidence, weights)
    fitted = process.fit(sites, level_of(sites, spread))
    report("weighing the results again")
    sites = results.sites(fitted.others, sites)
    fitted = process.fit(sites, level_of(sites, spread))

    arrays = {
        **fitted.arrays,
        "known": known,
        **corpus.to_arrays("corpus"),
        **process.anchor_decks.to_arrays("anchors"),
    }

    def predict_from(some: Normal) -> Normal:
        """Where the weights were tuned on every deck, they would flatter the test."""
        tuned = process
        if len(evidence.deck) <= MAX_TUNING_ENTRANTS:
            tuned = Process(viewer, decks, evidence, fit_weights(viewer, decks, evidence, some, spread))
        return tuned.fit(some, level_of(some, spread)).others

    return Best(weights, arrays | results.matchups.to_arrays(), lambda: _held_out(evidence, sites, predict_from))


def _held_out(evidence: Evidence, sites: Normal, predict_from: Callable[[Normal], Normal]) -> Normal:
    """A fifth of the decks at a time, until enough have been tried."""
    _, deck = np.unique(evidence.deck, return_inverse=True)
    folds = np.random.default_rng(0).permutation(deck.max() + 1)[deck] % _FOLDS
    found = np.full((2, len(folds)), np.nan)
    for fold in np.unique(folds):
        if (folds < fold).sum() >= _ENOUGH_HELD_OUT:
            break
        silenced = Normal(sites.mean, np.where(folds == fold, 1e9, sites.variance))
        found[:, folds == fold] = np.array(predict_from(silenced))[:, folds == fold]
    return Normal(*found)


def _spread(estimates: Floats, precisions: Floats) -> float:
    """Few games cannot show that decks are alike, so it is never less than its own standard error."""
    precision = float(precisions.sum()) + _USUAL_SPREAD**-2
    return max(float((estimates @ precisions + 1 / _USUAL_SPREAD) / precision), precision**-0.5, _LEAST_SPREAD)


class _Results:
    def __init__(self, evidence: Evidence, viewer: Viewer, decks: Holdings) -> None:
        self._evidence, self.matchups, self._pairs = evidence, Matchups.plain(), None
        if evidence.games is not None:
            self._pairs = Pairs(evidence.games, len(evidence.deck))
            self._style = np.concatenate([style_of(viewer(some)) for some in decks.in_parts(1024)])[evidence.deck]

    def first_sites(self) -> tuple[Normal, float]:
        """With a prior that knows only the bots; and the variance of all strengths."""
        bot = self._evidence.bot
        prior = sites = Normal(np.zeros(len(bot)), np.ones(len(bot)))
        for _ in range(2):
            sites = self.sites(prior, sites)
            weight = 1 / (sites.variance + prior.variance)
            means = (np.bincount(bot, weight * sites.mean) / (np.bincount(bot, weight) + 0.25))[bot]
            within = _spread((sites.mean - means) ** 2 - sites.variance, weight**2 / 2)
            prior = Normal(means, np.full(len(bot), within))
        return sites, within + float(means.var())

    def sites(self, prior: Normal, before: Normal) -> Normal:
        if self._pairs is None:
            return sites_of_rates(self._evidence, prior)
        strength = before.times(prior).mean
        if strength.any():
            style = entrant_style(self._style, self._evidence.bot, strength)
            self.matchups = fit_matchups(self._pairs, strength, style, self.matchups)
        return self._pairs.sites(prior, strength)
