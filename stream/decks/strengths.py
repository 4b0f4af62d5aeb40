"""The strength of any deck with each bot, in log-odds: a Gaussian process, held at some anchor entrants."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.decks.likeness import ITSELF, Weights, covariances
from hearthcast.stream.decks.traits import Matrix
from hearthcast.stream.decks.views import Viewer, Views
from hearthcast.stream.features.cards import CardIndex

Floats = NDArray[np.float64]

OUTLINE = [0, 1, 3, 4]
"""The columns of that view which are part of a style: cost, minions, and their attack and health."""

_CELLS_AT_ONCE = 2**22


class Belief(NamedTuple):
    """A row for each deck, and a column for each bot."""

    mean: Floats
    variance: Floats
    variance_of_mean: Floats
    """Of each deck's mean over the bots."""
    style: Floats
    """What a matchup depends on, beside the strengths."""


def style_of(views: Views) -> Floats:
    return np.hstack([views["class"], views["outline"][:, OUTLINE]]).astype(np.float64)


class Strengths:
    def __init__(self, cards: CardIndex, weights: Weights, bots: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.viewer = Viewer(cards.table, Holdings.from_arrays(arrays, "corpus", cards), arrays["known"])
        self._anchors = self.viewer(Holdings.from_arrays(arrays, "anchors", cards))
        self._weights, self._arrays = weights, arrays
        self._of_bot = [np.flatnonzero(arrays["anchor.bot"] == bot) for bot in range(bots)]
        self._own_factors = [arrays["anchor.factor"][rows] for rows in self._of_bot]

    def believe(self, decks: Holdings) -> Belief:
        at_once = max(min(_CELLS_AT_ONCE // (len(self._of_bot) * len(self._arrays["anchor.bot"])), 1024), 1)
        return Belief(*map(np.concatenate, zip(*map(self._believe, decks.in_parts(at_once)), strict=True)))

    def contrast(self, views: Views, signs: Floats) -> tuple[float, float]:
        """The mean and variance of a weighted sum of strengths over all bots, as far as cards explain it."""
        weights, bots = {name: pair for name, pair in self._weights.items() if name != ITSELF}, len(self._of_bot)
        shared, own = covariances(views, self._anchors, weights)
        to_anchors = (signs @ (shared + own / bots))[self._arrays["anchor.deck"]]
        shared, own = covariances(views, views, weights)
        explained = np.square(to_anchors.astype(np.float32) @ self._arrays["anchor.factor"]).sum()
        return to_anchors @ self._arrays["anchor.weight"], max(signs @ (shared + own / bots) @ signs - explained, 0)

    def _believe(self, decks: Holdings) -> Belief:
        views, arrays = self.viewer(decks), self._arrays
        shared, own = (part[:, arrays["anchor.deck"]] for part in covariances(views, self._anchors, self._weights))
        mean = (shared @ arrays["anchor.weight"])[:, None] + arrays["level"]
        mean = mean + np.column_stack([own[:, rows] @ arrays["anchor.weight"][rows] for rows in self._of_bot])
        explained: Matrix = np.stack(
            [own[:, rows] @ factor for rows, factor in zip(self._of_bot, self._own_factors, strict=True)], axis=1
        )
        explained += (shared @ arrays["anchor.factor"])[:, None]
        prior_shared, prior_own = covariances(views, None, self._weights)

        # What the anchors cannot express of a played deck comes from its own results.
        trust, seen, noise = self._own_results(decks)
        rest = 1 - trust
        variance = rest**2 * np.maximum(prior_shared + prior_own - np.square(explained).sum(2), 0)
        of_sum = prior_shared[:, 0] * rest.sum(1) ** 2 + prior_own[:, 0] * np.square(rest).sum(1)
        of_sum = np.maximum(of_sum - np.square(np.einsum("db,dba->da", rest.astype(np.float32), explained)).sum(1), 0)
        return Belief(
            rest * mean + trust * seen,
            variance + trust**2 * noise,
            (of_sum + (trust**2 * noise).sum(1)) / len(self._of_bot) ** 2,
            style_of(views),
        )

    def _own_results(self, decks: Holdings) -> Floats:
        played, keys = self._arrays["played.key"], decks.keys()
        starts, stops = played.searchsorted(keys), played.searchsorted(keys, "right")
        rows = np.concatenate([np.arange(start, stop) for start, stop in zip(starts, stops, strict=True)])
        found = np.zeros((3, decks.size, len(self._of_bot)))
        owners = np.repeat(np.arange(decks.size), stops - starts)
        found[:, owners, self._arrays["played.bot"][rows]] = self._arrays["played.results"][rows].T
        return found
