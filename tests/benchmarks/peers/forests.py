"""A forest in each rival library, by its quickest way in: from float32 rows to probabilities, on one thread."""

import ctypes
import json
import pickle
from functools import cache, partial

import numpy as np

from .libraries import library, version_of

COMPILED = {"oneDAL": ("daal", "pickle"), "lleaves": ("lleaves", "so"), "TL2cgen": ("tl2cgen", "so")}
"""The package of each, and the kind of file that it makes."""
LIBRARIES = (*COMPILED, "LightGBM")

_TL2CGEN_FEW_ROWS = 16


def compiled_file(name, forest):
    package, suffix = COMPILED[name]
    return forest.parent.parent / f"{forest.stem}-{package}-{version_of(package)}.{suffix}"


def columns_of(forest):
    """Which of the model's features it takes."""
    features = json.loads(forest.with_name("manifest.json").read_text())["features"]
    with forest.open() as lines:
        names = next(line for line in lines if line.startswith("feature_names=")).partition("=")[2].split()
    return np.array([features.index(name) for name in names])


def booster_of(forest):
    return library("lightgbm").Booster(model_file=forest)


@cache
def load_forest(name, forest):
    if name == "LightGBM":
        return partial(booster_of(forest).predict, num_threads=1)
    return {"oneDAL": _onedal, "lleaves": _lleaves, "TL2cgen": _tl2cgen}[name](compiled_file(name, forest))


def _onedal(file):
    daal4py = library("daal4py")
    daal4py.daalinit(1)
    model = pickle.loads(file.read_bytes())

    def predict(rows):
        # An algorithm keeps the shape of its first result, so it cannot be used again.
        algorithm = daal4py.gbt_classification_prediction(
            2, fptype="float", resultsToEvaluate="computeClassProbabilities"
        )
        return algorithm.compute(rows, model).probabilities[:, 1]

    return predict


def _lleaves(file):
    """Linked as a C library, which spares its Python's checks, and the parsing of the model at each start."""
    root = ctypes.CDLL(file).forest_root
    root.argtypes, root.restype = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_int), None

    def predict(rows):
        found = np.zeros(len(rows), np.float32)
        root(rows.ctypes.data, found.ctypes.data, 0, len(rows))
        return found

    return predict


def _tl2cgen(file):
    """For a few rows, its predictor costs more than the trees, so the compiled function is called for each."""
    tl2cgen, of_a_row = library("tl2cgen"), ctypes.CDLL(file).predict
    predictor = tl2cgen.Predictor(file, nthread=1)
    of_a_row.argtypes, of_a_row.restype = (ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p), None

    def predict(rows):
        rows = rows.astype(np.float64)
        if len(rows) >= _TL2CGEN_FEW_ROWS:
            return predictor.predict(tl2cgen.DMatrix(rows)).ravel()
        # Its mark for a missing value.
        rows.view(np.int64)[rows != rows] = -1
        found = np.zeros(len(rows))
        source, target = rows.ctypes.data, found.ctypes.data
        for row in range(len(rows)):
            of_a_row(source + row * rows.strides[0], 0, target + row * 8)
        return found

    return predict
