"""The forest kernel against oneDAL, lleaves and LightGBM: the paper-size forests, on one core, in turns."""

import argparse
import json
import os
import statistics
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from hearthcast.stream.file_scoring import FileRun
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.model.kernel import raw_scores
from tests.benchmarks.paper_size import paper_size_blend
from tests.benchmarks.timing import print_table, seconds_a_call, spread

SIZES, ROUNDS, ROWS = (1, 16, 256, 4096), 7, 16_384


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("states", type=Path, help="labelled states to train on")
    parser.add_argument("--rows", type=Path, help="states to score; by default, the same")
    parser.add_argument("--peers", required=True, help="the Python of an environment with peers.txt")
    options = parser.parse_args()

    folder = paper_size_blend(options.states)
    blend = load_model(folder)
    states = pa.concat_tables(events.states for events in FileRun([options.rows or options.states]).decoded())
    matrix, _ = blend.featurize(states.take(np.random.default_rng(0).choice(len(states), ROWS)))
    np.save(rows := folder.parent / "rows.npy", matrix)

    def ours(part):
        return 1 / (1 + np.exp(-raw_scores(blend.ensemble.forests, part)))

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    command = [options.peers, "-m", "tests.benchmarks.forest_peers", folder, rows]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as peers:
        report = json.loads(peers.stdout.readline())
        times = {name: {size: [] for size in SIZES} for name in ("Hearthcast", *report["scores"])}
        for size in SIZES:
            calls = [partial(ours, matrix[:, start : start + size].copy()) for start in range(0, ROWS, size)]
            for _ in range(ROUNDS):
                print(size, file=peers.stdin)
                turn = json.loads(peers.stdout.readline()) | {"Hearthcast": seconds_a_call(calls)}
                for name, seconds in turn.items():
                    times[name][size].append(seconds / size * 1e6)

    scores = report["scores"] | {"Hearthcast": ours(matrix[:, :4096])}
    table = [
        [
            name,
            *map(spread, by_size.values()),
            f"{np.abs(np.subtract(scores[name], scores['LightGBM'])).max():.0e}",
        ]
        for name, by_size in times.items()
    ]
    medians = np.array([[statistics.median(some) for some in by_size.values()] for by_size in times.values()])
    table.append(["Against the fastest rival", *(f"{one:.1f}x" for one in medians[1:].min(0) / medians[0]), ""])
    print(report["versions"])
    print_table(["µs a row", *(f"{size:,} rows" for size in SIZES), "Largest gap to LightGBM"], table)


if __name__ == "__main__":
    main()
