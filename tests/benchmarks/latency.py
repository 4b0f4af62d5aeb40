"""From publishing a state to reading its score, under open-loop load at 80% of the assembled stack's top rate.

No rival waits for a batch to fill: each commits what has arrived, as soon as its last commit is done.
The stack runs both with a thread for its commits and without, and the better of the two counts.
"""

import gc
import statistics
from contextlib import ExitStack

import numpy as np

from tests.benchmarks.pipelines import Pipeline, running_broker
from tests.benchmarks.processes import leave_the_first_core
from tests.benchmarks.rivals import DEFAULT, OURS, PEER, rivals
from tests.benchmarks.timing import print_table, spread
from tests.benchmarks.workload import SHAPES, Workload, command_line

LOAD, LIGHT_RATE, OVERLOAD = 0.8, 200, 1.5
IN_TURN = f"{PEER}, one thread"
SETTLING = 0.2
"""The share of a round that is left out, while queues grow to their steady length."""


def percentiles(pipeline, rate, seconds):
    due_at, read_at = pipeline.offer(rate, seconds)
    waits = read_at - due_at
    return 1000 * np.percentile(waits[int(SETTLING * len(waits)) :], (50, 99))


def main():
    parser = command_line(__doc__, rounds=5)
    parser.add_argument("--seconds", type=float, default=5, help="of each round")
    parser.add_argument("--size", type=int, default=200_000, help="the most states in a round")
    parser.add_argument("--shape", choices=SHAPES, default="state", help="of messages")
    options = parser.parse_args()
    leave_the_first_core()
    gc.disable()
    everyone, workload = rivals(options, OURS, DEFAULT, PEER), Workload(options, options.size)
    everyone.append(everyone[-1]._replace(name=IN_TURN, flags=("--in-turn",)))
    messages, rows = workload.messages(options.shape), []
    with running_broker() as broker, ExitStack() as stack:
        pipelines = {
            one.name: stack.enter_context(Pipeline(one, broker, workload, options.shape, messages)) for one in everyone
        }
        for pipeline in pipelines.values():
            pipeline.wait_for_start()
        on_a_backlog = pipelines[PEER].warm(1)
        for pipeline in pipelines.values():
            pipeline.offer(on_a_backlog / 2, options.seconds / 3)
        top = pipelines[PEER].top_rate(OVERLOAD * on_a_backlog, options.seconds)
        # The broker is still compiling its own code during the first full load.
        for pipeline in pipelines.values():
            pipeline.offer(LOAD * top, options.seconds)
        for rate, seconds in ((LOAD * top, options.seconds), (LIGHT_RATE, options.seconds / 3)):
            found = {name: [] for name in pipelines}
            for _ in range(options.rounds):
                for name, pipeline in pipelines.items():
                    found[name].append(percentiles(pipeline, rate, seconds))
            tails = {name: statistics.median(p99 for _, p99 in rounds) for name, rounds in found.items()}
            for name, rounds in found.items():
                load = f"{rate:,.0f} states a second" if name == OURS else ""
                ratio = "" if name in (PEER, IN_TURN) else f"{tails[name] / min(tails[PEER], tails[IN_TURN]):.2f}"
                rows.append([load, name, *map(spread, zip(*rounds, strict=True)), ratio])
    print(f"{SHAPES[options.shape]}. Under this farm and reader, the stack's top rate is {top:,.0f} states a second.\n")
    print_table(["Publish to score", "", "p50, ms", "p99, ms", "p99 as a share of the better stack's"], rows)


if __name__ == "__main__":
    main()
