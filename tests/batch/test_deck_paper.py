import math

import numpy as np
import pytest
import torch

from hearthcast.batch.decks import paper
from hearthcast.batch.decks.training import Recipe, train_deck_model
from hearthcast.stream.decks.folder import load_deck_model
from tests.leagues import League


def test_card_vectors_hold_numbers_flags_and_counts_of_words():
    spell = League.of(3).index.table.slice(0, 1).to_pylist()[0] | {"cost": 7, "text": "Deal 8. Deal, then heal."}
    table = League.of(3).index.table.from_pylist([spell])
    assert sorted(paper.card_vectors(table, words_only=True)[0]) == [1, 1, 1, 2]
    # With the type, class, rarity and play requirement, and the cost.
    assert sorted(paper.card_vectors(table)[0]) == [1] * 7 + [2, 7]


def test_encoder_gradients_are_those_of_equation_1():
    torch.manual_seed(0)
    decks, cards = torch.randint(3, (9, 6)).double(), torch.randint(2, (6, 4)).double()
    matrices = [torch.randn(shape, dtype=torch.double, requires_grad=True) for shape in ((7, 5), (6, 6), (6, 4))]

    def layer(inputs, matrix):
        return inputs @ matrix[:-1] + matrix[-1]

    tasks = (decks, matrices[1], decks), (torch.eye(6).double(), matrices[2], cards)
    loss = sum(
        (layer(layer(inputs, matrices[0]).relu(), decoder) - goal).square().sum() for inputs, decoder, goal in tasks
    )
    ours = paper.encoder_gradients(
        [matrix.detach() for matrix in matrices], paper.Target.of(decks), paper.Target.of(cards)
    )
    torch.testing.assert_close(ours, list(torch.autograd.grad(loss, matrices)))


def test_loss_weighs_decks_by_their_games_and_pulls_the_unplayed_to_049():
    rates, wins, played = (
        torch.tensor(column)[:, None] for column in ([0.6, 0.2, 0.7, 0.9], [6, 0, 0, 0], [9, 1, 0, 0])
    )
    likelihood = -(6 * math.log(0.6) + 3 * math.log(0.4) + math.log(0.8)) / 10
    assert float(paper.predictor_loss(rates, wins, played)) == pytest.approx(likelihood + (0.49 - 0.8) ** 2)


def test_shortened_recipe_learns_each_bots_rates_and_gives_no_intervals(tmp_path):
    league, played = League.of(120, cards=48), np.arange(90)
    evidence = league.evidence(league.play_at_random(played, 40_000))
    train_deck_model(evidence, league.index, tmp_path, Recipe("paper", epochs=100))
    model = load_deck_model(tmp_path)
    table = model.rate([deck.id for deck in evidence.decks], evidence.decks, model.field()).sort_by("bot")
    assert table["low"].null_count == table["high"].null_count == len(table) == 360
    errors = table["win_rate"].to_numpy().reshape(3, -1)[:2].T - (truth := league.rates(played))
    assert np.sqrt(np.mean(errors[90:] ** 2)) < 0.7 * truth.std()
