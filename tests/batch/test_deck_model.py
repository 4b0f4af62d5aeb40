"""The default recipe, on leagues whose true win rates are known."""

from dataclasses import replace

import numpy as np
import pytest

from hearthcast.batch.decks import process
from hearthcast.batch.decks.evidence import Evidence
from hearthcast.batch.decks.training import train_deck_model
from hearthcast.batch.nightly.decks import game_losses
from hearthcast.schemas.decks import CLASSES
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decks.folder import load_deck_model
from hearthcast.stream.decks.swaps import best_swaps
from hearthcast.stream.quality import log_losses
from tests.leagues import HEROES, League

PLAYED, UNPLAYED = np.arange(120), np.arange(120, 240)


@pytest.fixture(scope="module")
def league():
    return League.of(240)


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    def trained(league, evidence):
        folder = tmp_path_factory.mktemp("decks")
        train_deck_model(evidence, league.index, folder)
        return load_deck_model(folder)

    return trained


@pytest.fixture(scope="module")
def evidence(league):
    return league.evidence(league.play_at_random(PLAYED, 40_000))


@pytest.fixture(scope="module")
def model(train, league, evidence):
    return train(league, evidence)


def rates_of(model, decks, field=None):
    """By deck; for all bots, then for each in the league's order; and with the interval."""
    columns = [0, *(model.column_of(bot) for bot in sorted(model.bots))]
    return model.rates(model.belief_of(decks), field or model.field())[:, columns]


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_unplayed_decks_are_predicted_and_their_intervals_hold_the_truth(league, evidence, model):
    by_bot = league.rates(PLAYED)
    truth = np.column_stack([by_bot.mean(1), by_bot])[UNPLAYED]
    rate, low, high = np.moveaxis(rates_of(model, evidence.decks)[UNPLAYED], 2, 0)
    assert rms(rate - truth) < 0.5 * truth[:, 0].std()
    assert 0.88 < np.mean((low < truth) & (truth < high)) < 0.995
    assert model.manifest.evaluation.error == pytest.approx(np.hypot(rms(rate - truth), 0.026), rel=0.25)


def test_played_deck_is_known_better_than_from_its_results_or_its_cards_alone(league, evidence, model):
    truth, rates = league.rates(PLAYED), rates_of(model, evidence.decks)[:, 1:]
    bots = np.array([league.bots.index(bot) for bot in evidence.bots])[evidence.bot]
    of_results = rms(evidence.wins / evidence.played - truth[evidence.deck, bots])
    errors, widths = rates[..., 0] - truth, rates[..., 2] - rates[..., 1]
    assert rms(errors[PLAYED]) < 0.75 * min(of_results, rms(errors[UNPLAYED]))
    assert widths[PLAYED].mean() < 0.75 * widths[UNPLAYED].mean()


def test_rate_does_not_depend_on_whom_a_deck_was_paired_with(train, league):
    order = PLAYED[league.strength[PLAYED, 0].argsort()]
    lucky, weakest, random = order[50:70], order[:20], np.random.default_rng(0)
    easy = [random.choice(some, 3000) for some in (lucky, weakest)]
    others = league.play_at_random(np.setdiff1d(PLAYED, lucky), 20_000)
    evidence = league.evidence(others, league.play(*easy, seed=1), league.play(*easy[::-1], seed=2))
    truth, theirs = league.rates(PLAYED)[lucky].mean(), np.isin(evidence.deck, lucky)
    assert evidence.wins[theirs].sum() / evidence.played[theirs].sum() > truth + 0.08
    assert rates_of(train(league, evidence), evidence.decks)[lucky, 0, 0].mean() == pytest.approx(truth, abs=0.015)


def test_matchups_learn_the_seat_and_which_class_beats_which(league, model):
    fresh = league.evidence(league.play_at_random(PLAYED, 20_000, seed=7))
    bots, games = np.array([league.bots.index(bot) for bot in fresh.bots])[fresh.bot], fresh.games
    truth = league.chance(fresh.deck[games.first], bots[games.first], fresh.deck[games.second], bots[games.second])
    assert game_losses(model, fresh).mean() < log_losses(truth, games.won).mean() + 0.004
    assert model.matchups.seat[-1] == pytest.approx(League.SEAT, abs=0.04)
    rows = [CLASSES.index(hero) for hero in HEROES]
    true = [[league.rates(PLAYED[other::3], PLAYED[hero::3]).mean() for other in range(3)] for hero in range(3)]
    np.testing.assert_allclose(model.class_matchups(None)[np.ix_(rows, rows)], true, atol=0.015)


def test_another_field_gives_the_rates_against_it(league, evidence, model):
    hunters = PLAYED[1::3]
    rates = rates_of(model, evidence.decks[:120], model.field([evidence.decks[one] for one in hunters]))[:, 1:, 0]
    assert rms(rates - league.rates(hunters, PLAYED)) < 0.025 < rms(rates - league.rates(PLAYED, PLAYED)) / 2
    strong, weak = (rates_of(model, evidence.decks[:5], model.field(bot=bot))[..., 0] for bot in league.bots)
    assert (weak > strong + 0.1).all()


def test_interval_against_one_deck_holds_the_doubt_of_both(evidence, model):
    played, unplayed = evidence.decks[0], evidence.decks[200]
    one, other = (
        rates_of(model, [deck], model.field([foe]))[0, 0] for deck, foe in ((played, unplayed), (unplayed, played))
    )
    np.testing.assert_allclose(one, 1 - other[[0, 2, 1]], atol=0.015)


def test_a_hundred_games_do_not_make_all_decks_look_alike(train, league):
    evidence = league.evidence(league.play_at_random(PLAYED, 100))
    truth, (_, low, high) = league.rates(PLAYED).mean(1), rates_of(train(league, evidence), evidence.decks)[:, 0].T
    assert np.mean((low < truth) & (truth < high)) > 0.88


def test_recent_games_outweigh_old_ones_and_a_few_new_ones_wipe_out_nothing(train, league):
    patched = replace(league, strength=league.strength + (np.arange(240) == 5)[:, None])
    old, new = league.play_at_random(PLAYED, 20_000), patched.play_at_random(PLAYED, 20_000, seed=3)
    evidence = league.evidence(old, new, days=[90, 0])
    before, after = league.rates(PLAYED)[5].mean(), patched.rates(PLAYED)[5].mean()
    assert rates_of(train(league, evidence), evidence.decks[5:6])[0, 0, 0] > before + 0.6 * (after - before)
    assert league.evidence(old, new.slice(0, 50), days=[400, 0]).games.weight.min() == 1


def test_card_never_seen_is_judged_by_its_stats_with_more_doubt(train, league):
    good, bad = (pick(np.where(np.arange(80) < 40, league.worth, np.nan)) for pick in (np.nanargmax, np.nanargmin))
    copies = league.copies.copy()
    copies[:, [good, bad]] = 0
    without = replace(
        league, copies=copies, strength=league.strength - ((league.copies - copies) @ league.worth)[:, None]
    )
    evidence = without.evidence(without.play_at_random(np.arange(240), 40_000))
    model, deck = train(without, evidence), evidence.decks[0]
    listed = [(card["dbf_id"], card["copies"]) for card in deck.cards]
    decks = [
        deck,
        *(model.lists.from_ids(deck.hero_class, [*listed, (card, 2)]) for card in (100 + good, 100 + bad, 999)),
    ]
    rate, low, high = rates_of(model, decks)[:, 0].T
    assert [model.unseen_cards(one) for one in decks[::3]] == [[], ["Card 999"]]
    assert rate[1] > rate[2] + 0.04
    assert ((high - low)[1:] > (high - low)[0]).all()


def test_effects_follow_what_cards_are_truly_worth(league, model):
    effects = {name: model.effects[name].to_numpy() for name in ("dbf_id", "effect", "low", "high")}
    worth = league.worth[effects["dbf_id"] - 100]
    truth = 0.21 * (worth - np.average(league.worth, weights=league.copies.sum(0)))
    assert np.corrcoef(effects["effect"], worth)[0, 1] > 0.9
    assert np.mean((effects["low"] < truth) & (truth < effects["high"])) > 0.8
    assert (effects["high"] - effects["low"]).mean() < 2 * truth.std()


def test_swaps_are_legal_truly_better_and_rated_as_their_own_codes_are(league, evidence, model):
    cards, deck = {card["name"]: card for card in league.cards}, evidence.decks[0]
    swaps = best_swaps(model, deck, 100, model.field()).to_pylist()
    swapped = [model.lists.from_code(swap["code"]) for swap in swaps]
    rates = rates_of(model, [deck, *swapped])[:, 0, 0]
    np.testing.assert_allclose([swap["win_rate"] for swap in swaps], rates[1:], atol=1e-4)
    np.testing.assert_allclose([swap["change"] for swap in swaps], np.sort(rates[1:] - rates[0])[::-1], atol=1e-4)
    assert len({one.id for one in [deck, *swapped]}) == 101
    for one in swapped:
        assert sum(card["copies"] for card in one.cards) == 30
        for card in one.cards:
            assert card["copies"] <= (1 if card["rarity"] == "LEGENDARY" else 2)
            assert cards[card["name"]]["cardClass"] in ("NEUTRAL", "DRUID")
    removed, added = (league.worth[cards[swaps[0][side]]["dbfId"] - 100] for side in ("remove", "add"))
    assert added - removed > 2.5 * league.worth.std()


def test_fewer_anchors_than_entrants_change_little(train, league, evidence, model, monkeypatch):
    monkeypatch.setattr(process, "MAX_ANCHORS", 150)
    truth = league.rates(PLAYED)
    exact, rough = (rates_of(one, evidence.decks)[:, 1:] for one in (model, train(league, evidence)))
    assert not np.allclose(exact, rough, atol=1e-3)
    for rows in (PLAYED, UNPLAYED):
        assert rms((rough[..., 0] - truth)[rows]) < 1.25 * rms((exact[..., 0] - truth)[rows])
    assert np.mean((rough[..., 1] < truth) & (truth < rough[..., 2])) > 0.88


def test_decks_with_a_few_games_each_still_teach_the_cards(train):
    league = League.of(900, bots=1)
    evidence = league.evidence(league.play_at_random(900, 2500))
    truth, (rate, low, high) = (
        league.rates(np.arange(900))[:, 0],
        rates_of(train(league, evidence), evidence.decks)[:, 0].T,
    )
    assert rms(rate - truth) < 0.6 * truth.std()
    assert np.mean((low < truth) & (truth < high)) > 0.88


def test_table_of_rates_is_followed_as_far_as_its_games_warrant(train, league, evidence):
    truth, games = league.rates(PLAYED)[:, 0], np.full(120, 2000.0)
    rates = truth[PLAYED].copy()
    rates[:2], games[:2] = 1.0, 3
    table = Evidence(evidence.decks, [""], PLAYED, np.zeros(120, np.intp), rates * games, games)
    model = train(league, table)
    errors = rates_of(model, evidence.decks)[:, 0, 0] - truth
    assert rms(errors[2:120]) < 0.01
    assert abs(errors[:2]).max() < 0.12
    assert rms(errors[UNPLAYED]) < 0.5 * truth.std()
    assert model.rate(["x"], evidence.decks[:1], model.field())["bot"].to_pylist() == [None]


@pytest.mark.parametrize(("decks", "games"), [(3, 2), (3, 30), (6, 2000)])
def test_tiny_league_in_which_one_deck_always_wins_gets_sane_rates(train, decks, games):
    league = League.of(decks)
    league.strength[0] += 50
    first = np.arange(games) % decks
    evidence = league.evidence(league.play(first, (first + 1) % decks))
    rate, low, high = rates_of(train(league, evidence), evidence.decks)[:, 0].T
    assert rate.argmax() == 0
    assert ((low > 0) & (low < rate) & (rate < high) & (high < 1)).all()


def test_too_few_decks_are_refused(train):
    league = League.of(2)
    with pytest.raises(HearthcastError, match="only 2 decks have results"):
        train(league, league.evidence(league.play_at_random(2, 100)))
