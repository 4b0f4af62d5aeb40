"""Compiles a model's forests for each library, unless that is done. Each takes a minute."""

import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from .forests import COMPILED, booster_of, columns_of, compiled_file
from .libraries import LLEAVES, library

_LLEAVES = "import lleaves, sys; lleaves.Model(sys.argv[1]).compile(sys.argv[2], use_fp64=False, fcodemodel='small')"


def for_onedal(booster, rows, draft):
    draft.write_bytes(pickle.dumps(library("daal4py.mb").convert_model(booster).daal_model_))


def for_lleaves(booster, rows, draft):
    # lleaves needs the optional lines that a model folder leaves out.
    booster.save_model(text := draft.with_suffix(".txt"))
    subprocess.run([LLEAVES / "bin/python", "-c", _LLEAVES, text, draft.with_suffix(".o")], check=True)
    subprocess.run(["gcc", "-shared", draft.with_suffix(".o"), "-o", draft, "-lm"], check=True)


def for_tl2cgen(booster, rows, draft):
    """Its branches are laid out for the very rows that it will be timed on."""
    tl2cgen, treelite = library("tl2cgen"), library("treelite")
    model, branches = treelite.frontend.from_lightgbm(booster), draft.with_suffix(".json")
    tl2cgen.annotate_branch(model, tl2cgen.DMatrix(np.ascontiguousarray(rows, np.float64)), branches, nthread=1)
    params = {"annotate_in": str(branches), "quantize": 1, "parallel_comp": 32}
    tl2cgen.export_lib(model, "gcc", draft, params, nthread=1, options=["-march=native"])


def compile_for_peers(folder, matrix):
    compilers = {"oneDAL": for_onedal, "lleaves": for_lleaves, "TL2cgen": for_tl2cgen}
    for name in COMPILED:
        for forest in sorted(folder.glob("*.txt")):
            if not (target := compiled_file(name, forest)).exists():
                print(f"Compiling {target}", file=sys.stderr)
                with TemporaryDirectory(dir=target.parent) as scratch:
                    draft = Path(scratch, target.name)
                    compilers[name](booster_of(forest), matrix[columns_of(forest)].T, draft)
                    draft.rename(target)
