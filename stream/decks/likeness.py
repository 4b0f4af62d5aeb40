"""How alike two decks are: the terms whose weighted sum is the covariance of their strengths."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from hearthcast.stream.decks.traits import Matrix
from hearthcast.stream.decks.views import Views


class Term(NamedTuple):
    view: str | None
    shape: Literal["line", "square", "bell", "same"] = "line"
    within_class: bool = False


ITSELF = "itself"
TERMS = {
    "level": Term(None),
    "class": Term(None, within_class=True),
    **{
        view: Term(view)
        for view in ("minions", "other_cards", "kind", "body", "ramp", "effects", "keywords", "typed_words")
    },
    **{view: Term(view) for view in ("like_cards", "like_texts", "usualness", "core", "core_traits")},
    **{f"near_{view}": Term(view, "bell") for view in ("outline", "shape", "words", "list", "usualness")},
    **{view: Term(view) for view in ("legends", "core_legends")},
    "card_pairs": Term("cards", "square"),
    "class_shape": Term("shape", within_class=True),
    "class_cards": Term("cards", within_class=True),
    ITSELF: Term("list", "same", within_class=True),
}
"""Each is about 1 between a deck and itself. A model names those that it uses."""

Weights = Mapping[str, tuple[float, float]]
"""For each term, its weight for any two entrants, and its further weight when they have the same bot."""


def terms_between(left: Views, right: Views | None, names: list[str]) -> Iterator[Matrix]:
    """Each term for every pair of decks; or with no `right`, as a column, for each deck with itself."""

    @cache
    def squares(view: str) -> Matrix:
        return np.square(left[view]).sum(1, keepdims=True)

    @cache
    def products(view: str) -> Matrix:
        return squares(view) if right is None else left[view] @ right[view].T

    def distances(view: str) -> Matrix:
        return squares(view) + (squares(view) if right is None else np.square(right[view]).sum(1)) - 2 * products(view)

    shapes: dict[str, Callable[[str], Matrix]] = {
        "line": products,
        "square": lambda view: np.divide(np.square(products(view) + 0.5), 2.25),
        "bell": lambda view: np.exp(distances(view) * -0.5),
        "same": lambda view: (distances(view) < 1e-3).astype(np.float32),
    }
    same_class = (left["class"] == (left["class"] if right is None else right["class"].T)).astype(np.float32)
    for term in map(TERMS.__getitem__, names):
        values = np.ones_like(same_class) if term.view is None else shapes[term.shape](term.view)
        yield values * same_class if term.within_class else values


def covariances(left: Views, right: Views | None, weights: Weights) -> tuple[Matrix, Matrix]:
    """The part that holds whatever the bots, and the part that is added when they are the same."""
    shared, own = np.zeros((2, len(left["class"]), 1 if right is None else len(right["class"])), np.float32)
    for values, pair in zip(terms_between(left, right, list(weights)), weights.values(), strict=True):
        for total, weight in zip((shared, own), pair, strict=True):
            if weight:
                total += np.float32(weight) * values
    return shared, own
