"""Kafka to Kafka: workers drain backlogs in turns, each on the same one core. Also, what the broker spends."""

import gc
from contextlib import ExitStack

from tests.benchmarks.pipelines import Pipeline, running_broker
from tests.benchmarks.processes import leave_the_first_core
from tests.benchmarks.rivals import OURS, Rates, rivals
from tests.benchmarks.timing import print_table, spread
from tests.benchmarks.workload import SHAPES, Workload, command_line


def main():
    parser = command_line(__doc__, rounds=3)
    parser.add_argument("--seconds", type=float, default=2.5, help="about how long a backlog takes each rival")
    parser.add_argument("--size", type=int, default=200_000, help="states that are prepared; a larger backlog repeats")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES), help="of messages")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="of the rivals, as the table names them")
    options = parser.parse_args()
    leave_the_first_core()
    gc.disable()
    everyone, workload = rivals(options, *options.only), Workload(options, options.size)
    rates, brokers = Rates(), []
    with running_broker() as broker:
        for shape in options.shapes:
            messages, spent = workload.messages(shape), []
            with ExitStack() as stack:
                pipelines = [stack.enter_context(Pipeline(one, broker, workload, shape, messages)) for one in everyone]
                for pipeline in pipelines:
                    pipeline.wait_for_start()
                sizes = [pipeline.warm(options.seconds) for pipeline in pipelines]
                for _ in range(options.rounds):
                    for pipeline, size in zip(pipelines, sizes, strict=True):
                        written = pipeline.bytes_written()
                        states, worker, of_broker = pipeline.drain(size)
                        rates.add(SHAPES[shape], pipeline.rival.name, states, worker)
                        if pipeline.rival.name == OURS:
                            costs = 1e6 * of_broker.cpu, *pipeline.bytes_written() - written
                            spent.append([cost / states for cost in costs])
            if spent:
                brokers.append([SHAPES[shape], *map(spread, zip(*spent, strict=True))])
    rates.print("Kafka to Kafka")
    print_table(["The broker, for a million states", "CPU-seconds", "MB of events", "Of scores", "Of ledger"], brokers)


if __name__ == "__main__":
    main()
