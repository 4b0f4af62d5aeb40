"""How fast the store takes scores from Kafka, beside how fast one worker with the paper-size blend makes them."""

import argparse
import itertools
import statistics
import tempfile
from pathlib import Path

from deploy.kafka.broker import Broker
from hearthcast.stream.encoding.arrow import arrow_messages
from tests.benchmarks.farm import Farm, as_events
from tests.benchmarks.paper_size import paper_size_blend
from tests.benchmarks.rates import rates
from tests.benchmarks.timing import print_table, spread
from tests.services import Deployment, Service
from tests.support import lines, states

ROUNDS, RUNS = 120, 3


def fill(deployment, farm):
    """Arrow states, with a result for each game. Returns how many states."""
    deployment.send(lines(some) for some in itertools.batched(farm.decks(), 1000))
    count = 0
    for _ in range(ROUNDS // 10):
        rounds = [farm.round() for _ in range(10)]
        count += sum(len(table) for table, _ in rounds)
        parts = ([*(value for _, value in arrow_messages(table)), as_events(results)] for table, results in rounds)
        deployment.send(itertools.chain.from_iterable(parts), compression_type="lz4")
    return count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("states", type=Path, help="labelled states to train on")
    model = paper_size_blend(parser.parse_args().states)
    with tempfile.TemporaryDirectory() as scratch:
        folder, found = Path(scratch), {}
        broker = Broker(folder / "kafka").start()

        def worker(deployment, count, *options):
            service = Service(folder, "worker", *deployment.options, "--models", model, *options)
            return rates(service, "hearthcast_states_total", count)[0]

        try:
            some = states(None)
            games = [lines(game) for _, game in itertools.groupby(some, lambda state: state["game_id"])]
            for _ in range(RUNS):
                (deployment := Deployment(broker.address, 12)).send(games * 10, compression_type="lz4")
                found.setdefault("Worker, a game a message as JSON Lines", []).append(
                    worker(deployment, 10 * len(some))
                )
            for share in (1, 0.01):
                deployment = Deployment(broker.address, 12)
                count = fill(deployment, Farm(decks=1000))
                found[f"Worker, Arrow, sample share {share}"] = [worker(deployment, count, "--sample-share", share)]
                for run in range(RUNS):
                    store = Service(folder, "serve", *deployment.options, "--data", folder / f"{share}-{run}")
                    found.setdefault(f"Store, sample share {share}", []).append(rates(store, "states", count)[0])
        finally:
            broker.stop()
    json_rate = statistics.median(next(iter(found.values())))
    rows = [[name, spread(some), f"{statistics.median(some) / json_rate:.1f}x"] for name, some in found.items()]
    print_table(["", "States a second", "Against the first"], rows)


if __name__ == "__main__":
    main()
