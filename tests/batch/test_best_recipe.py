import numpy as np
import pytest
import torch

from hearthcast.batch.states.calibration import Calibration, Opinions, calibrate
from hearthcast.batch.states.hindsight import DECAY, Hindsight
from hearthcast.batch.states.sides import Sides
from hearthcast.batch.states.torch_net import TorchInputs
from hearthcast.batch.states.training import Recipe
from hearthcast.batch.states.twin_net import SUMS, Layout, Shape, TwinNet
from hearthcast.schemas.ledger import PLAYERS
from hearthcast.stream.decks.files import deck_of
from hearthcast.stream.decks.lists import DeckLists
from hearthcast.stream.features.featurizer import Featurizer
from hearthcast.stream.features.reading import LAYOUT
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.quality import Tally
from tests.support import busy_state, decoded, hearthcast, lines, states, whole_games

GAMES = 600


def only_states(events):
    return [event for event in events if "turn" in event]


def without(events, *fields):
    return [{name: value for name, value in event.items() if name not in fields} for event in events]


def scores(blend, some):
    return blend.predict(blend.featurize(decoded(lines(some)).states)[0])


def quality(blend, some):
    return Tally().add(scores(blend, some), np.array([state["decision"] for state in some])).quality()


@pytest.fixture(scope="module")
def corpus_of(starter):
    return lambda events, **options: Recipe(**options).corpus_of([decoded(lines(events))], starter.featurize.cards)


@pytest.fixture(scope="module")
def train(corpus_of, tmp_path_factory):
    def trained(events, **options):
        folder = tmp_path_factory.mktemp("best") / "model"
        Recipe(folds=1, **options).train(corpus_of(events, **options), folder)
        return load_model(folder)

    return trained


@pytest.fixture(scope="module")
def games():
    """With the states of first seats only."""
    return [event for event in whole_games(GAMES) if event.get("first", True)]


@pytest.fixture(scope="module")
def others():
    return only_states(whole_games(400, start=GAMES))


@pytest.fixture(scope="module")
def model(games, tmp_path_factory):
    folder = tmp_path_factory.mktemp("default") / "model"
    hearthcast("train", "states", "-", "--out", folder, "--folds", 2, input=lines(without(games, "decision")))
    return load_model(folder)


def test_default_is_a_blend_of_a_forest_and_one_net_with_priors(model):
    manifest = model.manifest
    assert (manifest.training.recipe, manifest.format) == ("best", 2)
    assert [member.kind for member in manifest.members] == ["forest", "net"]
    assert sum(member.weight for member in manifest.members) == pytest.approx(1)
    assert sorted(manifest.bots) == ["face", "random", "trade"]
    assert manifest.evaluation["blend"].auc > manifest.evaluation["without names"].auc


def test_names_help_and_the_state_alone_scores_as_a_model_without_them_does(model, train, games, others):
    named, nameless = quality(model, others), quality(model, without(others, *PLAYERS))
    alone = train(games, context=False)
    assert alone.manifest.bots == []
    assert named.auc > nameless.auc + 0.03
    assert nameless.auc > quality(alone, others).auc - 0.02 > 0.78


def test_model_of_first_seats_scores_second_seats_too(model):
    seconds = without([state for state in states(None) if state.get("first") is False], *PLAYERS)
    found = quality(model, seconds)
    assert found.auc > 0.78
    assert found.calibration_error < 0.1


def test_unknown_names_count_as_none_and_a_decks_name_holds_only_in_its_run(model, others):
    some = others[:200]
    strangers = [{**state, **dict.fromkeys(PLAYERS, "stranger")} for state in some]
    np.testing.assert_array_equal(scores(model, strangers), scores(model, without(some, *PLAYERS)))
    elsewhere = scores(model, [{**state, "run": "other"} for state in some])
    np.testing.assert_array_equal(elsewhere, scores(model, without(some, "player_deck", "opponent_deck")))
    assert np.abs(elsewhere - scores(model, some)).mean() > 0.005


def test_games_own_result_never_reaches_its_features(corpus_of, games):
    some = games[:3500]
    game = some[200]["game_id"]
    turned = [
        {**event, "decision": 1 - event["decision"]} if event.get("game_id") == game else event
        for event in some
        if event.get("game_id") != game or "turn" in event
    ]
    before, after = corpus_of([one for one in some if one.get("game_id") != game or "turn" in one]), corpus_of(turned)
    own = before.labels != after.labels
    assert 0 < own.sum() < 100
    np.testing.assert_array_equal(before.matrix[:, own], after.matrix[:, own])
    assert (before.feature("pl.deck_strength") != after.feature("pl.deck_strength")).mean() > 0.5


def test_deck_codes_hold_in_any_run_and_bots_need_no_decks(corpus_of, games, starter):
    lists, some = DeckLists(starter.featurize.cards), only_states(games)[:3000]
    codes = {event["name"]: deck_of(event, lists).deck.code for event in games[:120]}
    coded = [state | {side: codes[state[side]] for side in ("player_deck", "opponent_deck")} for state in some]
    elsewhere = decoded(lines([state | {"run": "other"} for state in coded])).states
    as_stored = [{"type": "deck", "run": "fireplace", "name": code, "code": code} for code in codes.values()]
    assert corpus_of([*as_stored, *coded]).priors.entrants(LAYOUT.flatten(elsewhere), "player").deck_known.all()

    priors = corpus_of(without(some, "player_deck", "opponent_deck")).priors
    entrants = priors.entrants(LAYOUT.flatten(decoded(lines(some)).states), "player")
    strengths = dict(zip((state["player_bot"] for state in some), entrants.bot_strength, strict=True))
    assert strengths["random"] < min(strengths["face"], strengths["trade"]) - 1
    assert not entrants.deck_known.any()


def test_results_that_name_no_bots_do_not_hide_those_of_the_states(corpus_of, games):
    events = [without([one], "player_bot", "opponent_bot")[0] if "winner" in one else one for one in games[:3500]]
    assert set(corpus_of(events).priors.bots) >= {"face", "random", "trade"}


def test_farms_that_share_game_ids_keep_each_states_own_label(corpus_of, games, caplog):
    corpus = corpus_of(
        [state | {"game_id": state["game_id"] % 28} for state in only_states(games)[:2000]], context=False
    )
    hindsight = Hindsight(corpus)
    (rows,) = hindsight.parts(np.ones(2000, bool), np.random.default_rng(0))
    np.testing.assert_array_equal(hindsight.returns(rows, np.full(2000, 0.5, np.float32)), corpus.labels[rows])
    assert "own `run`" in caplog.text


def test_random_winners_give_no_skill_though_every_game_has_its_own_decks(train, games):
    wins = np.random.default_rng(0).integers(2, size=10**7, dtype=np.int8)
    some = [
        state | {"decision": int(wins[state["game_id"]]), "player_deck": f"p{state['game_id']}", "opponent_deck": "x"}
        for state in only_states(games)[:5000]
    ]
    manifest = train(some).manifest
    assert manifest.bots
    assert manifest.evaluation["blend"].log_loss > 0.66


def test_states_as_bare_as_the_challenges_train_and_the_same_seed_gives_the_same_files(train, games, others):
    bare = without(only_states(games)[:5000], "game_id", "active", *PLAYERS)
    first, again = train(bare), train(bare)
    assert first.manifest.checksums == again.manifest.checksums
    assert quality(first, others).auc > 0.78
    np.testing.assert_array_equal(scores(first, others), scores(first, without(others, "active")))


def test_a_dozen_games_train(train):
    assert train(whole_games(12)).manifest.training.games == 12


def test_card_that_training_never_saw_is_read_by_its_text(model):
    def holding(name):
        state = busy_state()
        state["player"]["hand"] = [{"id": 0, "name": name, "type": "SPELL", "crystals_cost": 4}]
        return state

    assert len(set(scores(model, list(map(holding, ["Firelands Portal", "Psychic Scream", "Not Yet Printed"]))))) == 3


def test_served_net_is_the_twin_and_both_sides_agree_but_for_the_hand(corpus_of, games):
    some = only_states(games)[:3000]
    corpus, rows = corpus_of(some), np.arange(len(some))
    names = corpus.featurizer.names
    layout = Layout(corpus, [name for name in names if not name.startswith("lead.")], torch.device("cpu"))
    twin = TwinNet(layout, Shape(8, 4, plain=True))
    torch.nn.init.normal_(twin.quirks, std=0.3)
    net, vectors = twin.served()
    featurizer = Featurizer([*names, *SUMS], corpus.featurizer.cards, corpus.featurizer.heroes, corpus.priors, vectors)
    matrix, _ = featurizer(decoded(lines(some)).states)
    inputs = TorchInputs(layout.features, featurizer.names, len(featurizer.heroes)).tensor(matrix)
    expected = twin.log_odds(layout.examples(matrix, rows)).numpy()
    assert expected.std() > 0.01
    np.testing.assert_allclose(net.raw_scores(inputs), expected, atol=1e-5)

    twin.first.weight.data[:, layout.hand] = twin.facing_hand.weight.data[:, layout.hand] = 0
    ours, sides = layout.examples(matrix, rows), Sides(names)
    other = np.where(np.isnan(turned := sides.from_the_other_side(matrix[: len(names)])), 0, turned)
    theirs = layout.examples(other, rows)._replace(held=ours.held[:, [1, 0, 2]])
    np.testing.assert_allclose(twin.log_odds(theirs), -twin.log_odds(ours), atol=1e-5)


def test_returns_weigh_the_later_turns_of_one_seats_game_whatever_the_order_of_the_states(corpus_of):
    (state,) = without(states(1), "first", *PLAYERS)
    course = [(1, "player", 0.1), (1, "opponent", 0.2), (3, "player", 0.3), (3, "player", 0.4)]
    some = [state | {"turn": turn, "active": active, "decision": 1} for turn, active, _ in course]
    some += [some[3] | {"first": False, "decision": 0}, *without([some[0] | {"decision": 0}] * 2, "game_id")]
    chances, order = np.array([*(chance for *_, chance in course), 0.5, 0.6, 0.7], np.float32), [5, 2, 4, 1, 3, 6, 0]
    hindsight = Hindsight(corpus_of([some[row] for row in order]))
    (rows,) = hindsight.parts(np.ones(7, bool), np.random.default_rng(0))
    found = dict(zip(np.take(order, rows), hindsight.returns(rows, chances[order][rows]), strict=True))
    second = DECAY**3 + (1 - DECAY**3) * 0.3
    assert [found[row] for row in range(7)] == pytest.approx(
        [DECAY * second + (1 - DECAY) * 0.2, second, 1, 1, 0, 0, 0]
    )


def test_calibration_tames_a_net_that_is_too_bold_early_and_distrusts_a_useless_forest():
    rng = np.random.default_rng(0)
    truth, turns = rng.normal(0, 1.5, 100_000), rng.integers(1, 15, 100_000).astype(float)
    labels = (rng.logistic(size=len(truth)) < truth).astype(float)
    opinions = Opinions(truth / (1 - 0.5 * np.exp(-turns / 6)), rng.normal(size=len(truth)), turns, turns < 0, labels)
    fitted = calibrate(opinions, games=5000)
    errors = [
        Tally().add(one.chances(opinions)["blend"][turns < 3], labels[turns < 3]).quality().calibration_error
        for one in (fitted, Calibration())
    ]
    assert fitted.forest_weight < 0.15
    assert fitted.when_early < -0.2
    assert errors[0] < 0.02 < errors[1]
