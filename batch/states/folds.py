"""Nine folds that keep every game within one: by hero pair, as in the paper, or by game."""

import logging

import numpy as np
from numpy.typing import NDArray

from hearthcast.batch.states.corpus import Corpus
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.features.catalogue import HEROES

log = logging.getLogger(__name__)

FOLDS = 9


def assign_folds(
    player_heroes: NDArray[np.float32], opponent_heroes: NDArray[np.float32], games: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Each state's fold: the sum of its heroes' numbers, modulo nine.

    With nine heroes that is a Latin square, so each fold has each hero once a side; with more, at
    least once. It is symmetric, so both seats' views of a game agree. A game whose hero is replaced
    stays in the fold of its first state. With too few pairs to fill nine folds, whole games are dealt.
    """
    folds: NDArray[np.intp] = np.nan_to_num(player_heroes + opponent_heroes).astype(np.intp) % FOLDS
    named = games >= 0
    _, first_states, game_of = np.unique(games[named], return_index=True, return_inverse=True)
    folds[named] = folds[named][first_states][game_of]
    if len(np.unique(folds)) == FOLDS:
        return folds
    if not named.all() or len(first_states) < FOLDS:
        raise HearthcastError(
            f"cannot make {FOLDS} folds that keep games apart: that takes states of more hero pairs, "
            f"or at least {FOLDS} games with a `game_id` on every state"
        )
    log.warning("Too few hero pairs for %d folds; dealing whole games to them instead", FOLDS)
    return _dealt(games)


def folds_by_game(corpus: Corpus) -> NDArray[np.intp]:
    """Where some states name no game, only their heroes can keep games apart."""
    if corpus.games.min() >= 0 and corpus.games.max() + 1 >= FOLDS:
        return _dealt(corpus.games)
    return assign_folds(corpus.feature(HEROES[0]), corpus.feature(HEROES[1]), corpus.games)


def _dealt(games: NDArray[np.intp]) -> NDArray[np.intp]:
    distinct, game_of = np.unique(games, return_inverse=True)
    return np.random.default_rng(0).permutation(len(distinct))[game_of] % FOLDS
