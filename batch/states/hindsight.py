"""What the rest of a game says of each of its states.

A game's outcome is one noisy bit, shared by all its states. A model's scores of the states that followed say more,
and their weighted mean with the outcome (the λ-return of temporal-difference learning) is a far steadier target.
"""

import logging
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hearthcast.batch.states.corpus import Corpus
from hearthcast.stream.kernels.compiling import kernel

log = logging.getLogger(__name__)

Rows = NDArray[np.intp]
Floats = NDArray[np.float32]

DECAY = 0.85
"""How much of a target passes from one side's turn to the turn before it."""

STATES_A_GAME = 20
"""A guess, for states that name no game."""

_PART_STATES, _MOST_DOUBLED = 2**17, 0.02


class Hindsight:
    """A course is a game as one seat saw it. A state that names no game is a course of its own."""

    def __init__(self, corpus: Corpus) -> None:
        first, self._labels = corpus.feature("pl.first"), corpus.labels
        second_moves = np.where(first, corpus.feature("op.active"), corpus.feature("pl.active"))
        self._time = 2.0 * corpus.feature("turn") + second_moves
        self._courses = np.where(
            _of_one_winner(corpus.games, np.where(first, corpus.labels, 1 - corpus.labels)),
            2 * corpus.games + first.astype(np.intp),
            -1 - np.arange(len(first)),
        )
        self._order = np.lexsort((self._time, self._courses))
        self.linked = 1 - len(np.unique(self._courses)) / len(first)
        """The share of states that another follows."""
        self.games = float(corpus.games.max() + 1 + np.count_nonzero(corpus.games < 0) / STATES_A_GAME)

    def parts(self, among: NDArray[np.bool_], rng: np.random.Generator) -> Iterator[Rows]:
        """Whole courses, each in the order of play, dealt into parts that are small enough to hold as tensors."""
        rows = self._order[among[self._order]]
        course = np.cumsum(self._starts(rows)) - 1
        count = min(-(-len(rows) // _PART_STATES), course[-1] + 1)
        part = rng.permutation(course[-1] + 1)[course] % count
        return (rows[part == number] for number in range(count))

    def returns(self, rows: Rows, chances: Floats) -> Floats:
        """For one of the parts, from a model's scores of it."""
        carried = (DECAY ** np.diff(self._time[rows]).clip(0)).astype(np.float32)
        return _returns(self._labels[rows], chances, carried, self._starts(rows))

    def course_means(self, rows: Rows, values: Floats) -> Floats:
        """Each row of values, averaged over each state's course."""
        starts = np.flatnonzero(self._starts(rows))
        sizes = np.diff(starts, append=len(rows))
        return np.repeat(np.add.reduceat(values, starts, axis=1) / sizes, sizes, axis=1).astype(np.float32)

    def _starts(self, rows: Rows) -> NDArray[np.bool_]:
        return np.append(True, np.diff(self._courses[rows]) != 0)


def _of_one_winner(games: Rows, first_won: Floats) -> NDArray[np.bool_]:
    """The states whose game id can be trusted. Where many ids have two winners, others must be shared by chance too."""
    named = games >= 0
    winners = np.bincount(np.unique(3 * games[named] + (2 * first_won[named]).astype(np.intp)) // 3)
    if not (doubled := np.count_nonzero(winners > 1)):
        return named
    log.warning(
        "%s games have states that disagree on the winner, which makes the model less accurate. Give each farm its "
        "own `run`, and states seen by the second player `first: false`",
        f"{doubled:,}",
    )
    return np.asarray(named & (winners[games] == 1) & (doubled <= _MOST_DOUBLED * len(winners)))


@kernel
def _returns(outcomes: Floats, chances: Floats, carried: Floats, starts: NDArray[np.bool_]) -> Floats:
    returns = outcomes.copy()
    for state in range(len(returns) - 2, -1, -1):
        if not starts[state + 1]:
            returns[state] = carried[state] * returns[state + 1] + (1 - carried[state]) * chances[state + 1]
    return returns
