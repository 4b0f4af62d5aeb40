import json

import lightgbm as lgb
import numpy as np
import pytest
import safetensors.numpy
from sklearn.metrics import roc_auc_score

from hearthcast.batch.labels import Outcomes
from hearthcast.schemas.errors import HearthcastError
from tests.support import SAMPLE, decoded, hearthcast, lines, read_csv, sample, states

COUNT = 6000


def unlabelled(some):
    return [{name: value for name, value in state.items() if name != "decision"} for state in some]


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


@pytest.fixture(scope="module")
def cards(starter, tmp_path_factory):
    """A HearthstoneJSON file of the older cards."""
    path = tmp_path_factory.mktemp("cards") / "cards.json"
    old = [card for card in starter.featurize.cards.table.to_pylist() if card["dbf_id"] < 2000]
    path.write_text(json.dumps([{**card, "dbfId": card["dbf_id"], "cardClass": card["card_class"]} for card in old]))
    return path


def train(folder, events, *options, status=0):
    command = [
        "train",
        "states",
        "-",
        "--recipe",
        "paper",
        "--out",
        folder,
        "--folds",
        2,
        "--seeds",
        1,
        *options,
    ]
    return hearthcast(*command, input=lines(events), status=status)


@pytest.fixture(scope="module")
def trained(cards, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "model"
    return folder, train(folder, states(COUNT), "--cards", cards)


def test_paper_recipe_has_the_papers_models_and_weights(trained):
    folder, _ = trained
    members = {member["file"]: member for member in manifest_of(folder)["members"]}
    weights = {name.partition("-")[0]: member["weight"] for name, member in members.items()}
    assert (len(members), weights) == (8, {"main": 0.15, "early": 0.15, "second": 0.15, "net": 0.2})
    assert (members["early-f1-s0.txt"]["max_turn"], members["main-f1-s0.txt"]["min_turn"]) == (2, 3)
    table_one = {"learning_rate": 0.03, "num_leaves": 12, "max_depth": 4, "feature_fraction": 0.8}
    for name, features in (("main", 140), ("second", 58)):
        booster = lgb.Booster(model_file=folder / f"{name}-f0-s0.txt")
        assert len(set(booster.feature_name())) == features
        assert booster.params.items() >= {**table_one, "bagging_fraction": 0.75, "bagging_freq": 1}.items()
        assert booster.num_trees() < 3000
    net = safetensors.numpy.load_file(folder / "net-f0-s0.safetensors")
    assert [net[f"layers.{layer}.weight"].shape for layer in range(3)] == [
        (192, 138 + 18),
        (192, 192),
        (2, 192),
    ]


def test_training_reports_progress_and_out_of_fold_quality(trained):
    folder, done = trained
    quality = manifest_of(folder)["evaluation"]["blend"]
    assert "Round 2 of 2" in done.stderr
    assert f"{quality['auc']:.4f}" in done.stdout
    assert 0.1 * COUNT < quality["states"] < 0.35 * COUNT


def test_evaluation_on_other_games_matches_the_scores_and_beats_chance(trained):
    folder, _ = trained
    others = states(4000, start=COUNT + 100)
    events = lines([*unlabelled(others), *sample("result")])
    report = json.loads(hearthcast("evaluate", "-", "--model", folder, "--json", input=events).stdout)
    scores = read_csv(hearthcast("score", "-", "--model", folder, input=events).stdout)
    auc = roc_auc_score([one["decision"] for one in others], [float(row["win_probability"]) for row in scores])
    assert (report["states"], report["auc"]) == (4000, pytest.approx(auc, abs=1e-5))
    assert auc > 0.75


def test_same_seed_gives_the_same_model_from_results_and_through_filters(trained, cards, tmp_path):
    noise = [{**state, "run": "bad"} for state in states(50)] + [{**state, "turn": 99} for state in states(50)]
    events = [*unlabelled(states(COUNT)), *noise, *sample("result")]
    train(tmp_path / "again", events, "--cards", cards, "--run", "fireplace", "--max-turn", 98)
    assert manifest_of(tmp_path / "again")["checksums"] == manifest_of(trained[0])["checksums"]


def test_shuffled_winners_give_no_out_of_fold_skill(tmp_path):
    """Also the one test that reads the default card file, and that trains on draws."""
    rng = np.random.default_rng(0)
    results = [{**one, "winner": rng.choice(["player", "opponent", "draw"])} for one in sample("result")]
    train(tmp_path / "model", [*unlabelled(states(COUNT)), *results])
    assert manifest_of(tmp_path / "model")["evaluation"]["blend"]["auc"] < 0.62


@pytest.mark.parametrize(
    ("events", "options", "cause"),
    [
        (unlabelled(states(20)), [], "no state has a label"),
        (states(20), ["--run", "other"], "chosen turns and runs"),
        ([*states(20), {}], [], "--skip-rejects"),
        ([{**state, "decision": 1} for state in states(20)], [], "same label"),
    ],
    ids=range(4),
)
def test_unusable_corpus_is_refused_with_its_cause(events, options, cause, cards, tmp_path):
    assert cause in train(tmp_path / "model", events, "--cards", cards, *options, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_model_is_never_overwritten(trained):
    assert "never overwritten" in train(trained[0], states(20), status=2).stderr


def test_result_labels_the_states_of_both_seats_and_only_of_its_run():
    (state,) = unlabelled(states(1))
    seats = [{**state, "first": True}, {**state, "first": False}, {**state, "run": "other"}]
    result = {"type": "result", "run": state["run"], "game_id": state["game_id"], "winner": "player"}
    events, outcomes = decoded(lines([*seats, result, result])), Outcomes()
    outcomes.add(events.results)
    np.testing.assert_array_equal(outcomes.labels(events.states), [1, 0, np.nan])
    with pytest.raises(HearthcastError, match="disagree"):
        outcomes.add(decoded(lines([{**result, "first": False}])).results)


def test_starter_model_does_as_its_card_says_on_games_it_never_saw():
    assert json.loads(hearthcast("evaluate", SAMPLE, "--json").stdout)["auc"] > 0.83
