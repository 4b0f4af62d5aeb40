"""The ways of looking at a deck, each a vector: its cards, their traits and words, and how usual the list is."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.decks.traits import GROUPS, LEGENDARY, CardSpace, Matrix, Scaler, squared_distances

Views = dict[str, Matrix]
"""Each has a row for each deck. `class` is one column, of the class's number."""

DECK_SIZE = 30

_ONE_SWAP = 2.5
"""Lists this near do not count as each other's neighbours, so a deck and its variants are seen alike."""
_NEIGHBOURS, _REACH = 11, 8
_STANDARDISED = {**dict.fromkeys(GROUPS, 8), "usualness": 4, "core_traits": 4}
"""With the most spreads that a value may lie from the mean."""


def rows_of(views: Mapping[str, Matrix], rows: slice | NDArray[np.intp]) -> Views:
    return {name: view[rows] for name, view in views.items()}


class Viewer:
    """Sees decks against a corpus of decks, for which each view then has mean 0 and mean squared length 1."""

    def __init__(self, cards: pa.Table, corpus: Holdings, known: NDArray[np.intp]) -> None:
        self._known, self._space = known, CardSpace(cards, known)
        self._vectors = self._space.vectors(known)
        self._classes, self._copies = corpus.classes, _dense(corpus, known)
        self._lists = _as_list(self._copies)
        plain = self._plain(corpus)
        self._scalers = {name: Scaler.of(plain[name]) for name in _STANDARDISED}
        views = self._standardised(plain)
        self._means = {name: view.mean(0) for name, view in views.items()}
        lengths = {name: float(view.var(0).sum()) ** 0.5 for name, view in views.items()}
        self._lengths = {name: length if length > 0.01 else 1 for name, length in lengths.items()}

    def __call__(self, decks: Holdings) -> Views:
        views = self._standardised(self._plain(decks))
        views = {name: (view - self._means[name]) / np.float32(self._lengths[name]) for name, view in views.items()}
        return views | {"class": decks.classes[:, None].astype(np.float32)}

    def _standardised(self, plain: Views) -> Views:
        views = plain | {name: self._scalers[name](plain[name], limit) for name, limit in _STANDARDISED.items()}
        views["shape"] = np.hstack([views["kind"], views["curve"], views["body"]])
        views["outline"] = np.hstack([views["kind"][:, :3], views["body"][:, :5]])
        return views

    def _plain(self, decks: Holdings) -> Views:
        """Decks of other sizes are scaled to thirty cards. Cards that are not known share one last column."""
        new = np.setdiff1d(decks.held, self._known)
        copies, others = _dense(decks, self._known), _dense(decks, new)
        scale = DECK_SIZE / (copies.sum(1, keepdims=True) + others.sum(1, keepdims=True))
        shares, other_shares = copies * scale, others * scale
        views = {name: shares @ vectors for name, vectors in self._vectors.items()}
        for name, vectors in self._space.vectors(new).items() if len(new) else ():
            views[name] += other_shares @ vectors
        unknown = np.linalg.norm(other_shares, axis=1, keepdims=True)
        minions = self._vectors["kind"][:, 1] == 1
        views["minions"], views["other_cards"] = shares[:, minions], np.hstack([shares[:, ~minions], unknown])
        views["cards"] = np.hstack([shares, unknown])
        views["list"] = np.hstack([_as_list(copies), np.sqrt(others.sum(1, keepdims=True))])
        views |= self._usualness(decks.classes, shares, views["list"])
        # A legendary card can make a deck, above all the deck that was built round it.
        legends = self._vectors["keywords"][:, LEGENDARY] == 1
        return views | {"legends": shares[:, legends], "core_legends": views["core"][:, legends]}

    def _usualness(self, classes: NDArray[np.intp], shares: Matrix, lists: Matrix) -> Views:
        """People and search both gather round good lists, and a card that its neighbours lack fits the deck less."""
        distances = squared_distances(lists[:, :-1], self._lists) + np.square(lists[:, -1:])
        apart = distances > _ONE_SWAP
        peers = apart & (classes[:, None] == self._classes)
        held = np.minimum(self._copies, 1)

        def mean_of(values: Matrix, weights: Matrix) -> Matrix:
            return weights @ values / np.maximum(weights.sum(1, keepdims=True), 1e-12)  # type: ignore[no-any-return]

        in_class, anywhere = mean_of(self._copies, peers.astype(np.float32)), mean_of(held, apart.astype(np.float32))
        core = shares * mean_of(held, peers * np.exp(distances / -_REACH))
        count = min(_NEIGHBOURS, len(self._classes))
        nearest = np.partition(np.where(apart, distances, np.float32(2 * DECK_SIZE)), count - 1)[:, :count]
        usualness = [
            *((shares * weights).sum(1) for weights in (in_class, np.log(in_class + 0.05), np.log(anywhere + 0.01))),
            nearest.mean(1),
        ]
        traits = np.hstack([self._vectors["kind"], self._vectors["body"]])
        return {"usualness": np.column_stack(usualness), "core": core, "core_traits": core @ traits}


def _dense(decks: Holdings, cards: NDArray[np.intp]) -> Matrix:
    return decks.copies[:, cards].astype(np.float32).toarray()  # type: ignore[no-any-return]


def _as_list(copies: Matrix) -> Matrix:
    """Between these, the squared distance is the number of cards to take out and put in."""
    return np.hstack([np.minimum(copies, 1), np.maximum(copies - 1, 0)])
