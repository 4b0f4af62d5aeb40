"""The interfaces that have no peer, small and large: the service function, Python, the commands and embedded ingest."""

import json
import time
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from deploy.kafka.broker import Broker
from hearthcast.stream import Publisher, Scorer
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.encoding.arrow import arrow_stream
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.scoring import score_batch
from tests.benchmarks.farm import Farm
from tests.benchmarks.paper_size import WORK, paper_size_blend
from tests.benchmarks.processes import Meter, cost_of_command, stop
from tests.benchmarks.timing import print_table, seconds_a_call, spread
from tests.benchmarks.workload import Workload, command_line
from tests.services import Deployment, Service
from tests.support import COMMAND, SAMPLE, hearthcast

SIZES = (1, 16, 256, 4096)
COSTS = ("Seconds", "CPU-seconds", "Peak MB")
PARTS = ("function", "python", "commands", "publishing")
DECKS = 2000
INGESTED = {1: 30, 16: 30, 256: 20, 4096: 5}
"""For each number of states in a request, the requests in a round."""


def time_function(model, workload, rounds):
    blend, lines = load_model(model), list(workload.lines(2 * SIZES[-1]))[-SIZES[-1] :]
    table = list(workload.tables(SIZES[-1], 2 * SIZES[-1]))[-1]

    def spoilt(every, size):
        some = lines[:size]
        some[1::every] = [line.replace(b'"turn":', b'"turn":"x","was":') for line in some[1::every]]
        return (some, len(some[1::every])) if size >= every else None

    def timed(size, messages, bad):
        def call():
            return score_batch(blend, Batch.of_messages(messages))

        if (found := len(call().scores)) != size - bad:
            raise AssertionError(f"{found} scores for {size} states, of which {bad} are bad")
        return spread([seconds_a_call([call], 0.1) / size * 1e6 for _ in range(rounds)])

    forms = {
        "Arrow": lambda size: ([arrow_stream(table.take(list(range(size))))], 0),
        "JSON": lambda size: (lines[:size], 0),
        "JSON, 1% bad": partial(spoilt, 100),
        "JSON, 50% bad": partial(spoilt, 2),
    }
    rows = [
        [name, *(timed(size, *batch) if (batch := pack(size)) else "" for size in SIZES)]
        for name, pack in forms.items()
    ]
    print_table(["Bytes to scores, µs a state", *(f"{size:,} a batch" for size in SIZES)], rows)


def time_python(model, workload, rounds):
    states, rows = list(map(json.loads, workload.lines(2 * SIZES[-1])))[-SIZES[-1] :], []
    for name, scorer in (("", Scorer(model)), (", default model", Scorer())):
        calls = {
            "`Scorer.score`": [partial(scorer.score, state) for state in states[::37]],
            **{
                f"`Scorer.score_many`, {size:,} dicts": [partial(scorer.score_many, states[:size])]
                for size in (300, 4096)
            },
        }
        rows += [
            [call + name, spread([1000 * seconds_a_call(some) for _ in range(rounds)])] for call, some in calls.items()
        ]
    print_table(["Python", "ms a call"], rows)


def publisher_row(workload, rounds, count, **settings):
    states, costs = list(map(json.loads, workload.lines(count))), []
    for _ in range(rounds):
        wall, cpu = time.perf_counter(), time.process_time()
        with Publisher(**settings) as publisher:
            for state in states:
                publisher.publish(state)
        costs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return [f"`Publisher` to Kafka, {count:,} dicts", *map(spread, zip(*costs, strict=True)), ""]


def deck_model():
    if not (folder := WORK / "demo-decks").exists():
        hearthcast("train", "decks", "--games", SAMPLE, "--out", folder)
    return folder


def command_row(name, rounds, arguments):
    costs = [cost_of_command(COMMAND, *arguments()) for _ in range(rounds)]
    return [name, *map(spread, zip(*costs, strict=True))]


def time_commands(model, workload, rounds, folder):
    ten, codes = workload.write(folder / "ten.jsonl", 10), [deck["code"] for deck in Farm(DECKS).decks()]
    (folder / "decks.txt").write_text("\n".join(codes))
    commands = {
        "`--help`": ["--help"],
        "`score`, 10 states": ["score", ten, "--model", model],
        "`score`, 10 states, default model": ["score", ten],
        "`rate`, 1 deck": ["rate", codes[0], "--model", deck_model()],
        f"`rate`, {DECKS:,} decks": ["rate", folder / "decks.txt", "--model", deck_model()],
    }
    rows = [command_row(name, rounds, arguments.copy) for name, arguments in commands.items()]
    print_table(["Command", *COSTS], rows)


def time_publishing(model, workload, rounds, folder, size):
    """The server is never sent a state twice, as it would store it only once."""
    fresh, rows = workload.lines(), []

    def publishing(count, *destination):
        (folder / "fresh.jsonl").write_bytes(b"".join(islice(fresh, count)))
        return ["publish", folder / "fresh.jsonl", *destination]

    with ExitStack() as stack:
        server = Service(folder, "serve", "--data", folder / "store", "--models", model, "--device", "cpu")
        stack.callback(stop, server.process)
        server.ready()
        for count in (10, size):
            arguments = partial(publishing, count, "--url", server.url)
            rows.append(command_row(f"`publish --url`, {count:,} states", rounds, arguments))
        ingests = [ingest_row(server, fresh, count, rounds) for count in INGESTED]
        if (stored := server.get("/v1/summary")["states"]) != (sent := rounds * states_a_round(size)):
            raise AssertionError(f"the server holds {stored:,} of {sent:,} states")
    with ExitStack() as stack:
        broker = Broker(folder / "kafka").start()
        stack.callback(broker.stop)
        deployment = Deployment(broker.address, 12)
        for count in (10, size):
            arguments = ["publish", workload.write(folder / "same.jsonl", count), *deployment.options]
            cost_of_command(COMMAND, *arguments)
            rows.append(command_row(f"`publish --kafka`, {count:,} states", rounds, arguments.copy))
            rows.append(
                publisher_row(workload, rounds, count, kafka=broker.address, topic_prefix=deployment.topics.prefix)
            )
    print_table(["Command", *COSTS], rows)
    print_table(["`POST /v1/events`", "ms a request", "States a second", "States a CPU-second"], ingests)


def states_a_round(size):
    return 10 + size + sum(count * requests for count, requests in INGESTED.items())


def ingest_row(server, fresh, count, rounds):
    found, requests = [], INGESTED[count]
    for _ in range(rounds):
        bodies = [b"".join(islice(fresh, count)) for _ in range(requests)]
        meter = Meter(server.process)
        for body in bodies:
            server.http.post("/v1/events", content=body).raise_for_status()
        wall, cpu, _ = meter.read()
        found.append((1000 * wall / requests, count * requests / wall, count * requests / cpu))
    return [f"{count:,} a request", *map(spread, zip(*found, strict=True))]


def main():
    parser = command_line(__doc__, rounds=3)
    parser.add_argument("--size", type=int, default=100_000, help="states in the large file that is published")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="to run")
    options = parser.parse_args()
    model, rounds = paper_size_blend(options.states), options.rounds
    workload = Workload(options, rounds * states_a_round(options.size))
    with TemporaryDirectory() as scratch:
        if "function" in options.parts:
            time_function(model, workload, rounds)
        if "python" in options.parts:
            time_python(model, workload, rounds)
        if "commands" in options.parts:
            time_commands(model, workload, rounds, Path(scratch))
        if "publishing" in options.parts:
            time_publishing(model, workload, rounds, Path(scratch), options.size)


if __name__ == "__main__":
    main()
