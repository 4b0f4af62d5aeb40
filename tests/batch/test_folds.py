from itertools import product

import numpy as np
import pytest

from hearthcast.batch.states.folds import assign_folds
from hearthcast.schemas.errors import HearthcastError


@pytest.mark.parametrize("heroes", [9, 11])
def test_each_fold_has_every_hero_on_each_side(heroes):
    pairs = np.array(list(product(range(heroes), repeat=2)), np.float32)
    folds = assign_folds(*pairs.T, np.full(len(pairs), -1))
    for fold, side in product(range(9), range(2)):
        counts = np.bincount(pairs[folds == fold, side].astype(int), minlength=heroes)
        assert set(counts) <= ({1} if heroes == 9 else {1, 2})


@pytest.mark.parametrize("heroes", [1, 9])
def test_no_game_is_in_two_folds_even_if_its_hero_changes(heroes):
    rng = np.random.default_rng(0)
    games = rng.integers(200, size=3000)
    folds = assign_folds(*rng.integers(heroes, size=(2, 3000)).astype(np.float32), games)
    assert len(set(zip(games, folds, strict=True))) == len(set(games))
    assert len(set(folds)) == 9


def test_one_hero_pair_with_no_game_ids_cannot_be_split():
    with pytest.raises(HearthcastError, match="game_id"):
        assign_folds(np.zeros(50, np.float32), np.zeros(50, np.float32), np.full(50, -1))
