"""How well the rates of decks are predicted from the results of other decks."""

from collections.abc import Callable

import numpy as np

from hearthcast.batch.decks.evidence import Evidence
from hearthcast.batch.decks.sites import Normal
from hearthcast.schemas.manifest import DeckQuality
from hearthcast.stream.decks.matchups import Entrants, entrant_style
from hearthcast.stream.decks.strengths import Floats
from hearthcast.stream.quality import Z


def held_out_quality(
    evidence: Evidence, strengths: Normal, deck_style: Floats, rates: Callable[[Entrants], Floats]
) -> DeckQuality:
    """`strengths` are NaN for entrants that were never held out. Each counts by its games, up to a hundred."""
    rows = np.flatnonzero(~np.isnan(strengths.mean))
    mean, spread, bot, played = (
        strengths.mean[rows],
        np.sqrt(strengths.variance[rows]),
        evidence.bot[rows],
        evidence.played[rows],
    )
    entrants = Entrants(mean, spread**2, entrant_style(deck_style[rows], bot, mean))
    predicted, observed = rates(entrants), evidence.wins[rows] / played
    higher, lower = (rates(Entrants(mean + step, 0 * spread, entrants.style)) for step in (spread, -spread))
    doubt = np.square((higher - lower) / 2)
    noise = np.maximum(predicted * (1 - predicted) - doubt, 0) / played
    weight = np.minimum(played, 100)
    usual = (np.bincount(bot, weight * observed) / np.maximum(np.bincount(bot, weight), 1e-12))[bot]
    squares = (predicted - observed) ** 2, (usual - observed) ** 2, noise
    error, error_of_the_mean, sampling_noise = (float(np.average(one, weights=weight) ** 0.5) for one in squares)
    coverage = float(np.average(squares[0] <= Z**2 * (doubt + noise), weights=weight))
    return DeckQuality(len(np.unique(evidence.deck[rows])), error, error_of_the_mean, sampling_noise, coverage)
