"""The forest kernel against oneDAL, lleaves, TL2cgen and LightGBM: the paper-size forests, on one core, in turns."""

import os
import statistics
from functools import partial

import numpy as np

from hearthcast.stream.model.folder import load_model
from hearthcast.stream.model.kernel import raw_scores
from tests.benchmarks.paper_size import paper_size_blend
from tests.benchmarks.peers.compiling import compile_for_peers
from tests.benchmarks.peers.forests import LIBRARIES, columns_of, load_forest
from tests.benchmarks.peers.libraries import reach_peers
from tests.benchmarks.processes import CORES
from tests.benchmarks.timing import print_table, seconds_a_call, spread
from tests.benchmarks.workload import Workload, command_line

SIZES, ROWS = (1, 16, 256, 4096), 16_384
TOLERANCE = 1e-5


def compiled_blend(options):
    """The paper-size blend's folder, with its forests compiled for each peer; and the features of some of the rows."""
    reach_peers()
    folder = paper_size_blend(options.states)
    (table,) = Workload(options, ROWS).tables(ROWS)
    matrix, _ = load_model(folder).featurize(table.take(np.random.default_rng(0).permutation(ROWS)))
    compile_for_peers(folder, matrix)
    return folder, matrix


def peer_calls(name, folder, matrix):
    """For a size, calls that each score so many rows with both forests. The rows are ready made."""
    files = sorted(folder.glob("*.txt"))
    work = [(load_forest(name, file), np.ascontiguousarray(matrix[columns_of(file)].T)) for file in files]

    def run(start, size):
        return [predict(rows[start : start + size]) for predict, rows in work]

    return lambda size: [partial(run, start, size) for start in range(0, ROWS - size + 1, size)]


def our_calls(folder, matrix):
    forests = load_model(folder).ensemble.forests

    def run(part):
        return 1 / (1 + np.exp(-raw_scores(forests, part)))

    return lambda size: [
        partial(run, matrix[:, start : start + size].copy()) for start in range(0, ROWS - size + 1, size)
    ]


def gap(name, calls, size, expected):
    """From LightGBM, over the first rows, scored so many at a time."""
    found = np.concatenate([call() for call in calls[: max(256 // size, 1)]], 1)
    if not (largest := np.abs(found - expected[:, : found.shape[1]]).max()) <= TOLERANCE:
        raise AssertionError(f"at {size:,} rows, {name} differs from LightGBM by {largest:.2g}")
    return largest


def main():
    parser = command_line(__doc__, rounds=5)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help=f"rows in a call, up to {ROWS:,}")
    options = parser.parse_args()
    os.sched_setaffinity(0, CORES[:1])
    folder, matrix = compiled_blend(options)
    rivals = {"Hearthcast": our_calls(folder, matrix)} | {name: peer_calls(name, folder, matrix) for name in LIBRARIES}
    expected = np.array(rivals["LightGBM"](max(512, *options.sizes))[0]())
    times, gaps = {name: {size: [] for size in options.sizes} for name in rivals}, dict.fromkeys(rivals, 0)
    for size in options.sizes:
        calls = {name: calls_of(size) for name, calls_of in rivals.items()}
        for name in rivals:
            gaps[name] = max(gaps[name], gap(name, calls[name], size, expected))
        for _ in range(options.rounds):
            for name in rivals:
                times[name][size].append(seconds_a_call(calls[name]) / size * 1e6)

    table = [[name, *map(spread, by_size.values()), f"{gaps[name]:.0e}"] for name, by_size in times.items()]
    medians = np.array([[statistics.median(some) for some in by_size.values()] for by_size in times.values()])
    table.append(["Against the fastest rival", *(f"{one:.1f}x" for one in medians[1:].min(0) / medians[0]), ""])
    print_table(["µs a row", *(f"{size:,} a call" for size in options.sizes), "Largest gap to LightGBM"], table)


if __name__ == "__main__":
    main()
