"""Kafka to Kafka on confluent-kafka: it takes what has arrived, and commits its scores and offsets as a transaction.

It writes Hearthcast's score messages, but no ledger, dead letters or metrics.
"""

import argparse
import os
import queue
import threading
import traceback
from collections import defaultdict
from datetime import UTC, datetime
from itertools import chain

import pyarrow as pa

from tests.benchmarks.peers.libraries import library
from tests.benchmarks.peers.model import Model, add_model_options
from tests.benchmarks.peers.reading import ids_of, orjson, read_json, settle

kafka = library("confluent_kafka")

BATCH_STATES = 8192
_MOST_WAITING = 64
CONNECTION = {"socket.nagle.disable": True, "retry.backoff.ms": 2}
CONSUMER = {
    **CONNECTION,
    "enable.auto.commit": False,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
    "fetch.wait.max.ms": 100,
    # By default it stops fetching for a second each time that its queue fills.
    "fetch.queue.backoff.ms": 10,
}
PRODUCER = {**CONNECTION, "compression.type": "lz4", "linger.ms": 1}


def reader_of(shape, model, folder):
    """A function from messages' values to ids and features."""
    if shape == "state":
        return lambda values: read_json(model, values)
    if shape == "game":
        return lambda values: read_json(model, [line for value in values for line in value.rstrip().split(b"\n")])

    from hearthcast.stream.model.folder import load_model

    featurize = load_model(folder).featurize

    def read_arrow(values):
        table = pa.concat_tables(pa.ipc.open_stream(value).read_all() for value in values)
        return ids_of(table), featurize(table)[0]

    return read_arrow


def score_messages(model, ids, matrix):
    """A key and a value for each game."""
    games = defaultdict(list)
    for (run, game, state, turn), probability in zip(ids, model.predict(matrix), strict=True):
        games[run, game].append({"gamestate_id": state, "turn": turn, "win_probability": probability})
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    for (run, game), scores in games.items():
        yield (
            game,
            orjson.dumps({"run": run, "game_id": game, "model": model.version, "scored_at": now, "scores": scores}),
        )


def parsed_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_options(parser)
    parser.add_argument("--kafka", required=True)
    parser.add_argument("--topic-prefix", required=True)
    parser.add_argument("--shape", choices=("state", "game", "arrow"), required=True)
    parser.add_argument("--message-states", type=int, required=True, help="how many states a message usually has")
    parser.add_argument("--in-turn", action="store_true", help="score and commit in turn, on one thread")
    return parser.parse_args()


def scored_batches(options):
    """Without end: messages to write, the offsets that they reach, and the group's generation."""
    model, prefix = Model(options.model, options.forests), options.topic_prefix
    read, most = reader_of(options.shape, model, options.model), BATCH_STATES // options.message_states
    consumer = kafka.Consumer({**CONSUMER, "bootstrap.servers": options.kafka, "group.id": f"{prefix}.workers"})
    consumer.subscribe([f"{prefix}.events"])
    settle()
    while True:
        if (first := consumer.poll(1)) is None:
            continue
        if first.error():
            raise kafka.KafkaException(first.error())
        values = list(map(kafka.Message.value, [first, *consumer.consume(most - 1, 0)]))
        outputs = list(score_messages(model, *read(values)))
        yield outputs, consumer.position(consumer.assignment()), consumer.consumer_group_metadata()


def committed_beside(batches, commit):
    """A thread commits all that was scored during its last commit, so that scoring never waits for the broker."""
    waiting = queue.Queue(_MOST_WAITING)

    def keep_committing():
        try:
            while True:
                commit([waiting.get(), *(waiting.get() for _ in range(waiting.qsize()))])
        finally:
            traceback.print_exc()
            os._exit(1)

    threading.Thread(target=keep_committing, daemon=True).start()
    for batch in batches:
        waiting.put(batch)


def main():
    options = parsed_options()
    topic = f"{options.topic_prefix}.scores"
    producer = kafka.Producer(
        {**PRODUCER, "bootstrap.servers": options.kafka, "transactional.id": options.topic_prefix}
    )
    producer.init_transactions()

    def commit(batches):
        outputs, offsets, generations = zip(*batches, strict=True)
        producer.begin_transaction()
        for key, value in chain.from_iterable(outputs):
            producer.produce(topic, value, key)
        producer.send_offsets_to_transaction(offsets[-1], generations[0])
        producer.commit_transaction()

    if options.in_turn:
        for batch in scored_batches(options):
            commit([batch])
    else:
        committed_beside(scored_batches(options), commit)


if __name__ == "__main__":
    main()
