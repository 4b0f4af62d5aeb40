"""Times the paper-size blend through what users call: the service function, the commands and a Kafka worker."""

import argparse
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from deploy.kafka.broker import Broker
from hearthcast.schemas.events import STATE
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.encoding.arrow import arrow_messages
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.scoring import score_batch
from tests.benchmarks.paper_size import paper_size_blend
from tests.benchmarks.rates import rates
from tests.benchmarks.timing import print_table, seconds_a_call, spread
from tests.services import Deployment, Service
from tests.support import COMMAND, decoded

ROUNDS = 5


def as_arrow(lines):
    return [value for _, value in arrow_messages(decoded(*lines).states.select(STATE.schema.names))]


def time_function(model, lines):
    torch.set_num_threads(1)
    blend = load_model(model)

    def spoilt(every):
        return lambda some: [
            one.replace(b'"turn":', b'"turn":"x","was":') if n % every == 1 else one for n, one in enumerate(some)
        ]

    def timed(pack, size):
        messages = pack(lines[1000 : 1000 + size])
        calls = [lambda: score_batch(blend, Batch.of_messages(messages))]
        return spread([seconds_a_call(calls, 0.3) / size * 1e6 for _ in range(ROUNDS)])

    forms = {"JSON": list, "JSON, 1% bad": spoilt(100), "JSON, 50% bad": spoilt(2), "Arrow": as_arrow}
    sizes = (1, 256, 4096)
    rows = [[name, *(timed(pack, size) for size in sizes)] for name, pack in forms.items()]
    print_table(["Bytes to scores, µs a state", *(f"{size:,} states" for size in sizes)], rows)


def time_commands(model, lines, folder):
    (folder / "ten.jsonl").write_bytes(b"".join(lines[:10]))
    (folder / "all.jsonl").write_bytes(b"".join(lines * 5))
    table = decoded(*lines).states.select(STATE.schema.names)
    pq.write_table(pa.concat_tables([table] * 5), folder / "all.parquet", row_group_size=2**16)

    def timed(*arguments):
        started = time.perf_counter()
        subprocess.run([COMMAND, *arguments], check=True, stdout=subprocess.DEVNULL, cwd=folder)
        return time.perf_counter() - started

    runs = {
        "`--help`": ["--help"],
        "`score`, 10 states": ["score", "ten.jsonl", "--model", model],
        f"`score`, {5 * len(lines):,} states as JSON Lines": ["score", "all.jsonl", "--model", model],
        "The same as Parquet": ["score", "all.parquet", "--model", model],
    }
    rows = [[name, spread([timed(*arguments) for _ in range(3)])] for name, arguments in runs.items()]
    print_table(["Command", "Seconds"], rows)


def time_worker(model, lines, folder, address):
    games = [(str(game).encode(), list(some)) for game, some in itertools.groupby(lines, game_of)]
    forms = {
        "One JSON state a message": ([(key, line) for key, some in games for line in some], 1),
        "One game a message, as JSON Lines": ([(key, b"".join(some)) for key, some in games] * 2, 2),
        "Arrow": (as_arrow(lines) * 6, 6),
    }
    rows = []
    for name, (messages, copies) in forms.items():
        found = [drain(model, Deployment(address, 12), messages, len(lines) * copies, folder) for _ in range(3)]
        rows.append([name, *map(spread, zip(*found, strict=True))])
    print_table(["One worker on a backlog", "States a second", "States a CPU-second"], rows)


def game_of(line):
    return json.loads(line)["game_id"]


def drain(model, deployment, messages, states, folder):
    deployment.send(messages, compression_type="lz4")
    return rates(Service(folder, "worker", *deployment.options, "--models", model), "hearthcast_states_total", states)


def time_latency(model, lines, folder, address):
    deployment = Deployment(address, 12)
    worker = Service(folder, "worker", *deployment.options, "--models", model).ready()
    config, waits = deployment.settings.client_config(), []
    with (
        closing(KafkaConsumer(**config, isolation_level="read_committed", auto_offset_reset="earliest")) as reader,
        closing(KafkaProducer(**config)) as farm,
    ):
        reader.assign([TopicPartition(deployment.topics.scores, number) for number in range(12)])
        for line in lines[:400]:
            time.sleep(0.02)
            started = time.perf_counter()
            farm.send(deployment.topics.events, line)
            assert reader.poll(30_000)
            waits.append((time.perf_counter() - started) * 1000)
    worker.stop()
    cuts = statistics.quantiles(waits[100:], n=100)
    print_table(["Light traffic", "p50", "p99"], [["Publish to a reader, ms", f"{cuts[49]:.0f}", f"{cuts[98]:.0f}"]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("states", type=Path, help="labelled states to train on")
    parser.add_argument("--rows", type=Path, help="JSON Lines of states to score; by default, the same")
    options = parser.parse_args()
    model = paper_size_blend(options.states)
    lines = pa.input_stream(options.rows or options.states).read().splitlines(keepends=True)
    lines = [line for line in lines if b'"gamestate_id"' in line]
    time_function(model, lines)
    with tempfile.TemporaryDirectory() as scratch:
        time_commands(model, lines, Path(scratch))
        broker = Broker(Path(scratch, "kafka")).start()
        try:
            time_worker(model, lines, Path(scratch), broker.address)
            time_latency(model, lines, Path(scratch), broker.address)
        finally:
            broker.stop()


if __name__ == "__main__":
    main()
