"""What Kafka deleted before it was read is an error, until the operator accepts the loss."""

import signal
from contextlib import closing

import pytest
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError

from hearthcast.stream.kafka.cluster import administering, prepare_topics
from hearthcast.stream.kafka.consumer import reader_config
from hearthcast.stream.kafka.gaps import Extent, extent_of
from hearthcast.stream.kafka.producers import close_producer, writer_config
from tests.services import Deployment
from tests.support import line, states, wait_for


class Pipeline:
    """One partition, and states that are numbered in the order of their publishing."""

    def __init__(self, deployment, processes, admin):
        self.deployment, self.processes, self.admin = deployment, processes, admin
        self.topics, self.published = deployment.topics, 0
        self.options = {"workers": deployment.options, "store": [*deployment.options, "--data", processes.folder / "d"]}

    def start(self, reader):
        return self.processes.service("worker" if reader == "workers" else "serve", *self.options[reader])

    def refuses(self, reader, cause, running=None):
        process = (running or self.start(reader)).process
        assert process.wait() == 2, process.log
        assert cause in process.log
        assert f"run `hearthcast accept-loss {reader}`" in process.log

    def accept(self, reader, status=0):
        done = self.processes.run("accept-loss", reader, *self.options[reader], status=status)
        return done.output.decode() + done.log

    def publish(self, count):
        some = states(count)
        self.deployment.send(line({**one, "gamestate_id": number}) for number, one in enumerate(some, self.published))
        self.published += count

    def score(self, count):
        before = len(self.deployment.scores())
        self.publish(count)
        self.deployment.wait_for_scores(before + count)

    def scored(self, count):
        return [int(state) for _, _, state, _ in self.deployment.wait_for_scores(count)]

    def end_of(self, topic):
        return extent_of(self.admin, topic).latest[0]

    def expire(self, topic):
        """As retention would."""
        self.admin.delete_records({TopicPartition(topic, 0): self.end_of(topic)})

    def make_again(self, topic):
        self.admin.delete_topics([topic])
        wait_for(lambda: topic not in self.admin.list_topics(), "the topic to go")
        prepare_topics(self.deployment.settings)

    def committed(self):
        return [place.offset for place in self.admin.list_group_offsets(self.topics.group)[self.topics.group].values()]

    def wait_for_store(self, store, count):
        wait_for(lambda: store.ready().get("/v1/summary")["states"] == count, f"{count} stored states")


@pytest.fixture
def pipeline(kafka, processes):
    deployment = Deployment(kafka, partitions=1)
    prepare_topics(deployment.settings)
    with administering(deployment.settings) as admin:
        yield Pipeline(deployment, processes, admin)


def test_events_that_expired_unread_stop_the_workers_but_markers_do_not(pipeline):
    events, worker = pipeline.topics.events, pipeline.start("workers")
    with closing(KafkaProducer(**writer_config(pipeline.deployment.settings), transactional_id=events)) as farm:
        farm.init_transactions()
        for end in (farm.commit_transaction, farm.abort_transaction):
            farm.begin_transaction()
            farm.send(events, line({**states(1)[0], "gamestate_id": -1})).get(60)
            end()
    pipeline.scored(1)
    wait_for(lambda: pipeline.committed() == [4], "an offset past both transactions")
    assert worker.stop() == 0
    pipeline.expire(events)
    assert "Nothing unread is missing" in pipeline.accept("workers")

    pipeline.publish(3)
    pipeline.expire(events)
    pipeline.publish(2)
    pipeline.refuses("workers", "partition 0: retention deleted offsets 4 to 6 unread")
    config = {**reader_config(pipeline.deployment.settings), "auto_offset_reset": "earliest"}
    with closing(KafkaConsumer(events, **config, group_id=pipeline.topics.group)) as member:
        wait_for(lambda: member.poll(60_000), "another member to join")
        assert "stop every worker first" in pipeline.accept("workers", status=2)
    assert "Accepted" in pipeline.accept("workers")
    pipeline.start("workers")
    assert pipeline.scored(3) == [-1, 3, 4]


def test_events_topic_that_was_made_again_stops_a_running_worker_and_a_new_one(pipeline):
    worker = pipeline.start("workers")
    pipeline.score(2)
    worker.process.send_signal(signal.SIGSTOP)
    pipeline.make_again(pipeline.topics.events)
    pipeline.publish(4)
    wait_for(
        lambda: not pipeline.admin.describe_groups([pipeline.topics.group])[pipeline.topics.group]["members"],
        "its session to end",
    )
    worker.process.send_signal(signal.SIGCONT)
    pipeline.refuses("workers", "made again", worker)
    pipeline.refuses("workers", "made again")
    assert pipeline.scored(2) == [0, 1]
    pipeline.accept("workers")
    pipeline.start("workers")
    assert pipeline.scored(6) == [0, 1, 2, 3, 4, 5]


def test_ledger_that_expired_unread_or_was_made_again_stops_the_store(pipeline):
    ledger, store = pipeline.topics.ledger, pipeline.start("store")
    worker = pipeline.start("workers")
    pipeline.score(2)
    pipeline.wait_for_store(store, 2)
    wait_for(lambda: store.metric("hearthcast_store_lag_messages") == 0, "the store to pass the last marker")
    assert store.stop() == 0
    pipeline.expire(ledger)
    assert "Nothing unread is missing" in pipeline.accept("store")

    pipeline.score(3)
    wait_for(lambda: pipeline.committed() == [5], "the commit")
    pipeline.expire(ledger)
    pipeline.refuses("store", f"{ledger}, partition 0: retention deleted offsets")
    assert "Accepted" in pipeline.accept("store")
    store = pipeline.start("store")
    pipeline.score(4)
    pipeline.wait_for_store(store, 6)

    # The new topic grows past the store's offset while the store is not looking.
    assert worker.stop() == 0
    store.process.send_signal(signal.SIGSTOP)
    read_up_to = pipeline.end_of(ledger)
    pipeline.make_again(ledger)
    pipeline.start("workers")
    while pipeline.end_of(ledger) <= read_up_to:
        pipeline.score(1)
    store.process.send_signal(signal.SIGCONT)
    pipeline.refuses("store", "deleted and made again", store)
    pipeline.accept("store")
    pipeline.wait_for_store(pipeline.start("store"), pipeline.published - 3)


def test_client_does_not_make_the_broker_create_a_missing_topic(pipeline):
    missing = f"{pipeline.topics.prefix}.missing"
    producer = KafkaProducer(**writer_config(pipeline.deployment.settings), max_block_ms=1000)
    with pytest.raises(KafkaError):
        producer.send(missing, b"{}").get(60)
    close_producer(producer)
    assert missing not in pipeline.admin.list_topics()


@pytest.mark.parametrize(
    ("offset", "topic_id", "cause"),
    [(5, "id", None), (9, "", None), (4, "id", "offsets 4 to 4"), (10, "", "ends at"), (7, "other", "made again")],
)
def test_only_a_place_within_the_same_topic_can_be_read_on(offset, topic_id, cause):
    extent = Extent("events", "id", {0: 5, 1: 0, 2: 3}, {0: 9, 1: 9, 2: 9})
    gaps = extent.gaps(places := {0: OffsetAndMetadata(offset, topic_id)})
    assert cause in gaps[0] if cause else 0 not in gaps
    assert (1 in gaps, 2 in gaps) == (False, True)
    assert extent.past(gaps, places) == {0: 5 if cause else offset, 1: 0, 2: 3}
