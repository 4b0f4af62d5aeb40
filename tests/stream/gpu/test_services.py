"""The worker, the server and hot swaps on a device."""

import sys
import threading
from collections import deque
from contextlib import closing

import pytest
import torch
from prometheus_client import CollectorRegistry

from hearthcast.schemas.errors import DeviceFaultError
from hearthcast.stream.kafka.consumer import GroupConsumer
from hearthcast.stream.kafka.transactions import TransactionalProducer
from hearthcast.stream.kafka.worker import Worker
from hearthcast.stream.metrics import ModelMetrics, WorkerMetrics
from hearthcast.stream.model.device import CPU
from hearthcast.stream.model.gpu import engine
from hearthcast.stream.process.probes import Health
from hearthcast.stream.registry.following import Follower, Models
from hearthcast.stream.registry.kinds import STATES, states_on
from hearthcast.stream.registry.registry import Registry
from tests.services import Deployment
from tests.stream.gpu.small_models import saved
from tests.stream.test_worker import first_batch, ids_of, scored_ids
from tests.support import ROOT, line, lines, states, wait_for


@pytest.fixture(scope="module")
def folders(small, tmp_path_factory):
    return [saved(small, tmp_path_factory.mktemp("models") / version) for version in ("old", "new")]


@pytest.fixture
def registry(folders, tmp_path):
    registry = Registry(tmp_path / "models", create=True)
    registry.promote_folder(STATES, folders[0])
    return registry


@pytest.fixture
def deployment(kafka):
    return Deployment(kafka, partitions=1)


@pytest.fixture
def start_breakable(start, registry, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    program = [sys.executable, "-m", "tests.stream.gpu.breakable"]
    environment = {"BREAK_AT": str(tmp_path / "broken"), "TRITON_INTERPRET": "1"}
    options = ["--models", tmp_path / "models", "--device", "cuda"]
    return lambda *arguments: start(*arguments, *options, env=environment, program=program).ready()


class Turns:
    """A worker that is turned by hand, and takes three messages at a time."""

    def __init__(self, deployment, blend, consumer, producer):
        self.metrics, self.consumer, self.producer, self.in_hand = WorkerMetrics(), consumer, producer, deque()
        self.worker = Worker(deployment.settings, Models(blend, [], self.metrics.models), 1, self.metrics, Health())

    def progress(self):
        """After the next turn that changes either: the states committed, and the offsets in hand."""
        before = self._now()
        wait_for(lambda: self.turn() != before, "a batch")
        return self._now()

    def turn(self):
        self.worker.turn(self.consumer, self.producer, self.in_hand)
        return self._now()

    def _now(self):
        offsets = [message.offset for one in self.in_hand for message in one.taken.messages]
        return self.metrics.registry.get_sample_value("hearthcast_states_total"), offsets


@pytest.fixture
def turns_of(deployment, monkeypatch):
    """With nine states on the topic."""
    monkeypatch.setattr("hearthcast.stream.kafka.batching.MAX_MESSAGES", 3)
    # So that a busy machine cannot make a backlog look empty.
    monkeypatch.setattr("hearthcast.stream.kafka.consumer._BACKLOG_POLL_MS", 30_000)
    deployment.send(map(line, states(9)))
    with (
        closing(GroupConsumer(deployment.settings)) as consumer,
        closing(TransactionalProducer(deployment.settings, deployment.topics.prefix)) as producer,
    ):
        yield lambda blend: Turns(deployment, blend, consumer, producer)


def test_batch_stays_on_the_device_only_under_a_backlog_and_is_scored_once(turns_of, deployment, small, device):
    turns = turns_of(small.on(device))
    assert [turns.progress() for _ in range(3)] == [(0, [0, 1, 2]), (3, [3, 4, 5]), (9, [])]
    assert scored_ids(deployment, 9) == ids_of(states(9))


def test_cpu_commits_each_batch_before_it_takes_the_next(turns_of, small):
    turns = turns_of(small.on(CPU))
    assert [turns.progress() for _ in range(3)] == [(3, []), (6, []), (9, [])]


def test_rebalance_drops_the_batch_on_the_device_and_it_is_scored_once(turns_of, deployment, small, device):
    turns = turns_of(small.on(device))
    assert [turns.progress() for _ in range(2)] == [(0, [0, 1, 2]), (3, [3, 4, 5])]
    turns.consumer._consumer._coordinator.request_rejoin()
    assert [turns.progress() for _ in range(3)] == [(3, []), (3, [3, 4, 5]), (9, [])]
    assert scored_ids(deployment, 9) == ids_of(states(9))


def test_worker_that_is_told_to_stop_commits_the_batch_on_the_device(deployment, small, device, monkeypatch):
    monkeypatch.setattr("hearthcast.stream.kafka.batching.MAX_MESSAGES", 3)
    monkeypatch.setattr("hearthcast.stream.kafka.consumer._BACKLOG_POLL_MS", 30_000)
    deployment.send(map(line, states(9)))
    stop, metrics = threading.Event(), WorkerMetrics()

    class Interrupted(Worker):
        def turn(self, consumer, producer, in_hand):
            super().turn(consumer, producer, in_hand)
            if in_hand:
                stop.set()

    Interrupted(deployment.settings, Models(small.on(device), [], metrics.models), 1, metrics, Health()).run(stop)
    assert scored_ids(deployment, 3) == ids_of(states(3))
    with closing(GroupConsumer(deployment.settings)) as successor:
        assert first_batch(successor).messages[0].offset == 3


def test_device_fault_stops_the_worker_with_nothing_of_its_batch_committed(start_breakable, deployment, tmp_path):
    good, doomed = states(5), states(5, start=5)
    deployment.send([lines(good)])
    worker = start_breakable("worker", *deployment.options)
    wait_for(lambda: worker.metric("hearthcast_states_total") == 5, "the first batch")
    assert worker.metric("hearthcast_device_info", device="the interpreter") == 1

    (tmp_path / "broken").touch()
    deployment.send([lines(doomed)])
    assert worker.process.wait(90) == 2
    assert "hearthcast: the interpreter failed: CUDA error: uncorrectable ECC error" in worker.log
    assert scored_ids(deployment, 5) == ids_of(good)
    with closing(GroupConsumer(deployment.settings)) as successor:
        assert [message.value for message in first_batch(successor).messages] == [lines(doomed)]


def test_server_swaps_models_on_the_device_and_ends_at_its_fault(start_breakable, registry, folders, tmp_path):
    server = start_breakable("serve", "--data", tmp_path / "data")
    registry.promote_folder(STATES, folders[1])
    wait_for(lambda: server.get("/v1/health")["model"] == "new", "the swap")
    server.post(states(3))
    assert server.metric("hearthcast_device_seconds_total") > 0
    assert server.metric("hearthcast_device_info", device="the interpreter") == 1

    (tmp_path / "broken").touch()
    answer = server.http.post("/v1/events", content=lines(states(3)))
    assert (answer.status_code, "ECC" in answer.text) == (503, True)
    assert server.process.wait(90) == 2
    assert "hearthcast: the interpreter failed: CUDA error: uncorrectable ECC error" in server.log


def test_swap_without_memory_keeps_the_old_model_but_a_fault_is_no_refusal(registry, folders, device, monkeypatch):
    def fail(*_):
        raise error

    def follow():
        return Follower(registry, states_on(device), ModelMetrics(CollectorRegistry()))

    follower = follow()
    registry.promote_folder(STATES, folders[1])
    monkeypatch.setattr(engine, "DeviceEnsemble", fail)
    error = torch.OutOfMemoryError("no room")
    follower.look(0)
    assert follower.model.version == "old"
    assert f"{device.name} is out of memory" in follower.problem

    error = torch.AcceleratorError("CUDA error: an illegal memory access")
    for load in (lambda: follower.look(60), follow):
        with pytest.raises(DeviceFaultError, match="illegal memory access"):
            load()
