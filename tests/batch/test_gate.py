from datetime import UTC, datetime

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss

from hearthcast.batch.nightly.contest import Contest
from hearthcast.batch.nightly.gate import Rival, compare, constant_rival
from hearthcast.batch.nightly.report import report_page
from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.registry import NightlyRun, Verdict
from hearthcast.stream.game_keys import HELD_OUT, game_keys, sampled


def share_passed(worse_by, games, role="incumbent"):
    """Games differ in how hard they are by far more than the models do."""
    random, passed = np.random.default_rng(0), 0
    for _ in range(400):
        rival = random.exponential(0.5, games)
        passed += compare(rival + random.normal(worse_by, 0.08, games), Rival(role, "", rival), 0.005).passed
    return passed / 400


@pytest.mark.parametrize(
    ("worse_by", "games", "least", "most"),
    [(0.005, 200, 0, 0.05), (0.003, 50_000, 0, 0), (0, 5000, 0.4, 0.6), (-0.005, 5000, 0.99, 1), (-0.02, 200, 0.95, 1)],
)
def test_worse_candidate_seldom_passes_and_better_one_nearly_always(worse_by, games, least, most):
    assert least <= share_passed(worse_by, games) <= most


def test_tie_passes_against_a_model_but_not_against_a_constant():
    outcomes = np.array([1.0] * 70 + [0.0] * 30)
    constant = constant_rival(outcomes)
    assert constant.losses.mean() == pytest.approx(log_loss(outcomes, [0.7] * 100))
    assert compare(constant.losses, constant._replace(role="incumbent"), 0).passed
    assert not compare(constant.losses, constant, 0.005).passed
    assert share_passed(0, 5000, "constant") < 0.05


def test_loss_that_is_no_number_is_an_error():
    with pytest.raises(HearthcastError, match="not a number"):
        compare(np.array([0.1, np.nan]), Rival("incumbent", "", np.ones(2)), 0.005)


def test_a_tenth_of_games_is_held_out_whatever_share_is_sampled():
    keys = game_keys(pa.table({"run": ["farm"] * 200_000, "game_id": np.arange(200_000).astype(str)}))
    held_out = duckdb.from_arrow(pa.table({"key": keys})).select(HELD_OUT).to_arrow_table()[0].to_numpy()
    for among in (sampled(keys, 1.0), sampled(keys, 0.05), keys < 0):
        assert held_out[among].mean() == pytest.approx(0.1, abs=0.01)


def test_names_in_a_report_stay_text():
    name, differences = "<script>alert(1)</script>", np.zeros(50)
    comparison = compare(differences, Rival("incumbent", name, differences), 0)
    verdict = Verdict(name, "promoted", name, name, [comparison], {name: 1})
    run = NightlyRun("run", datetime.now(UTC), 1, [verdict], name)
    page = report_page(run, [Contest(verdict, (differences,))], [run])
    assert "<script" not in page
    assert "nan" not in page
    assert (page.count("&lt;script&gt;"), page.count("<svg")) == (6, 3)
