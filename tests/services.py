"""Real processes for tests: Hearthcast's servers, and a farm and a dashboard's reader on Kafka."""

import json
import os
import shutil
import subprocess
import uuid
from contextlib import closing
from ipaddress import ip_address
from pathlib import Path

import httpx
import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from deploy.kafka.broker import Broker, UnavailableError, free_port
from hearthcast.stream.kafka.cluster import network_client, prepare_topics
from hearthcast.stream.kafka.settings import KafkaSettings
from tests.support import COMMAND, lines, wait_for


def unavailable(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(f"NOT TESTED: {reason}")


def new_broker(folder, **options):
    try:
        return Broker(folder, **options)
    except UnavailableError as error:
        unavailable(str(error))


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


class Service:
    """A `hearthcast` command that serves HTTP until it is stopped."""

    def __init__(self, folder, *arguments, env=None, program=(COMMAND,), token=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, headers=bearer(token))
        self._log = folder / f"{arguments[0]}-{self.port}-{uuid.uuid4().hex[:6]}.log"
        self.process = self._launch(program, [*map(str, arguments), "--port", str(self.port)], env or {})

    def _launch(self, program, arguments, env):
        with self._log.open("w") as log:
            return subprocess.Popen([*program, *arguments], stdout=log, stderr=log, env={**os.environ, **env})

    @property
    def log(self):
        return self._log.read_text()

    def status(self, path):
        assert self.process.poll() is None, self.log
        try:
            return self.http.get(path).status_code
        except httpx.TransportError:
            return None

    def get(self, path, **query):
        answer = self.http.get(path, params=query)
        assert answer.status_code == 200, answer.text + self.log
        return answer.json()

    def items(self, path, **query):
        page = self.get(path, **({} if path == "/v1/live" else {"limit": 100_000}) | query)
        if page["next_offset"] is None:
            return page["items"]
        return page["items"] + self.items(path, **query | {"offset": page["next_offset"]})

    def post(self, events):
        """Events that must all be accepted. Returns their scores."""
        answer = self.http.post("/v1/events", content=lines(events))
        assert answer.status_code == 200, answer.text + self.log
        assert not answer.json()["rejects"]
        return answer.json()["scores"]

    def ready(self):
        wait_for(lambda: self.status("/readyz") == 200, "the service to be ready")
        return self

    def samples(self):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        return sum(one.value for one in self.samples() if one.name == name and labels.items() <= one.labels.items())

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


def listening_addresses(service):
    """Of all its listening sockets, as the kernel has them."""
    if not (own := Path(f"/proc/{service.process.pid}")).exists():
        pytest.skip("this system has no /proc")
    held = {os.path.realpath(link).rpartition("/")[2] for link in (own / "fd").iterdir()}
    rows = [row.split() for table in (own / "net").glob("tcp*") for row in table.read_text().splitlines()[1:]]
    packed = {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in held}
    return {str(ip_address(bytes.fromhex(address)[::-1])) for address in packed}


class Deployment:
    """Topics of their own on a broker."""

    def __init__(self, address, partitions=4, **security):
        self.settings = KafkaSettings(address, f"t{uuid.uuid4().hex[:10]}", partitions, **security)
        self.topics = self.settings.topics
        self.options = ["--kafka", address, "--topic-prefix", self.topics.prefix, "--partitions", partitions]

    def send(self, messages, topic=None, **config):
        """Messages are values, or pairs of key and value. Returns where each went."""
        prepare_topics(self.settings)
        producer = KafkaProducer(**self.settings.client_config(), linger_ms=5, batch_size=2**18, **config)
        pairs = (message if isinstance(message, tuple) else (None, message) for message in messages)
        sends = [producer.send(topic or self.topics.events, value, key) for key, value in pairs]
        places = [send.get(60) for send in sends]
        producer.close()
        return places

    def read(self, topic, isolation="read_committed"):
        return list(self.each(topic, isolation))

    def each(self, topic, isolation="read_committed"):
        """All that a reader can see now."""
        config = {"isolation_level": isolation, "fetch_max_wait_ms": 50, "kafka_client": network_client}
        with closing(KafkaConsumer(**self.settings.client_config(), **config)) as consumer:
            partitions = [TopicPartition(topic, number) for number in range(self.settings.partitions)]
            consumer.assign(partitions)
            consumer.seek_to_beginning()
            ends = consumer.end_offsets(partitions)
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                for messages in consumer.poll(100, 5000).values():
                    yield from messages

    def scores(self):
        """A (run, game, state, probability) for each score."""
        games = (json.loads(message.value) for message in self.read(self.topics.scores))
        return [
            (game["run"], game["game_id"], score["gamestate_id"], score["win_probability"])
            for game in games
            for score in game["scores"]
        ]

    def wait_for_scores(self, count):
        return wait_for(lambda: len(scores := self.scores()) >= count and scores, f"{count} scores")


def program(name):
    return shutil.which(name) or unavailable(f"there is no `{name}` on PATH")
