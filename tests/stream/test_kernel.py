import os
import subprocess
import sys

import lightgbm as lgb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.model.forests import compile_forests
from hearthcast.stream.model.kernel import raw_scores
from hearthcast.stream.model.lightgbm_text import read_trees
from tests.support import ROOT

SPECIAL = [
    np.nan,
    0.0,
    -0.0,
    np.inf,
    -np.inf,
    1e-35,
    -1e-35,
    1e-36,
    -1e-36,
    -0.5,
    -1,
    0.99,
    39.5,
    40,
    64,
    3e38,
]


def training_data(rng, missing=True):
    """Two categorical columns, whole numbers, signed fractions with zeros, and huge values."""
    rows = 1500
    data = np.column_stack(
        [
            rng.integers(0, 9, rows),
            rng.integers(0, 40, rows),
            rng.poisson(3, rows),
            rng.normal(size=rows) * (rng.random(rows) < 0.7),
            rng.normal(size=rows) / 3,
            rng.normal(size=rows) * 1e12,
        ]
    )
    signal = data[:, 0] % 3 + data[:, 1] % 2 + data[:, 2] / 2 + np.sin(3 * data[:, 3]) + (data[:, 3] == 0)
    labels = signal + data[:, 4] + rng.normal(size=rows) > 3.3
    if missing:
        data[rng.random(data.shape) < 0.05 + 0.1 * labels[:, None] * [0, 1, 0, 1, 0, 0]] = np.nan
    return data, labels


def train(data, labels, rounds=20, **parameters):
    defaults = {"objective": "binary", "verbosity": -1, "num_threads": 1, "min_data_in_leaf": 3}
    dataset = lgb.Dataset(data, labels, categorical_feature=[0, 1])
    return lgb.train({**defaults, "min_data_per_group": 5, "cat_smooth": 1, **parameters}, dataset, rounds)


def probes(booster, data, rng, count):
    """Rows whose values lie on thresholds, on their float32 neighbours, and on what is special."""
    trees = read_trees(booster.model_to_string(), "forest")
    rows = data[rng.integers(len(data), size=count)].astype(np.float32)
    for feature in range(data.shape[1]):
        with np.errstate(over="ignore"):
            at = trees.thresholds[trees.features == feature].astype(np.float32)
        beside = [np.nextafter(at, np.float32(side)) for side in (-np.inf, np.inf)]
        for values, share in ((np.concatenate([at, *beside]), 0.5), (np.float32(SPECIAL), 0.15)):
            chosen = rng.random(count) < share * bool(len(values))
            rows[chosen, feature] = rng.choice(values, chosen.sum())
    return rows


def gap(booster, rows):
    forests = compile_forests({"forest": booster.model_to_string()}, booster.feature_name())
    return np.abs(raw_scores(forests, rows.T)[0] - booster.predict(rows, raw_score=True)).max()


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**16),
    depth=st.sampled_from([1, 2, 4, 5, 8, -1]),
    leaves=st.sampled_from([2, 12, 16, 100]),
    missing=st.sampled_from([{}, {"zero_as_missing": True}, {"use_missing": False}]),
    trained_with_nan=st.booleans(),
    rate=st.sampled_from([0.03, 1.0]),
    count=st.sampled_from([3, 31, 32, 33, 255, 256, 257, 700]),
)
def test_kernel_agrees_with_lightgbm(seed, depth, leaves, missing, trained_with_nan, rate, count):
    rng = np.random.default_rng(seed)
    data, labels = training_data(rng, trained_with_nan)
    booster = train(data, labels, max_depth=depth, num_leaves=leaves, learning_rate=rate, lambda_l2=0.1, **missing)
    rows = probes(booster, data, rng, count)
    assert gap(booster, rows) <= 1e-5
    assert gap(booster, rows[:2]) <= 1e-5


def test_many_trees_with_large_leaves_still_agree():
    rng = np.random.default_rng(1)
    data, labels = training_data(rng)
    booster = train(data, labels * 3000.0, 700, objective="regression", max_depth=4)
    assert gap(booster, probes(booster, data, rng, 600)) <= 1e-5


def test_forests_on_different_features_share_one_matrix():
    rng = np.random.default_rng(2)
    data, labels = training_data(rng)
    names, rows = list("abcdef"), data.astype(np.float32)
    columns = {"one": [4, 2], "two": [5, 3, 2]}
    boosters = {
        name: lgb.train({"verbosity": -1}, lgb.Dataset(data[:, some], labels, feature_name=[names[i] for i in some]))
        for name, some in columns.items()
    }
    forests = compile_forests({name: booster.model_to_string() for name, booster in boosters.items()}, names)
    expected = [boosters[name].predict(rows[:, some]) for name, some in columns.items()]
    np.testing.assert_allclose(raw_scores(forests, rows.T), expected, atol=1e-5, rtol=0)
    assert raw_scores(forests, rows[:0].T).shape == (2, 0)
    with pytest.raises(ValueError, match="expected 6 rows"):
        raw_scores(forests, rows.T[:5])


def test_forest_with_no_split_gives_its_constant():
    data, labels = training_data(np.random.default_rng(3))
    booster = train(data, labels, min_data_in_leaf=10_000)
    assert gap(booster, data[:40].astype(np.float32)) <= 1e-9


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"linear_tree": True}, "linear trees"),
        ({"objective": "multiclass", "num_class": 3}, "several outputs"),
        ({"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}, "averages"),
    ],
)
def test_model_that_cannot_be_run_exactly_is_refused(parameters, cause):
    booster = train(*training_data(np.random.default_rng(4)), 3, **parameters)
    with pytest.raises(HearthcastError, match=cause):
        compile_forests({"forest": booster.model_to_string()}, booster.feature_name())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\nend of trees", "", "cut short"),
        ("\nleft_child=", "\nleft_child=9", "outside its tree"),
        ("\nsplit_feature=", "\nsplit_feature=9", "unknown feature"),
        ("\nleaf_value=", "\nleaf_value=1 ", "leaf value"),
    ],
)
def test_damaged_text_is_refused(old, new, cause):
    booster = train(*training_data(np.random.default_rng(5)), 3)
    with pytest.raises(HearthcastError, match=cause):
        compile_forests({"forest": booster.model_to_string().replace(old, new, 1)}, booster.feature_name())


def test_kernel_agrees_without_avx2_and_is_compiled_only_once(tmp_path):
    script = """
import numpy as np
from hearthcast.stream.model.kernel import _by_blocks
from tests.stream.test_kernel import gap, probes, train, training_data
rng = np.random.default_rng(6)
data, labels = training_data(rng)
booster = train(data, labels, max_depth=6)
print(gap(booster, probes(booster, data, rng, 300)) <= 1e-5, len(_by_blocks.stats.cache_hits))
"""
    plain = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [subprocess.check_output([sys.executable, "-c", script], env=plain, cwd=ROOT) for _ in range(2)]
    assert [run.split() for run in runs] == [[b"True", b"0"], [b"True", b"1"]]
