"""A worker's membership of the consumer group, from which it takes micro-batches."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from hearthcast.stream.kafka.batching import MAX_BYTES, Gathering
from hearthcast.stream.kafka.cluster import administering, network_client
from hearthcast.stream.kafka.gaps import Extent, GapError, gaps_of_the_group
from hearthcast.stream.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

SESSION_TIMEOUT_MS = 10_000
_JOIN_TIMEOUT_MS = 90_000
_IDLE_POLL_MS = 500
_BACKLOG_POLL_MS = 20


class Taken(NamedTuple):
    """Messages, in order within each partition, and the generation of the group that they were read in."""

    messages: list[Any]
    group: Any
    topic_id: str = ""
    passed: Mapping[TopicPartition, int] = {}
    """Offsets to commit in partitions that gave no message: a first place, or one past transactions' markers."""

    @property
    def offsets(self) -> dict[TopicPartition, OffsetAndMetadata]:
        ends = {(message.topic, message.partition): message.offset + 1 for message in self.messages}
        reached = {**self.passed, **{TopicPartition(*partition): end for partition, end in ends.items()}}
        return {partition: OffsetAndMetadata(offset, self.topic_id) for partition, offset in reached.items()}


def reader_config(settings: KafkaSettings) -> dict[str, Any]:
    return {
        **settings.client_config(),
        "enable_auto_commit": False,
        "auto_offset_reset": "none",
        "isolation_level": "read_committed",
        "kafka_client": network_client,
        "metadata_max_age_ms": 2_000,
        "fetch_max_bytes": MAX_BYTES,
        "fetch_max_wait_ms": 100,
        "metrics_enabled": False,
    }


class GroupConsumer:
    def __init__(self, settings: KafkaSettings) -> None:
        self._consumer = KafkaConsumer(
            **reader_config(settings),
            group_id=settings.topics.group,
            session_timeout_ms=SESSION_TIMEOUT_MS,
            heartbeat_interval_ms=1_000,
            max_poll_interval_ms=60_000,
        )
        # A poll gives a join only its own timeout, and throws away one that ends between two polls,
        # which can leave a group without partitions for good. So every join is seen through.
        coordinator = self._consumer._coordinator
        join = coordinator.ensure_active_group
        coordinator.ensure_active_group = lambda timeout_ms=None: join(timeout_ms=_JOIN_TIMEOUT_MS)
        # Each poll would else wait for the client's own thread, only to hear that the coordinator is still known.
        find = coordinator.ensure_coordinator_ready
        coordinator.ensure_coordinator_ready = lambda timeout_ms=None: (
            not coordinator.coordinator_unknown() or find(timeout_ms)
        )
        self._consumer.subscribe([settings.topics.events])
        self._settings, self._extent = settings, Extent(settings.topics.events, "", {}, {})
        self._group: Any = None
        self._expected_size = MAX_BYTES
        self._positions: dict[TopicPartition, int] = {}

    @property
    def joined(self) -> bool:
        coordinator = self._consumer._coordinator
        heard = not coordinator.coordinator_unknown() and not coordinator.heartbeat.session_timeout_expired()
        return self._group is not None and heard

    @property
    def has_backlog(self) -> bool:
        """A partition's last offset may be only a transaction's marker."""
        return any(self._behind(partition) > 1 for partition in self._positions)

    def owns(self, taken: Taken) -> bool:
        """False once a rebalance has sent this consumer back to the committed offsets."""
        return taken.group is self._group

    def take(self, wait: bool = True) -> Taken:
        """May wait briefly for a first message, then adds only those that the broker already has."""
        batch, timeout = Gathering(self._expected_size), _IDLE_POLL_MS if wait else _BACKLOG_POLL_MS
        before = dict(self._positions)
        while room := batch.room():
            try:
                fetched = self._consumer.poll(timeout, room)
            except (errors.NoOffsetForPartitionError, errors.OffsetOutOfRangeError):
                self._group = None
            group = self._consumer.group_metadata()
            if self._group is None or _generation(group) != _generation(self._group):
                return self._rewind(group)
            for partition, messages in fetched.items():
                batch.add(messages)
                self._positions[partition] = messages[-1].offset + 1
            if not fetched or not self.has_backlog:
                break
            timeout = _BACKLOG_POLL_MS
        self._expected_size = batch.largest or self._expected_size
        if self._positions:
            self._extent.check_unchanged(self._consumer)
        return Taken(batch.messages, self._group, self._extent.id, self._pass_markers(before))

    def lag(self) -> dict[int, int]:
        """For each partition of this worker, how many offsets it has yet to read."""
        return {partition.partition: self._behind(partition) for partition in self._positions}

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=3_000)

    def _behind(self, partition: TopicPartition) -> int:
        return max((self._consumer.highwater(partition) or 0) - self._positions[partition], 0)

    def _pass_markers(self, before: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
        """A farm's transaction markers and aborted messages take up offsets, but are neither lag nor a loss."""
        passed = {}
        for partition, offset in before.items():
            idle = self._positions[partition] == offset and self._behind(partition)
            if idle and (position := self._consumer.position(partition, 0) or 0) > offset:
                passed[partition] = self._positions[partition] = position
        return passed

    def _rewind(self, group: Any) -> Taken:
        """After a rebalance, drop what is in hand and go on from the committed offsets.

        The client keeps its position in a partition that it is given again, though another worker
        may have had that partition in between.
        """
        self._group, self._positions = None, {}
        if group.generation_id < 0:
            return Taken([], group)
        partitions, first_places = sorted(self._consumer.assignment()), {}
        # The client keeps the answer that a poll gave up waiting for, and would give it now, however old it is.
        self._consumer._coordinator._offset_fetch_futures.clear()
        # Unlike the admin client's answer, this one waits for the last owner's transaction to end.
        committed = self._consumer._coordinator.fetch_committed_offsets(partitions, _JOIN_TIMEOUT_MS)
        with administering(self._settings) as admin:
            self._extent, gaps = gaps_of_the_group(admin, self._settings.topics)
        # Another worker's offsets may have been in a transaction, so each answers for its own partitions.
        if gaps := {one.partition: gaps[one.partition] for one in partitions if one.partition in gaps}:
            raise GapError(gaps, self._extent.topic, "workers")
        for partition in partitions:
            place = committed.get(partition)
            self._positions[partition] = place.offset if place else 0
            self._consumer.seek(partition, self._positions[partition])
            if not place or place.metadata != self._extent.id:
                first_places[partition] = self._positions[partition]
        self._group = group
        log.info("Reading partitions %s", [partition.partition for partition in partitions])
        return Taken([], group, self._extent.id, first_places)


def _generation(group: Any) -> tuple[int, str]:
    return group.generation_id, group.member_id
