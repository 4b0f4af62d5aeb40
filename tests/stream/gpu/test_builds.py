import json
import os
import re
import subprocess
import sys

import lightgbm as lgb
import numpy as np
import pytest

from hearthcast.stream.model.device import CPU
from tests.benchmarks.gpu import card_limit
from tests.benchmarks.resized import Resized
from tests.support import ROOT

KERNELS = {"_unpack", "fill_tests", "fill_picks", "sum_groups", "sum_forests", "_dense"}


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_kernels_compile_for_a100_and_h100_to_code_that_is_exact_and_repeatable():
    builds = json.loads(python("-m", "tests.stream.gpu.compile_only", "80", "90", TRITON_INTERPRET="0"))
    for capability in ("80", "90"):
        assert {kernel["name"] for kernel in builds[capability]} == KERNELS
        for kernel in builds[capability]:
            assert kernel["bytes"]
            assert f".target sm_{capability}" in kernel["ptx"]
            # Atomics sum in an order that varies, and tensor cores would round to TF32.
            assert not re.search(r"\b(atom|red|mma|wgmma)\.", kernel["ptx"]), kernel["name"]
            if kernel["name"] == "fill_picks":
                # A round must see what the round before it stored.
                assert re.search(r"\bbar(rier)?\.", kernel["ptx"])
                assert "ld.global.nc" not in kernel["ptx"]


def test_benchmark_runs_without_lightgbm_duckdb_or_kafka():
    script = """
import sys
sys.modules.update(lightgbm=None, duckdb=None, kafka=None)
from tests.benchmarks.gpu import main
main()
"""
    report = python("-c", script, "--tiny", TRITON_INTERPRET="1")
    for row in ("Paper-size blend: ", "Full ensemble: ", "Plain torch, at its best", "JSON, ", "Arrow, "):
        assert f"| {row}" in report


def test_resized_forest_is_one_that_lightgbm_reads_and_the_limit_counts_its_work():
    model = Resized({"main": 1600}, categories=False)
    blend, booster = model.on(CPU), lgb.Booster(model_str=model.files[model.manifest.members[0].file].decode())
    rows = blend.reference[[model.manifest.features.index(name) for name in booster.feature_name()], :50].T
    assert booster.num_trees() == 1600
    np.testing.assert_allclose(
        blend.raw_scores(blend.reference)[0, :50], booster.predict(rows, raw_score=True), atol=1e-5
    )
    clocks = 1600 / 32 + (156 * 192 + 192 * 192 + 192 * 2) / 128
    assert card_limit(blend.ensemble, 132, 2e9, 128) == pytest.approx(132 * 2e9 / clocks, rel=0.01)
