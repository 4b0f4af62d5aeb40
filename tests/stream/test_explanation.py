import copy
import json
import re

import pyarrow.parquet as pq
import pytest

from hearthcast.stream import explanation
from hearthcast.stream.explanation import explain_scores, explain_swings
from hearthcast.stream.model.folder import load_model
from tests.support import PAPER_MODEL, busy_state, decoded, hearthcast, lines, read_csv, states


def table(some):
    return decoded(lines(some)).states


def points(text):
    return [int(number) for number in re.findall(r"\(([+-]\d+)\)", text)]


def chances(blend, some):
    return blend.predict(blend.featurize(table(some))[0])


@pytest.fixture(params=["starter", "paper"])
def blend(request, starter):
    return starter if request.param == "starter" else load_model(PAPER_MODEL)


def test_all_reasons_sum_to_the_score_and_to_the_swing(blend, monkeypatch):
    monkeypatch.setattr(explanation, "MAX_REASONS", 99)
    some = states(700)
    found = 100 * chances(blend, some)
    scores = explain_scores(blend, table(some)).to_pylist()
    swings = explain_swings(blend, table(some[:-1]), table(some[1:])).to_pylist()
    assert [sum(points(text)) for text in scores] == pytest.approx(found - 50, abs=3)
    assert [sum(points(text)) for text in swings] == pytest.approx(found[1:] - found[:-1], abs=3)
    assert all(points(text) == sorted(points(text), key=abs, reverse=True) for text in scores)


def test_only_what_changed_is_blamed_with_its_figures_for_either_side(blend):
    before = busy_state()
    before["player"]["hero"].update(hp=25, armor=2)
    before["opponent"]["hero"].update(hp=24, armor=0)
    after = copy.deepcopy(before)
    after["player"]["hero"].update(hp=3, armor=0)
    then, now = 100 * chances(blend, [before, after])
    lost = round(then - now)
    assert lost > 10
    told = [explain_swings(blend, table([before]), table([after]), turned)[0].as_py() for turned in (False, True)]
    assert told == [
        f"health: 27 against 24, then 3 against 24 (-{lost})",
        f"health: 24 against 27, then 24 against 3 (+{lost})",
    ]
    assert explain_scores(blend, table([after]))[0].as_py().startswith("health: 3 against 24 (-")


def test_board_is_told_by_its_minions_and_their_stats(starter):
    state = busy_state()
    giant = state["player"]["played_cards"][0] | {"attack": 8, "hp_current": 7, "hp_max": 8}
    state["player"]["played_cards"], state["opponent"]["played_cards"] = [giant] * 2, []
    state["player"]["stats"]["played_minions_count"], state["opponent"]["stats"]["played_minions_count"] = 2, 0
    assert explain_scores(starter, table([state]))[0].as_py().startswith("minions: 2 with 16/14 against none (+")


def test_absurd_health_is_explained_too(starter):
    state = busy_state()
    state["player"]["hero"].update(hp=2**31 - 1, armor=2**31 - 1)
    assert "health: 429496729" in explain_scores(starter, table([state]))[0].as_py()


def test_score_explains_in_each_format_and_keeps_its_scores(starter, tmp_path):
    some = states(40)
    expected = explain_scores(starter, table(some)).to_pylist()
    rows = read_csv(hearthcast("score", "-", "--explain", input=lines(some)).stdout)
    assert [row["reasons"] for row in rows] == expected
    assert [float(row["win_probability"]) for row in rows] == pytest.approx(chances(starter, some), abs=1e-6)
    for name in ("why.jsonl", "why.parquet"):
        hearthcast("score", "-", "--explain", "-o", tmp_path / name, input=lines(some))
    assert [json.loads(line)["reasons"] for line in (tmp_path / "why.jsonl").read_text().splitlines()] == expected
    assert pq.read_table(tmp_path / "why.parquet")["reasons"].to_pylist() == expected
    assert "only numbers" in hearthcast("score", "-", "--explain", "-o", tmp_path / "a.txt", input=b"", status=2).stderr
