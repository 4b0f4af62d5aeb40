"""Runs in the peers' environment: loads the forests into each rival, and times them when asked.

A rival is handed its rows in the type and layout that it likes best, ready made, and one thread.
"""

import json
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

import daal4py
import daal4py.mb
import lightgbm
import lleaves
import numpy as np

from tests.benchmarks.timing import seconds_a_call


def rivals(forest):
    """For each name: a function from rows to probabilities, and the type that it takes."""
    booster = lightgbm.Booster(model_file=forest)
    # lleaves needs the optional lines that a model folder leaves out.
    booster.save_model(full := forest.parent.parent / forest.name)
    converted = daal4py.mb.convert_model(booster)
    found = {
        "LightGBM": (partial(booster.predict, num_threads=1), np.float32),
        "oneDAL": (lambda rows: converted.predict_proba(rows)[:, 1], np.float32),
    }
    for dtype in (np.float32, np.float64):
        model, name = lleaves.Model(model_file=str(full)), np.dtype(dtype).name
        cache = forest.parent.parent / f"{forest.stem}-lleaves-{version('lleaves')}-{name}.o"
        model.compile(cache=str(cache), use_fp64=dtype is np.float64)
        found[f"lleaves, {name}"] = partial(model.predict, n_jobs=1), dtype
    return booster.feature_name(), found


def main():
    daal4py.daalinit(1)
    folder, matrix = Path(sys.argv[1]), np.load(sys.argv[2])
    features = json.loads((folder / "manifest.json").read_text())["features"]
    work = {}
    for forest in sorted(folder.glob("*.txt")):
        names, found = rivals(forest)
        for name, (predict, dtype) in found.items():
            rows = np.ascontiguousarray(matrix[[features.index(one) for one in names]].T, dtype)
            work.setdefault(name, []).append((predict, rows))

    def run(name, start, size):
        return [predict(rows[start : start + size]) for predict, rows in work[name]]

    scores = {name: np.array(run(name, 0, 4096), float).tolist() for name in work}
    versions = {name: version(name) for name in ("lightgbm", "lleaves", "scikit-learn-intelex")}
    print(json.dumps({"scores": scores, "versions": versions}), flush=True)
    for size in map(int, sys.stdin):
        starts = range(0, matrix.shape[1], size)
        times = {name: seconds_a_call([partial(run, name, start, size) for start in starts]) for name in work}
        print(json.dumps(times), flush=True)


if __name__ == "__main__":
    main()
