"""A rival's worker on topics of its own, with a cheap farm before it and a `read_committed` reader after it."""

import subprocess
import time
from contextlib import ExitStack, contextmanager
from itertools import chain, cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from deploy.kafka.broker import Broker
from hearthcast.stream.kafka.cluster import prepare_topics
from tests.benchmarks.peers.libraries import library
from tests.benchmarks.processes import Cost, Meter, pinned, stop
from tests.benchmarks.workload import FIRST_ID
from tests.services import Deployment
from tests.support import COMMAND

kafka, orjson = library("confluent_kafka"), library("orjson")

PARTITIONS = 12
_PATIENCE_SECONDS = 300
_BETWEEN_COMMITS = 0.03
_MESSAGE_FIELDS = {"run", "game_id", "model", "scored_at", "scores"}


@contextmanager
def running_broker():
    with TemporaryDirectory() as scratch:
        broker = Broker(Path(scratch, "kafka")).start()
        try:
            yield broker
        finally:
            broker.stop()


def first_messages(messages, states):
    """As many as hold so many states, from the start again if need be."""
    for message in cycle(messages):
        yield message
        if (states := states - len(message.states)) <= 0:
            return


class Drained(NamedTuple):
    states: int
    worker: Cost
    broker: Cost


class Pipeline(ExitStack):
    def __init__(self, rival, broker, workload, shape, messages):
        super().__init__()
        self.rival, self._broker, self._workload, self._messages = rival, broker, workload, messages
        deployment = Deployment(broker.address, PARTITIONS)
        prepare_topics(deployment.settings)
        self._topics, self._log = deployment.topics, broker.folder / f"{deployment.topics.prefix}.log"
        if rival.forests:
            command = [*rival.peer_command("worker"), "--kafka", broker.address, "--topic-prefix", self._topics.prefix]
            command += ["--shape", shape, "--message-states", round(workload.size / len(messages))]
        else:
            command = [COMMAND, "worker", *deployment.options, "--models", rival.model, "--device", "cpu", "--port", 0]

        connection = {"bootstrap.servers": broker.address, "socket.nagle.disable": True, "log_level": 3}
        sending = {**connection, "compression.type": "lz4", "linger.ms": 5, "queue.buffering.max.messages": 0}
        self._farm = kafka.Producer(sending)
        self._filler = kafka.Producer({**sending, "transactional.id": f"{self._topics.prefix}.farm"})
        self.callback(self._farm.close)
        self.callback(self._filler.close)
        self._filler.init_transactions()
        reading = {"isolation.level": "read_committed", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
        self._reader = kafka.Consumer({**connection, **reading, "group.id": "reader"})
        self.callback(self._reader.close)
        self._reader.assign([kafka.TopicPartition(self._topics.scores, number, 0) for number in range(PARTITIONS)])
        with self._log.open("w") as log:
            self._process = subprocess.Popen(pinned(*command), stdout=log, stderr=log)
        self.callback(stop, self._process)

    def drain(self, states):
        """The backlog is written in one transaction, so the worker sees none of it, and then all."""
        messages, broker = list(first_messages(self._messages, states)), Meter(self._broker.process)
        sent = _numbers(messages)
        self._filler.begin_transaction()
        for number, (key, value, _) in enumerate(messages):
            self._filler.produce(self._topics.events, value, key, -1 if key else number % PARTITIONS)
        self._filler.flush()
        worker = Meter(self._process)
        self._filler.commit_transaction()
        arrivals = self._read(len(sent))
        drained = Drained(len(sent), worker.read(), broker.read())
        self._checked(sent, arrivals)
        return drained

    def bytes_written(self):
        """To the topics of events, scores and the ledger, as the broker keeps them: compressed."""
        topics, data = (self._topics.events, self._topics.scores, self._topics.ledger), self._broker.folder / "data"
        return np.array([sum(file.stat().st_size for file in data.glob(f"{topic}-*/*.log")) for topic in topics])

    def wait_for_start(self):
        self.drain(64)

    def warm(self, seconds):
        """Returns the number of states that take the worker about so long."""
        states = 4096
        while (cost := self.drain(states).worker).wall < seconds / 4:
            states *= 3
        return int(states * seconds / cost.wall)

    def offer(self, rate, seconds):
        """Open-loop: each message has its time, whatever became of those before it.

        Returns when each state was due and when its score was read, in the order of the first.
        """
        states = min(int(rate * seconds), self._workload.size)
        messages = list(first_messages(self._messages, states))
        sent, counts = _numbers(messages), np.array([len(message.states) for message in messages])
        schedule, arrivals, count, done = (counts.cumsum() - counts) / rate, [], 0, 0
        started = time.perf_counter()
        while done < len(messages):
            due = schedule.searchsorted(time.perf_counter() - started, "right")
            for key, value, _ in messages[done:due]:
                self._farm.produce(self._topics.events, value, key)
            done = due
            self._farm.poll(0)
            count += self._receive(arrivals, 0.001)
        arrivals += self._read(len(sent) - count)
        numbers, times = self._checked(sent, arrivals)
        read_at = np.empty(self._workload.size)
        read_at[numbers] = times - started
        return schedule.repeat(counts), read_at[sent]

    def top_rate(self, offered, seconds):
        """States scored a second while more are offered than that: between commits, once a backlog has formed."""
        due_at, read_at = self.offer(offered, seconds)
        times, counts = np.unique(read_at, return_counts=True)
        ends = np.flatnonzero((np.diff(times, append=np.inf) > _BETWEEN_COMMITS) & (times > due_at[-1] / 4))
        if len(ends) < 3:
            raise RuntimeError(f"{self.rival.name} made too few commits to give a rate: use more --seconds and --size")
        # The last batch is only what was left.
        first, last = ends[0], ends[-2]
        return counts[first + 1 : last + 1].sum() / (times[last] - times[first])

    def _receive(self, arrivals, timeout):
        """Notes what has come, and when. Returns how many scores it holds."""
        if (first := self._reader.poll(timeout)) is None:
            return 0
        if first.error():
            raise kafka.KafkaException(first.error())
        values, now = list(map(kafka.Message.value, [first, *self._reader.consume(10_000, 0)])), time.perf_counter()
        arrivals += [(now, value) for value in values]
        return sum(value.count(b'"win_probability"') for value in values)

    def _read(self, count):
        arrivals, deadline = [], time.monotonic() + _PATIENCE_SECONDS
        while count > 0:
            count -= self._receive(arrivals, 0.5)
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(
                    f"{self.rival.name} left {count:,} states unscored:\n{self._log.read_text()[-2000:]}"
                )
        return arrivals

    def _checked(self, sent, arrivals):
        """The number of each score's state, and when it came."""
        games = [orjson.loads(value) for _, value in arrivals]
        if any(game.keys() != _MESSAGE_FIELDS for game in games):
            raise AssertionError(f"{self.rival.name} wrote a message with other fields than {_MESSAGE_FIELDS}")
        owners = np.arange(len(games)).repeat([len(game["scores"]) for game in games])
        scores = pa.Table.from_struct_array(pa.array(list(chain.from_iterable(game["scores"] for game in games))))
        scores = scores.append_column("game_id", pa.array([game["game_id"] for game in games]).take(owners))
        self._workload.check(self.rival, sent, scores)
        numbers = scores["gamestate_id"].cast(pa.int64()).to_numpy() - FIRST_ID
        return numbers, np.array([now for now, _ in arrivals])[owners]


def _numbers(messages):
    return np.fromiter(chain.from_iterable(message.states for message in messages), np.int64)
