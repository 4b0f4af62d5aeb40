"""Hearthcast under load, on Kafka or embedded, with what it takes to wait for it to recover and to recount it."""

import json
import logging
import random
import shutil
import uuid
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial

import httpx
from kafka.errors import KafkaError

from hearthcast.stream.kafka.cluster import UnreachableError, administering
from hearthcast.stream.kafka.gaps import extent_of
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.registry.registry import Registry
from tests.faults.checker import Checker
from tests.faults.farms import HttpFarm, KafkaFarm
from tests.faults.launcher import Forked, ForkedService
from tests.faults.steps import PATIENCE_SECONDS
from tests.registries import shifted_starter
from tests.support import wait_for


class Processes:
    """Ends whatever it started."""

    def __init__(self, folder):
        self.folder, self._started = folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()

    def service(self, *arguments, **options):
        self._started.append((service := ForkedService(self.folder, *arguments, **options)).process)
        return service

    def command(self, *arguments, killed_at=None):
        log = self.folder / f"{arguments[0]}-{uuid.uuid4().hex}.log"
        self._started.append(Forked(arguments, log, killed_at=killed_at))
        return self._started[-1]

    def run(self, *arguments, status=0):
        process = self.command(*arguments)
        assert process.wait(900) == status, process.log
        assert "Traceback" not in process.log, process.log
        return process


class Rig(Processes):
    def __init__(self, folder, seed, options=()):
        super().__init__(folder)
        self.random, self.options, self.workers, self.sabotage = random.Random(seed), options, [], {}
        self.data, self.registry = folder / "data", Registry(folder / "models", create=True)
        self.model_folders = [shifted_starter(folder / f"shifted-{shift}", shift) for shift in (1, 2)]
        self.models = [load_model(), *map(load_model, self.model_folders)]

    def __exit__(self, *_):
        self.farm.abandon()
        super().__exit__()

    def start_store(self):
        options = [*self.options, "--data", self.data, "--models", self.registry.root]
        self.store = self.service("serve", *options, sabotage=self.sabotage.get("serve"))

    def replace_store(self, backup=None):
        self.store.process.kill()
        self.store.process.wait()
        self.store.http.close()
        if backup:
            shutil.rmtree(self.data)
            self.run("restore", backup, "--data", self.data)
        self.start_store()

    def wait(self, condition, what):
        """No process may end by itself meanwhile."""

        def holds():
            self.farm.check()
            for service in (self.store, *self.workers):
                assert service.process.poll() is None, service.log
            with suppress(httpx.TransportError, KafkaError, UnreachableError):
                return condition()

        return wait_for(holds, f"{what}; the logs are in {self.folder}", PATIENCE_SECONDS)


class EmbeddedRig(Rig):
    def __init__(self, folder, seed, states_a_second):
        super().__init__(folder, seed)
        self.farm = HttpFarm(lambda: self.store.url, states_a_second)

    def start(self):
        self.start_store()
        self.farm.start()

    def recover(self):
        before = self.farm.messages
        self.wait(lambda: self.farm.messages > before + 1, "the server to acknowledge events")

    def recount(self):
        self.recover()
        self.farm.finish()
        checker = Checker(Counter(range(self.farm.messages)), self.models)
        checker.check_store(self.store)
        return checker


class KafkaRig(Rig):
    def __init__(self, folder, seed, states_a_second, deployment, cluster=None):
        super().__init__(folder, seed, deployment.options)
        self.deployment, self.topics, self.cluster = deployment, deployment.topics, cluster
        self.farm = KafkaFarm(deployment.settings, states_a_second)
        self._closing, self._admin = ExitStack(), None
        # The farm's client would log every attempt to reach a broker that is down.
        logger = logging.getLogger("kafka")
        self._unmute = partial(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)

    def __exit__(self, *_):
        self._closing.close()
        super().__exit__()
        self._unmute()

    def start(self, workers=2):
        self.start_store()
        for _ in range(workers):
            self.add_worker()
        self.farm.start()

    def add_worker(self):
        options = [*self.options, "--models", self.registry.root]
        self.workers.append(self.service("worker", *options, sabotage=self.sabotage.get("worker")))

    def take_worker(self):
        """One at random, which is then allowed to end."""
        return self.workers.pop(self.random.randrange(len(self.workers)))

    def ask(self, question):
        try:
            self._admin = self._admin or self._closing.enter_context(administering(self.deployment.settings))
            return question(self._admin)
        except KafkaError:
            self._closing.close()
            self._admin = None
            raise

    def recover(self):
        """Every worker commits again, and what has been published to every partition reaches the store."""
        before, scored = self.farm.messages, {}

        def has_scored(worker):
            return (count := worker.metric("hearthcast_states_total")) > scored.setdefault(worker, count)

        self.wait(lambda: self.farm.messages > before, "the farm to publish")
        self.wait(lambda: all([*map(has_scored, self.workers)]), "every worker to commit")
        self.drain()

    def drain(self):
        events = self._ends(self.topics.events)
        self.wait(lambda: _reaches(self._committed(), events), "the workers to catch up")
        ledger, stored = self._ends(self.topics.ledger), self.folder / "stored.json"
        self.wait(lambda: stored.exists() and _reaches(json.loads(stored.read_text()), ledger), "the store to catch up")

    def recount(self):
        self.recover()
        self.farm.finish()
        self.drain()
        while self.workers:
            worker = self.workers.pop()
            assert worker.stop() == 0, worker.log
        self.drain()
        times = Counter(int(message.key) for message in self.deployment.each(self.topics.events))
        checker = Checker(times, self.models)
        checker.note("acknowledged messages lost", len(set(range(self.farm.messages)) - set(times)))
        checker.check_scores(self.deployment.each(self.topics.scores))
        self.wait(lambda: not self.store.metric("hearthcast_store_unsent_letters"), "the store's own letters")
        checker.check_letters(self.deployment.each(self.topics.dead_letters))
        checker.check_store(self.store)
        return checker

    def _ends(self, topic):
        return self.wait(lambda: self.ask(lambda admin: extent_of(admin, topic).latest), f"the ends of {topic}")

    def _committed(self):
        places = self.ask(lambda admin: admin.list_group_offsets(self.topics.group)[self.topics.group])
        return {str(partition.partition): place.offset for partition, place in places.items()}


def _reaches(offsets, ends):
    return all(offsets.get(str(partition), 0) >= end for partition, end in ends.items())
