import json
import threading
import time
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from kafka.errors import KafkaError
from kafka.future import Future

from hearthcast.schemas.ledger import TABLES, all_scores
from hearthcast.stream.encoding.arrow import arrow_stream
from hearthcast.stream.kafka.cluster import prepare_topics
from hearthcast.stream.kafka.consumer import GroupConsumer
from hearthcast.stream.kafka.ledger_messages import from_messages
from hearthcast.stream.kafka.outputs import Output
from hearthcast.stream.kafka.transactions import TransactionalProducer
from tests.services import Deployment
from tests.support import hearthcast, line, lines, read_csv, sample, states, table_of, wait_for


def ids_of(some):
    return sorted(str(state["gamestate_id"]) for state in some)


def scored_ids(deployment, count):
    return sorted(state for _, _, state, _ in deployment.wait_for_scores(count))


def partitions_of(worker):
    return [one for one in worker.samples() if one.name == "hearthcast_consumer_lag_messages"]


def first_batch(consumer):
    return wait_for(lambda: (taken := consumer.take()).messages and taken, "a batch")


def test_two_workers_give_one_score_for_each_published_state_equal_to_the_commands(deployment, start, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(lines(states(5000)))
    pq.write_table(table_of(states(5000, start=5000)), tmp_path / "b.parquet")
    files = [tmp_path / "a.jsonl", tmp_path / "b.parquet"]
    workers = [start("worker", *deployment.options) for _ in range(2)]
    wait_for(lambda: all(len(partitions_of(worker.ready())) == 2 for worker in workers), "an even share")
    hearthcast("publish", *files, *deployment.options)
    deployment.wait_for_scores(10_000)
    assert all(worker.metric("hearthcast_states_total") > 0 for worker in workers)
    assert [worker.stop() for worker in workers] == [0, 0]
    assert "Without --models" in workers[0].log

    scores, expected = deployment.scores(), read_csv(hearthcast("score", *files).stdout)
    assert len(scores) == len(expected) == 10_000
    assert {(game, state): chance for _, game, state, chance in scores} == pytest.approx(
        {(row["game_id"], row["gamestate_id"]): float(row["win_probability"]) for row in expected}, abs=1e-5
    )


def test_bad_records_become_dead_letters_and_everything_is_counted(deployment, start, starter):
    good, bad = states(30), line({**states(1)[0], "turn": "one"})
    good[0]["player"]["hand"][0].update(name="Not Yet Printed", id=0)
    messages = [
        (b"g", lines(good[:10]) + bad + b"\n" + lines(good[10:20])),
        (b"g", None),
        (b"g", b"\xff\xfe" * 500_000),
        arrow_stream(table_of(good[20:])),
        lines([*sample("deck", 1), *sample("result", 2)]),
    ]
    places = deployment.send(messages, compression_type="snappy")
    worker = start("worker", *deployment.options).ready()
    assert scored_ids(deployment, 30) == ids_of(good)
    wait_for(lambda: worker.metric("hearthcast_results_total") == 2, "the results")

    letters = [json.loads(message.value) for message in deployment.read(deployment.topics.dead_letters)]
    mistyped, empty, huge = sorted(letters, key=lambda letter: letter["origin"]["offset"])
    origin = {"topic": deployment.topics.events, "partition": places[0].partition, "offset": places[0].offset}
    assert mistyped["origin"] == {**origin, "record": 11, "line": 11}
    assert (mistyped["field"], mistyped["reason"], mistyped["payload"]) == (
        "turn",
        "wrong_type",
        bad.decode(),
    )
    assert (empty["reason"], huge["truncated"], huge["size"]) == ("empty", True, 1_000_000)

    ledger = from_messages(deployment.read(deployment.topics.ledger))
    assert all(table.schema == TABLES[name] for name, table in ledger.items())
    assert [len(table) for table in (all_scores(ledger), ledger["results"], ledger["decks"], ledger["rejects"])] == [
        30,
        2,
        1,
        3,
    ]

    assert worker.metric("hearthcast_publish_to_score_seconds_count") == 30
    assert worker.metric("hearthcast_rejects_total", reason="wrong_type") == 1
    assert worker.metric("hearthcast_unknown_cards_total") == 1
    assert worker.metric("hearthcast_model_info", version=starter.version) == 1
    assert worker.metric("hearthcast_stage_duration_seconds_count", stage="commit") >= 1
    assert worker.metric("hearthcast_consumer_lag_messages") == 0
    assert (worker.status("/livez"), worker.status("/nothing")) == (200, 404)


def test_flood_of_rejects_is_committed_in_parts_and_holds_nothing_back(deployment, start):
    deployment.send([(b"g", b"{}\n" * 20_000)] * 4 + [(b"g", lines(states(20)))])
    worker = start("worker", *deployment.options)
    assert scored_ids(deployment, 20) == ids_of(states(20))
    wait_for(lambda: worker.metric("hearthcast_rejects_total") == 80_000, "every reject to be counted")
    assert worker.metric("hearthcast_batch_states_count") >= 4


def test_failed_send_commits_neither_outputs_nor_offsets(deployment):
    deployment.send([b"{}"])
    outputs = [Output(deployment.topics.scores, b"fits"), Output(deployment.topics.scores, b"x" * 2**21)]
    with closing(GroupConsumer(deployment.settings)) as consumer:
        producer = TransactionalProducer(deployment.settings, deployment.topics.prefix)
        with closing(producer), pytest.raises(KafkaError):
            producer.commit(first_batch(consumer), outputs)
    TransactionalProducer(deployment.settings, deployment.topics.prefix).close()
    with closing(GroupConsumer(deployment.settings)) as consumer:
        assert [message.value for message in first_batch(consumer).messages] == [b"{}"]
    assert not deployment.read(deployment.topics.scores)


def test_worker_that_lost_its_partitions_cannot_commit(deployment):
    deployment.send([b"{}"])
    with closing(GroupConsumer(deployment.settings)) as consumer:
        stale = first_batch(consumer)
    with (
        closing(GroupConsumer(deployment.settings)) as successor,
        closing(TransactionalProducer(deployment.settings, deployment.topics.prefix)) as producer,
    ):
        first_batch(successor)
        with pytest.raises(KafkaError, match="metadata mismatch"):
            producer.commit(stale, [Output(deployment.topics.scores, b"twice")])
    assert len(deployment.read(deployment.topics.scores, "read_uncommitted")) == 1
    assert not deployment.read(deployment.topics.scores)


def test_offsets_that_an_earlier_poll_gave_up_waiting_for_are_not_taken_for_the_committed_ones(kafka):
    deployment = Deployment(kafka, partitions=1)
    deployment.send([b"first"])
    with (
        closing(GroupConsumer(deployment.settings)) as consumer,
        closing(TransactionalProducer(deployment.settings, deployment.topics.prefix)) as producer,
    ):
        taken, coordinator = first_batch(consumer), consumer._consumer._coordinator
        partitions = list(taken.offsets)
        late_answer = Future().success(coordinator.fetch_committed_offsets(partitions))
        coordinator._offset_fetch_futures[frozenset(partitions)] = late_answer
        producer.commit(taken, [])
        coordinator.request_rejoin()
        deployment.send([b"second"])
        assert [message.value for message in first_batch(consumer).messages] == [b"second"]


def test_join_that_outlasts_a_short_poll_is_not_thrown_away(deployment, monkeypatch):
    monkeypatch.setattr("hearthcast.stream.kafka.consumer._IDLE_POLL_MS", 1)
    prepare_topics(deployment.settings)
    done, shares = threading.Event(), {}

    def member(number):
        with closing(GroupConsumer(deployment.settings)) as consumer:
            while not done.is_set():
                consumer.take()
                shares[number] = list(consumer.lag())
                time.sleep(0.2)

    members = [threading.Thread(target=member, args=[number], daemon=True) for number in range(2)]
    for thread in members:
        thread.start()
    try:
        wait_for(lambda: sorted(shares.values()) == [[0, 1], [2, 3]], "both members to hold partitions", 20)
    finally:
        done.set()
    for thread in members:
        thread.join()


def test_publish_sends_the_rest_when_a_record_is_too_large(deployment):
    text = lines([*states(2), {"padding": "x" * 10**6}, *states(2, start=2)])
    done = hearthcast("publish", "-", *deployment.options, input=text, status=1)
    assert "standard input:3: not sent" in done.stderr
    sent = b"".join(message.value for message in deployment.read(deployment.topics.events))
    assert sorted(sent.splitlines()) == sorted(map(line, states(4)))
