"""Batching, health and the thread budget, with no broker and no sleep."""

from types import SimpleNamespace

import pytest

from hearthcast.stream.kafka.batching import MAX_BYTES, MAX_MESSAGES, MAX_SIP, Gathering
from hearthcast.stream.process.probes import STALL_SECONDS, Health
from hearthcast.stream.process.threads import cpu_budget


def gather(sizes, expected_size):
    backlog, batch = [SimpleNamespace(serialized_value_size=size) for size in sizes], Gathering(expected_size)
    while backlog and (room := batch.room()):
        batch.add(backlog[:room])
        del backlog[:room]
    return batch


@pytest.mark.parametrize("size", [-1, 0, 200])
def test_backlog_of_small_messages_fills_a_batch_by_count(size):
    assert len(gather([size] * 3 * MAX_MESSAGES, MAX_BYTES).messages) == MAX_MESSAGES


def test_backlog_of_large_messages_fills_a_batch_by_bytes():
    assert 0.9 * MAX_BYTES < gather([900_000] * 100, 900_000).size <= MAX_BYTES


def test_sudden_large_messages_overshoot_by_one_sip_at_most():
    assert len(gather([900_000] * 1000, 200).messages) == MAX_SIP


def test_message_larger_than_a_batch_is_still_taken():
    assert len(gather([2 * MAX_BYTES] * 3, 2 * MAX_BYTES).messages) == 1


def test_stalled_loop_is_neither_live_nor_ready():
    now = 0
    health = Health(lambda: now)
    assert (health.live, health.ready) == (True, False)
    health.report(ready=True)
    assert (health.live, health.ready) == (True, True)
    now = STALL_SECONDS
    assert (health.live, health.ready) == (False, False)


@pytest.mark.parametrize(("quota", "cores"), [("150000 100000", 2), ("50000 100000", 1), ("max 100000", 16)])
def test_thread_budget_respects_a_container_quota(quota, cores, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    (tmp_path / "cpu.max").write_text(quota + "\n")
    assert cpu_budget(tmp_path) == cores
