"""`score` on large files against the peers' stack as a script, start-up included; and on one core, and at a tenth."""

import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.csv

from tests.benchmarks.processes import cost_of_command
from tests.benchmarks.rivals import DEFAULT, OURS, PEER, Rates, rivals
from tests.benchmarks.timing import print_table, spread
from tests.benchmarks.workload import Workload, command_line
from tests.support import COMMAND

FORMATS = {".jsonl": "JSON Lines", ".parquet": "Parquet"}
COPIES = 3


def scored(rival, workload, file, states, cores=2):
    output = file.with_name("scores.csv")
    if rival.forests:
        # Its batches are all large, so it loads only the library for those.
        command = rival._replace(forests=rival.forests[-1:]).peer_command("script")
    else:
        command = [COMMAND, "score", "--model", rival.model, "--device", "cpu"]
    cost = cost_of_command(*command, file, "--output", output, cores=cores)
    workload.check(rival, range(states), pyarrow.csv.read_csv(output))
    output.unlink()
    return cost


def on_one_and_two_cores(rival, file, rounds):
    """With the file named several times, where the start, which has one core's work, counts for less."""
    command = [COMMAND, "score", "--model", rival.model, "--device", "cpu", *[file] * COPIES]
    return list(
        zip(*([cost_of_command(*command, cores=cores) for cores in (1, 2)] for _ in range(rounds)), strict=True)
    )


def cores_row(name, one, two):
    return [name, *(spread([cost.wall for cost in costs]) for costs in (one, two)), ratio(one, two, "wall")]


def ratio(costs, others, measure):
    one, other = (statistics.median(getattr(cost, measure) for cost in some) for some in (costs, others))
    return f"{one / other:.2f}x"


def main():
    parser = command_line(__doc__, rounds=3)
    parser.add_argument(
        "--size", type=int, default=1_000_000, help="states in a file; as JSON, each takes 2 kB of disk"
    )
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS), help="of files")
    options = parser.parse_args()
    everyone, workload = rivals(options, OURS, DEFAULT, PEER), Workload(options, options.size)
    ours, size, rates, cores, growth = everyone[0], options.size, Rates(), [], []
    for suffix in options.formats:
        with TemporaryDirectory() as scratch:
            large, small = (workload.write(Path(scratch, f"{count}{suffix}"), count) for count in (size, size // 10))
            scored(ours, workload, small, size // 10)
            two, one, tenth = [], [], []
            for _ in range(options.rounds):
                for rival in everyone:
                    cost = scored(rival, workload, large, size)
                    rates.add(FORMATS[suffix], rival.name, size, cost)
                    if rival is ours:
                        two.append(cost)
                one.append(scored(ours, workload, large, size, cores=1))
                tenth.append(scored(ours, workload, small, size // 10))
            longer = on_one_and_two_cores(ours, large, options.rounds)
        seconds = [spread([cost.wall for cost in costs]) for costs in (tenth, two)]
        memory = [spread([cost.megabytes for cost in costs]) for costs in (tenth, two)]
        cores += [cores_row(FORMATS[suffix], one, two), cores_row(f"The same, {COPIES} times", *longer)]
        growth.append(
            [
                FORMATS[suffix],
                *seconds,
                ratio(two, tenth, "wall"),
                *memory,
                ratio(two, tenth, "megabytes"),
            ]
        )
    rates.print(f"`score`, {size:,} states")
    print_table([f"`score`, {size:,} states", "Seconds on one core", "On two", "Ratio"], cores)
    sizes = f"{size // 10:,} states", "Ten times as many", "Ratio"
    print_table(["`score`", f"Seconds, {sizes[0]}", *sizes[1:], f"Peak MB, {sizes[0]}", *sizes[1:]], growth)


if __name__ == "__main__":
    main()
