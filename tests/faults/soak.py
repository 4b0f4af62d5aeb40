"""Watches the memory of a worker and a store under steady load, far past the window and the sample budget."""

import argparse
import re
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from deploy.kafka.broker import Broker
from tests.benchmarks.timing import print_table, spread
from tests.faults.farms import KafkaFarm
from tests.services import Deployment, Service
from tests.support import wait_for

MARKS = 6
MOST_GROWTH = 0.05
"""From the median of the run's second part to that of any later one. The first part is for warming up."""
_FILLING_REQUESTS = 4000
"""DuckDB's joins leave notes in some queues, up to a fixed length. The load alone takes an hour to fill them."""
_LOOK_SECONDS = 10
_ASKED = ("/metrics", "/v1/summary", "/v1/decks", "/v1/live", "/v1/health")


def memory_of(service):
    """Without the pages of files, which the system takes back when it likes, and could hide a leak."""
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[1]) * 1024


def soak(folder, minutes, rate):
    with ExitStack() as ending:
        ending.callback((broker := Broker(folder / "kafka").start()).stop)
        deployment, data = Deployment(broker.address, 6), folder / "data"
        worker = Service(folder, "worker", *deployment.options)
        store = Service(folder, "serve", *deployment.options, "--data", data, "--window=1m", "--sample-budget=10MB")
        for service in (worker, store):
            ending.callback(service.stop)
        worker.ready(), store.ready()
        (farm := KafkaFarm(deployment.settings, rate)).start()
        ending.callback(farm.abandon)
        wait_for(lambda: store.get("/v1/summary")["games"], "a first game")
        for _ in range(_FILLING_REQUESTS):
            store.get("/v1/live")
        started = time.monotonic()
        for mark in range(1, MARKS + 1):
            looks = []
            while time.monotonic() < started + 60 * minutes * mark / MARKS:
                time.sleep(_LOOK_SECONDS)
                assert {worker.status("/metrics"), *map(store.status, _ASKED)} == {200}
                looks.append([memory_of(worker), memory_of(store), store.metric("hearthcast_store_size_bytes")])
            states = store.get("/v1/summary")["states"]
            print(f"{states:,} states; MB of memory and of disk: {np.median(looks, axis=0) // 10**6}", flush=True)
            yield minutes * mark / MARKS, states, np.array(looks).T / 1e6
        farm.finish()
        wait_for(lambda: store.get("/v1/summary")["states"] == farm.states, f"all {farm.states:,} states")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=500, help="states a second")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        marks = list(soak(Path(scratch), options.minutes, options.rate))
    rows = [[f"{minute:g}", f"{states:,}", *map(spread, looks)] for minute, states, looks in marks]
    print_table(["Minute", "States", "Worker, MB", "Store, MB", "Store's folder, MB"], rows)
    for row, name in enumerate(("worker", "store")):
        _, settled, *later = (np.median(looks[row]) for *_, looks in marks)
        if max(later) > (1 + MOST_GROWTH) * settled:
            sys.exit(f"FAILED: the {name}'s memory grew by {max(later) / settled - 1:.0%}")


if __name__ == "__main__":
    main()
