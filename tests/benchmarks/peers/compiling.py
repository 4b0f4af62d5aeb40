"""Compiles a model's forests for each library, in the peers' own Python, unless that is done. Each takes a minute.

Usage: python -m peers.compiling FOLDER ROWS.npy, in tests/benchmarks
"""

import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from .forests import COMPILED, booster_of, columns_of, compiled_file


def for_onedal(booster, rows, draft):
    import daal4py.mb

    draft.write_bytes(pickle.dumps(daal4py.mb.convert_model(booster).daal_model_))


def for_lleaves(booster, rows, draft):
    import lleaves

    # lleaves needs the optional lines that a model folder leaves out.
    booster.save_model(text := draft.with_suffix(".txt"))
    lleaves.Model(str(text)).compile(str(draft.with_suffix(".o")), use_fp64=False, fcodemodel="small")
    subprocess.run(["gcc", "-shared", draft.with_suffix(".o"), "-o", draft, "-lm"], check=True)


def for_tl2cgen(booster, rows, draft):
    """Its branches are laid out for the very rows that it will be timed on."""
    import tl2cgen
    import treelite

    model, branches = treelite.frontend.from_lightgbm(booster), draft.with_suffix(".json")
    tl2cgen.annotate_branch(model, tl2cgen.DMatrix(np.ascontiguousarray(rows, np.float64)), branches, nthread=1)
    params = {"annotate_in": str(branches), "quantize": 1, "parallel_comp": 32}
    tl2cgen.export_lib(model, "gcc", draft, params, nthread=1, options=["-march=native"])


def main():
    folder, matrix = Path(sys.argv[1]), np.load(sys.argv[2])
    compilers = {"oneDAL": for_onedal, "lleaves": for_lleaves, "TL2cgen": for_tl2cgen}
    for name in COMPILED:
        for forest in sorted(folder.glob("*.txt")):
            if not (target := compiled_file(name, forest)).exists():
                print(f"Compiling {target}", file=sys.stderr)
                with TemporaryDirectory(dir=target.parent) as scratch:
                    draft = Path(scratch, target.name)
                    compilers[name](booster_of(forest), matrix[columns_of(forest)].T, draft)
                    draft.rename(target)


if __name__ == "__main__":
    main()
