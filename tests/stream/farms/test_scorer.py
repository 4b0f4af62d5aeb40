import pickle
import shutil

import numpy as np
import pyarrow as pa
import pytest

from hearthcast.stream import BadEventError, HearthcastError, Scorer
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.farms import scorer as scorer_module
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.registry.registry import Kind, Registry
from hearthcast.stream.scoring import score_batch
from tests.support import PAPER_MODEL, lines, sample, states, table_of


@pytest.fixture(scope="module")
def scorer():
    return Scorer()


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(scorer_module, "_STATES", 16)


def served(blend, some):
    return score_batch(blend, Batch.of_messages([lines(some)])).scores["win_probability"].to_numpy()


def without_ids(state):
    return {name: value for name, value in state.items() if name not in ("gamestate_id", "game_id", "run")}


@pytest.mark.parametrize(
    "form",
    [list, iter, table_of, lambda some: pa.concat_tables([table_of(some)[:5], table_of(some)[5:]])],
    ids=["list", "iterator", "table", "chunks"],
)
def test_states_with_no_ids_get_the_services_scores_in_order(scorer, starter, form):
    bare = [without_ids(state) for state in states(40)]
    np.testing.assert_allclose(scorer.score_many(form(bare)), served(starter, states(40)), atol=1e-6)
    assert "gamestate_id" not in bare[0]


def test_one_state_gives_a_float_and_none_give_an_empty_array(scorer, starter):
    (state,) = states(1, 9)
    chance = scorer.score(state | {"turn": np.int64(state["turn"]), "move": object()})
    assert (type(chance), chance) == (float, pytest.approx(served(starter, [state])[0], abs=1e-6))
    assert scorer.score_many([]).shape == scorer.score_many(table_of([state])[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("form", "bad", "cause"),
    [
        (list, states(1)[0] | {"turn": None}, "turn is missing"),
        (table_of, states(1)[0] | {"turn": None}, "turn is missing"),
        (list, states(1)[0] | {"turn": object()}, "JSON cannot hold a value of type object"),
        (list, states(2), "it must be a dict, not list"),
        (list, sample("result", 1)[0], "it is a result or a deck"),
    ],
    ids=["dict", "row", "object", "list", "result"],
)
def test_bad_state_is_named_by_its_index_and_cause(scorer, form, bad, cause):
    with pytest.raises(BadEventError, match=f"bad state at index 21: {cause}") as raised:
        scorer.score_many(form([*states(21), bad, *states(3)]))
    assert pickle.loads(pickle.dumps(raised.value)).index == 21
    with pytest.raises(BadEventError, match=f"bad state: {cause}"):
        scorer.score(bad)


def test_state_gets_the_very_same_score_alone_and_among_others(scorer):
    some = states(70)
    assert scorer.score_many(some).tolist() == list(map(scorer.score, some))


def test_unknown_hero_is_scored_with_one_warning(scorer, caplog):
    (state,) = states(1)
    scorer.score(state)
    assert not caplog.records
    state["player"]["hero"]["hero_card_id"] = "a skin"
    assert 0 < scorer.score(state) == scorer.score(state) < 1
    assert caplog.text.count("has not seen some of these heroes") == 1


def test_registry_gives_its_promoted_model_and_a_missing_folder_is_named(tmp_path):
    blend, registry = load_model(PAPER_MODEL), Registry(tmp_path, create=True)
    shutil.copytree(PAPER_MODEL, tmp_path / "states" / blend.version)
    registry.promote(Kind("states", lambda _: blend), blend.version)
    scorer = Scorer(tmp_path)
    assert scorer.version == blend.version
    np.testing.assert_allclose(scorer.score_many(states(5)), served(blend, states(5)), atol=1e-6)
    with pytest.raises(HearthcastError, match="absent"):
        Scorer(tmp_path / "absent")
