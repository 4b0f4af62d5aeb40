"""Finds out whether Kafka still has all that a reader has yet to read, and moves a reader past what it has not.

A reader's place in a partition is an offset, with the topic's id as its metadata. The id is empty where another
tool set the offset, or the broker is older than Kafka 2.8.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import OffsetSpec

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.topics import Topics

Places = Mapping[int, OffsetAndMetadata]
"""By partition."""

_NOWHERE = OffsetAndMetadata(0, "")


class GapError(HearthcastError):
    def __init__(self, gaps: Mapping[int, str], topic: str, reader: str) -> None:
        super().__init__(
            f"{describe(gaps, topic)}. Nothing is skipped unasked: to go on from the earliest message that is left, "
            f"run `hearthcast accept-loss {reader}` with the same Kafka options"
        )


class Extent(NamedTuple):
    """What a topic holds now."""

    topic: str
    id: str
    earliest: dict[int, int]
    latest: dict[int, int]

    def gaps(self, places: Places) -> dict[int, str]:
        """What is wrong in each partition that cannot be read on. Ask for the extent after the places."""
        found = {}
        for partition, earliest in self.earliest.items():
            offset, topic_id, _ = places.get(partition, _NOWHERE)
            if topic_id and topic_id != self.id:
                found[partition] = "the topic was deleted and made again, with whatever was unread"
            elif offset < earliest:
                found[partition] = f"retention deleted offsets {offset} to {earliest - 1} unread"
            elif offset > (latest := self.latest[partition]):
                found[partition] = f"it ends at offset {latest}, and was read up to {offset}"
        return found

    def past(self, gaps: Mapping[int, str], places: Places) -> dict[int, int]:
        """Each partition's offset to go on from."""
        return {
            partition: earliest if partition in gaps else places.get(partition, _NOWHERE).offset
            for partition, earliest in self.earliest.items()
        }

    def check_unchanged(self, consumer: Any) -> None:
        """Fetches name a topic, and would go on in a new one of that name. The client's metadata has its id."""
        if str(consumer._cluster.topic_id(self.topic) or "") != self.id:
            raise errors.UnknownTopicOrPartitionError(f"{self.topic} is not the topic that it was")


def extent_of(admin: KafkaAdminClient, topic: str) -> Extent:
    (described,) = admin.describe_topics([topic])
    if described["error_code"]:
        raise errors.for_code(described["error_code"])(topic)
    partitions = [TopicPartition(topic, one["partition_index"]) for one in described["partitions"]]

    def offsets(end: OffsetSpec) -> dict[int, int]:
        found = admin.list_partition_offsets(dict.fromkeys(partitions, end))
        return {partition.partition: found[partition].offset for partition in sorted(partitions)}

    topic_id = str(described.get("topic_id") or "")
    return Extent(topic, topic_id, offsets(OffsetSpec.EARLIEST), offsets(OffsetSpec.LATEST))


def gaps_of_the_group(admin: KafkaAdminClient, topics: Topics) -> tuple[Extent, dict[int, str]]:
    """Kafka forgets a group's offsets with their topic, and after a week with no member.

    Workers commit their places before they score anything, so a ledger with no offsets to go with it shows that.
    """
    has_scored = any(extent_of(admin, topics.ledger).latest.values())
    committed = admin.list_group_offsets(topics.group)[topics.group]
    places = {one.partition: place for one, place in committed.items() if one.topic == topics.events}
    extent = extent_of(admin, topics.events)
    if has_scored and not places:
        cause = "the workers' offsets are gone, as the topic was made again or the group expired or was deleted"
        return extent, dict.fromkeys(extent.earliest, cause)
    return extent, extent.gaps(places)


def move_the_group(admin: KafkaAdminClient, topics: Topics) -> dict[int, str]:
    """Returns the gaps that it is now past."""
    extent, gaps = gaps_of_the_group(admin, topics)
    moved = {TopicPartition(extent.topic, one): OffsetAndMetadata(extent.earliest[one], extent.id) for one in gaps}
    for outcome in admin.alter_group_offsets(topics.group, moved).values():
        if outcome in (errors.UnknownMemberIdError, errors.RebalanceInProgressError):
            raise HearthcastError(f"the group {topics.group} still has members; stop every worker first")
        if outcome is not errors.NoError:
            raise outcome(topics.group)
    return gaps


def describe(gaps: Mapping[int, str], topic: str) -> str:
    partitions: dict[str, list[str]] = {}
    for partition, cause in gaps.items():
        partitions.setdefault(cause, []).append(str(partition))
    return "; ".join(f"{topic}, partition {', '.join(some)}: {cause}" for cause, some in partitions.items())
