import json
import re
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest

from hearthcast.batch.evaluation.bootstrap import interval, resampled
from tests.support import hearthcast, lines, states


def made_up(games, copies, seed=0):
    rng = np.random.default_rng(seed)
    chances = rng.random(games)
    columns = {"chance": chances, "label": (rng.random(games) < chances) * 1.0, "game": np.arange(games)}
    return pa.table({name: np.repeat(values, copies) for name, values in columns.items()})


@pytest.mark.parametrize("games", [500, 20_000])
def test_interval_has_the_spread_of_new_games_however_many_states_each_has(games):
    losses = []
    for seed in range(300):
        some = made_up(games, 1, seed)
        chances, labels = some["chance"].to_numpy(), some["label"].to_numpy()
        losses.append(-np.log(np.where(labels, chances, 1 - chances)).mean())
    low, high = interval(resampled(made_up(games, 10))["log_loss"])
    assert high - low == pytest.approx(2 * 1.96 * np.std(losses), rel=0.2)


def test_report_has_the_figures_the_plots_and_names_as_text(tmp_path):
    some, hostile = states(3000), "<script>alert(1)</script>"
    for state in some[:400]:
        state["player"]["hero"]["hero_card_id"] = hostile
    (events := tmp_path / "<b>games.jsonl").write_bytes(lines(some))
    quality = json.loads(hearthcast("evaluate", events, "--json", "-o", tmp_path / "report.html").stdout)
    page = (tmp_path / "report.html").read_text()
    assert not re.search("<script|<b>|https?:", page)

    figures, turns, heroes = (
        [[cell.text for cell in row] for row in ElementTree.fromstring(text)]
        for text in re.findall("<table>.*?</table>", page)
    )
    auc, low, high = map(float, re.findall(r"[\d.]+", figures[1][3]))
    assert figures[1][:3] == ["All", "3,000", str(len({state["game_id"] for state in some}))]
    assert low < auc == round(quality["auc"], 3) < high
    assert {row[0]: row[1] for row in turns}["5"] == str(sum(state["turn"] == 5 for state in some))
    assert {hostile, "Mage (637)"} < set(heroes[0])

    roc, *others = (ElementTree.fromstring(text).find("polyline") for text in re.findall("<svg.*?</svg>", page))
    x, y = np.array([spot.split(",") for spot in roc.get("points").split()], float).T
    assert np.trapezoid((y - y[0]) / (y[-1] - y[0]), (x - x[0]) / (x[-1] - x[0])) == pytest.approx(auc, abs=0.002)
    assert len(others) == 2


def test_report_of_a_few_states_with_one_outcome_and_no_games_says_what_it_cannot_know(tmp_path):
    some = [
        {name: value for name, value in state.items() if name != "game_id"} | {"decision": 1} for state in states(8)
    ]
    hearthcast("evaluate", "-", "-o", tmp_path / "report.html", input=lines(some))
    assert "8 states have no game_id" in (tmp_path / "report.html").read_text()
    assert ".html" in hearthcast("evaluate", "-", "-o", tmp_path / "report.csv", input=b"", status=2).stderr
