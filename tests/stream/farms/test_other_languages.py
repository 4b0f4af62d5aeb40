"""Farms and readers that have nothing of ours but the schemas: Kafka's Java console tools, and librdkafka."""

import json
import subprocess
from contextlib import closing

import confluent_kafka
import jsonschema
from kafka.record.default_records import DefaultRecordBatch

from deploy.kafka.broker import fetch_jars
from hearthcast.stream.kafka.cluster import prepare_topics
from tests.services import program
from tests.support import ROOT, line, lines, sample, states, wait_for

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
"""In the order of their numbers in Kafka's protocol."""
FARMS = [(client, codec) for client in ("java", "librdkafka") for codec in CODECS]
STATES = 5
SCHEMAS = {
    path.name.removesuffix(".schema.json"): jsonschema.Draft202012Validator(json.loads(path.read_text()))
    for path in (ROOT / "docs/schemas").glob("*.schema.json")
}


def events_of(client, codec):
    """The last one is bad."""
    events = [*sample("deck", 1), *states(STATES), *sample("result", 1), {"gamestate_id": 1}]
    return [event | {"run": f"{client} {codec}", "game_id": f"{client} {codec} é"} for event in events]


def console(tool, deployment, topic, *options, **streams):
    java = [program("java"), "-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
    java += ["-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", f"{fetch_jars()}/*"]
    target = ["--bootstrap-server", deployment.settings.kafka, "--topic", topic]
    return subprocess.Popen([*java, f"org.apache.kafka.tools.{tool}", *target, *options], **streams)


def read_with_java(deployment, count):
    options = ["--from-beginning", "--isolation-level", "read_committed", "--max-messages", str(count)]
    options += ["--timeout-ms", "120000"]
    reader = console("consumer.ConsoleConsumer", deployment, deployment.topics.scores, *options, stdout=subprocess.PIPE)
    return [json.loads(text) for text in reader.communicate(timeout=300)[0].splitlines()]


def read_with_librdkafka(deployment, topic, enough):
    config = {"bootstrap.servers": deployment.settings.kafka, "group.id": topic, "auto.offset.reset": "earliest"}
    read = []

    def read_on():
        read.extend(json.loads(message.value()) for message in consumer.consume(100, 0.1) if not message.error())
        return enough(read)

    with closing(confluent_kafka.Consumer(config | {"isolation.level": "read_committed"})) as consumer:
        consumer.subscribe([topic])
        wait_for(read_on, f"the messages of {topic}")
    return read


def codecs_on_the_topic(deployment, monkeypatch):
    """By each run. A client may quietly leave a batch uncompressed, and no consumer tells how one was."""
    found, read_next = {}, DefaultRecordBatch.__next__

    def noting(batch):
        record = read_next(batch)
        found.setdefault(json.loads(record.value.splitlines()[0])["run"], set()).add(CODECS[batch.compression_type])
        return record

    monkeypatch.setattr(DefaultRecordBatch, "__next__", noting)
    deployment.read(deployment.topics.events)
    return found


def test_java_and_librdkafka_publish_over_every_codec_and_read_what_the_schemas_say(
    deployment, start, tmp_path, monkeypatch
):
    *good, bad = events_of("java", "none")
    for event in good:
        SCHEMAS[event.get("type", "state")].validate(event)
    assert not SCHEMAS["state"].is_valid(bad)

    topics, producers = deployment.topics, []
    prepare_topics(deployment.settings)
    for codec in CODECS:
        (file := tmp_path / codec).write_text(
            "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in events_of("java", codec)), "utf-8"
        )
        with file.open() as events:
            producers.append(
                console("ConsoleProducer", deployment, topics.events, "--compression-codec", codec, stdin=events)
            )
        producer = confluent_kafka.Producer({"bootstrap.servers": deployment.settings.kafka, "compression.type": codec})
        producer.produce(topics.events, lines(events_of("librdkafka", codec)), key=codec)
        assert producer.flush(90) == 0
    worker = start("worker", *deployment.options)
    assert [producer.wait(300) for producer in producers] == [0] * len(CODECS)
    worker.ready()

    scored = lambda games: sum(len(game["scores"]) for game in games)  # noqa: E731
    scores = read_with_librdkafka(deployment, topics.scores, lambda games: scored(games) >= len(FARMS) * STATES)
    letters = read_with_librdkafka(deployment, topics.dead_letters, lambda read: len(read) >= len(FARMS))
    assert sorted(map(line, read_with_java(deployment, len(scores)))) == sorted(map(line, scores))
    for kind, messages in (("score", scores), ("dead-letter", letters)):
        for message in messages:
            SCHEMAS[kind].validate(message)
    assert sorted((game["game_id"], one["gamestate_id"]) for game in scores for one in game["scores"]) == sorted(
        (event["game_id"], str(event["gamestate_id"]))
        for farm in FARMS
        for event in events_of(*farm)
        if "turn" in event
    )
    assert sorted(line(json.loads(one["payload"])) for one in letters) == sorted(
        line(events_of(*farm)[-1]) for farm in FARMS
    )
    assert codecs_on_the_topic(deployment, monkeypatch) == {f"{client} {codec}": {codec} for client, codec in FARMS}
