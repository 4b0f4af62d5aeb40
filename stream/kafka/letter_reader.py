"""Reads the dead-letter topic, and makes each truncated letter whole from its origin."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any

import msgspec
from kafka import KafkaConsumer, TopicPartition, errors

from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.decoder import decode
from hearthcast.stream.encoding.dead_letters import Letter, origin_text, payload_fields
from hearthcast.stream.kafka.cluster import administering, once
from hearthcast.stream.kafka.consumer import reader_config
from hearthcast.stream.kafka.gaps import extent_of
from hearthcast.stream.kafka.settings import KafkaSettings

_STALL_SECONDS = 60


def read_letters(settings: KafkaSettings, report: Callable[[str], object]) -> Iterator[dict[str, Any]]:
    """Those that are on the topic now. It reports each that stays truncated, and any message that is no letter."""
    config, topic = reader_config(settings), settings.topics.dead_letters
    with once():
        with administering(settings) as admin:
            extent = extent_of(admin, topic)
        spans = {TopicPartition(topic, one): range(start, extent.latest[one]) for one, start in extent.earliest.items()}
        with closing(KafkaConsumer(**config)) as letters, closing(KafkaConsumer(**config)) as origins:
            for message in _messages(letters, spans):
                try:
                    letter = msgspec.json.decode(message.value or b"")
                    known = msgspec.convert(letter, Letter)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    report(f"{topic}/{message.partition}/{message.offset} is not a dead letter: {error}")
                    continue
                letter |= _whole(origins, known, letter) if known.truncated else {}
                if letter["truncated"]:
                    report(f"a letter stays truncated, as its record is no longer at {origin_text(letter['origin'])}")
                yield letter


def _whole(consumer: KafkaConsumer, known: Letter, letter: dict[str, Any]) -> dict[str, Any]:
    """The fields that change."""
    origin = letter["origin"]
    partition = TopicPartition(origin["topic"], origin["partition"])
    if partition.partition not in consumer.partitions_for_topic(partition.topic):
        return {}
    try:
        found = [one.value for one in _messages(consumer, {partition: range(origin["offset"], origin["offset"] + 1)})]
    except errors.OffsetOutOfRangeError:
        return {}
    if origin["record"]:
        # The record may be one that this version accepts, so it is not looked for only among the rejects.
        batch = Batch.of_messages(found)
        found = [batch.json.payload(origin["record"] - 1)] if origin["record"] <= len(batch.json) else []
        found = found or [one["payload"] for one in decode(batch).rejects.to_pylist()]
    start = known.record_bytes()
    return next(
        (payload_fields(one) for one in found if len(one or b"") == letter["size"] and one.startswith(start)), {}
    )


def _messages(consumer: KafkaConsumer, spans: Mapping[TopicPartition, range]) -> Iterator[Any]:
    consumer.assign(list(spans))
    for partition, span in spans.items():
        consumer.seek(partition, span.start)
    deadline = time.monotonic() + _STALL_SECONDS
    while any(consumer.position(partition, 0) < span.stop for partition, span in spans.items()):
        if time.monotonic() > deadline:
            raise errors.KafkaTimeoutError(f"{next(iter(spans)).topic} gave no message for {_STALL_SECONDS} s")
        for partition, messages in consumer.poll(200).items():
            yield from (message for message in messages if message.offset in spans[partition])
            deadline = time.monotonic() + _STALL_SECONDS
