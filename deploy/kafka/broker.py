"""A real one-node Apache Kafka on 127.0.0.1, for `make kafka`, the tests and the benchmarks.

It needs Java 25, and Maven 3.10 to fetch the jars once.
"""

import argparse
import base64
import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")


class UnavailableError(Exception):
    """Java or the jars cannot be had."""


def fetch_jars() -> Path:
    if not shutil.which("java"):
        raise UnavailableError("Kafka needs Java 25, and there is no `java` on PATH")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hearthcast")
    jars = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.is_dir():
            _download(cache / f"draft-{os.getpid()}").rename(jars)
    return jars


def _download(folder: Path) -> Path:
    if not shutil.which("mvn"):
        raise UnavailableError("Kafka's jars are fetched with Maven, and there is no `mvn` on PATH")
    goals = ["enforcer:enforce", "dependency:copy-dependencies"]
    command = ["mvn", "-B", "-q", "-f", str(POM), *goals, f"-DoutputDirectory={folder}"]
    fetched = subprocess.run(command, capture_output=True, text=True)
    if fetched.returncode:
        raise UnavailableError(f"Maven could not fetch Kafka:\n{fetched.stdout[-2000:]}")
    return folder


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Broker:
    """Keeps its data in a folder, so it can be stopped and started again."""

    def __init__(
        self, folder: Path, port: int | None = None, settings: dict[str, str] | None = None, cluster_id: str = ""
    ) -> None:
        self._cluster_id = cluster_id or new_cluster_id()
        self.folder, self.port = folder.absolute(), port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        controller = f"127.0.0.1:{free_port()}"
        log_level = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        self.java = ["java", "-Xmx512m", "-XX:+UseSerialGC", log_level, "-cp", f"{fetch_jars()}/*"]
        self.settings = {
            "node.id": "1",
            "process.roles": "broker,controller",
            "listeners": f"CLIENT://{self.address},CONTROLLER://{controller}",
            "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "CLIENT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": (self.folder / "data").as_posix(),
            "offsets.topic.num.partitions": "1",
            "offsets.topic.replication.factor": "1",
            "transaction.state.log.num.partitions": "1",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
            "group.initial.rebalance.delay.ms": "0",
            "group.min.session.timeout.ms": "1000",
            **(settings or {}),
        }

    @property
    def running(self) -> bool:
        return hasattr(self, "process") and self.process.poll() is None

    def start(self) -> "Broker":
        if _listening(self.port):
            raise RuntimeError(f"{self.address} is in use")
        self.folder.mkdir(parents=True, exist_ok=True)
        properties, log = self.folder / "server.properties", self.folder / "broker.log"
        properties.write_text("".join(f"{name}={value}\n" for name, value in self.settings.items()))
        with log.open("a") as output:
            if not (self.folder / "data/meta.properties").exists():
                storage = [
                    "kafka.tools.StorageTool",
                    "format",
                    f"--cluster-id={self._cluster_id}",
                    "-c",
                    str(properties),
                ]
                subprocess.run([*self.java, *storage], stdout=output, stderr=output)
            self.process = subprocess.Popen([*self.java, "kafka.Kafka", str(properties)], stdout=output, stderr=output)
        deadline = time.monotonic() + 120
        while not _listening(self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)
        return self

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(".kafka"))
    parser.add_argument("--port", type=int, default=9092)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        broker = Broker(options.data, options.port).start()
    except (UnavailableError, RuntimeError) as error:
        sys.exit(str(error))
    print(f"Kafka is at {broker.address}, with its data in {options.data}. Ctrl-C stops it.", flush=True)
    try:
        broker.process.wait()
        sys.exit(f"Kafka stopped; see {broker.folder / 'broker.log'}")
    except KeyboardInterrupt:
        broker.stop()


if __name__ == "__main__":
    main()
