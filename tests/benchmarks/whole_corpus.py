"""Checks a whole corpus end to end: two workers against `score`, and the store against a recount."""

import argparse
import json
import tempfile
from pathlib import Path

import pyarrow as pa

from deploy.kafka.broker import Broker
from tests.recount import Recount
from tests.services import Deployment, Service
from tests.support import hearthcast, lines, read_csv, wait_for


def events_of(paths):
    return (json.loads(line) for path in paths for line in pa.input_stream(path).read().splitlines())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="deck and result events")
    parser.add_argument("states", type=Path, nargs="+")
    options = parser.parse_args()
    recount = Recount(events_of([options.results, *options.states]))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (results := folder / "results.jsonl").write_bytes(lines(recount.results.values()))
        orders = [[results, *options.states, options.results], [*options.states, options.results]]

        server = Service(folder, "serve", "--data", folder / "http").ready()
        for files in orders:
            hearthcast("publish", *files, "--url", server.url)
            recount.check(server)
        server.stop()
        print("HTTP, results first and then all again:", recount.summary, flush=True)

        broker = Broker(folder / "kafka").start()
        deployment = Deployment(broker.address, 12)
        workers = [Service(folder, "worker", *deployment.options) for _ in range(2)]
        store = Service(folder, "serve", *deployment.options, "--data", folder / "ledger")
        try:
            for service in (*workers, store):
                service.ready()
            expected = read_csv(hearthcast("score", *options.states).stdout)
            expected = {(row["game_id"], row["gamestate_id"]): float(row["win_probability"]) for row in expected}
            for times, files in enumerate(orders, 1):
                hearthcast("publish", *files, *deployment.options)
                scores = deployment.wait_for_scores(times * len(expected))
                assert sorted(score[1:3] for score in scores) == sorted([*expected] * times)
                gap = max(abs(chance - expected[game, state]) for _, game, state, chance in scores)
                assert gap <= 1e-5
                taken = "hearthcast_publish_to_store_seconds_count"
                wait_for(lambda scores=scores, taken=taken: store.metric(taken) == len(scores), "the store")
                wait_for(lambda: store.get("/v1/summary") == recount.summary, "the decks")
                recount.check(store)
                shares = [worker.metric("hearthcast_states_total") for worker in workers]
                print(f"Kafka, pass {times}: {len(scores):,} scores from workers {shares}, at most {gap:.0e} off")
        finally:
            for service in (*workers, store, broker):
                service.stop()


if __name__ == "__main__":
    main()
