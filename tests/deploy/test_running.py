"""The Compose file's commands and variables as real processes, with Prometheus and its files beside them."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest

from deploy.kafka.broker import free_port
from tests.deploy.files import DEPLOY, SECRETS, compose_container, dashboard_queries, read, rules
from tests.recount import Recount
from tests.services import Deployment, Service, program
from tests.support import hearthcast, lines, sample, wait_for, whole_games

SELECTOR = re.compile(r"\b(?:up\b|(?:model:)?hearthcast_[\w:]+|process_\w+)(?:\{[^}]*\})?")


class Prometheus:
    """On the deployed file, with local addresses, and quicker."""

    def __init__(self, folder, services):
        config = read("prometheus/prometheus.yaml")
        config["global"] = dict.fromkeys(config["global"], "3s")
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        for job in config["scrape_configs"]:
            job.pop("dns_sd_configs", None)
            service = services[job["job_name"].removeprefix("hearthcast-")]
            job["static_configs"] = [{"targets": [f"127.0.0.1:{service.port}"]}]
        (folder / "prometheus.yml").write_text(json.dumps(config))
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{free_port()}/api/v1", timeout=60)
        command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
        address = f"--web.listen-address=127.0.0.1:{self.http.base_url.port}"
        self.process = subprocess.Popen([*command, address], cwd=folder, stderr=subprocess.DEVNULL)

    def values(self, query):
        """Without NaN, which is what a quantile of nothing gives."""
        try:
            answer = self.http.get("query", params={"query": query})
        except httpx.TransportError:
            return []
        assert answer.status_code in (200, 503), f"{query}: {answer.text}"
        results = answer.json()["data"]["result"] if answer.is_success else []
        return [float(one["value"][1]) for one in results if one["value"][1] != "NaN"]


def publish(deployment, events):
    deployment.send([lines(events[start : start + 100]) for start in range(0, len(events), 100)])


@pytest.fixture(scope="module")
def stack(kafka, tmp_path_factory):
    folder, deployment, services = tmp_path_factory.mktemp("stack"), Deployment(kafka), {}

    def here(name):
        arguments, environment = compose_container(name)
        environment = {key: re.sub(r"^(?=/)", str(folder), value) for key, value in environment.items()}
        local = {"KAFKA": kafka, "HOST": "127.0.0.1", "TOPIC_PREFIX": deployment.topics.prefix, "PARTITIONS": "4"}
        local["SAMPLE_SHARE"] = "0.5"
        return arguments, environment | {f"HEARTHCAST_{key}": value for key, value in local.items()}

    (folder / "scratch").mkdir()
    processes = []
    try:
        for name in ("store", "worker"):
            arguments, environment = here(name)
            # Just past, so that the store starts no nightly run of its own.
            past = f"{datetime.now(UTC) - timedelta(hours=1):%H:%M}"
            arguments = [re.sub(r"^\d\d:\d\d$", past, one) for one in arguments]
            services[name] = Service(folder, *arguments, env=environment, token=SECRETS["HEARTHCAST_READ_TOKEN"])
            processes.append(services[name].process)
            services[name].ready()
        prometheus, store = Prometheus(folder, services), services["store"]
        processes.append(prometheus.process)

        publish(deployment, [*sample("deck"), *sample("result", 3000)])
        wait_for(lambda: store.get("/v1/summary")["games"] == 3000, "the games to be stored")
        arguments, environment = here("nightly")
        arguments = [one.replace("http://store:8484", store.url) for one in arguments]
        nightly = hearthcast(*arguments, env=os.environ | environment)
        yield SimpleNamespace(**services, deployment=deployment, prometheus=prometheus, nightly=nightly)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def without_thresholds(expression):
    """An alert that has data then gives it, however well things are."""
    expression = expression.replace(" or vector(0)", "")
    return re.sub(r"(?<=\s)(>|<|==)\s+[\d.]+( \* \d+)?", "> -Inf", expression)


def test_every_query_of_the_dashboard_and_the_rules_gives_data(stack):
    queries = [query.replace("$__rate_interval", "5m") for query in dashboard_queries()]
    queries += [without_thresholds(rule["expr"]) for rule in rules()]
    empty = {*queries, *(selector for query in queries for selector in SELECTOR.findall(query))}
    games, runs = whole_games(30), []

    def all_have_answered():
        """Rates need a farm that goes on playing."""
        runs.append(f"run-{len(runs)}")
        publish(stack.deployment, [event | {"run": runs[-1]} for event in games])
        time.sleep(2)
        empty.difference_update([query for query in empty if stack.prometheus.values(query)])
        return not empty

    try:
        wait_for(all_have_answered, "every query to give data")
    finally:
        print(*sorted(empty), sep="\n")
    count = len(runs) * len(Recount(games).states)
    for total in ('hearthcast_states_total{job="hearthcast-worker"}', "hearthcast_live_states"):
        wait_for(lambda total=total: stack.prometheus.values(total) == [count], total)
    assert 0 < stack.store.get("/v1/health")["sampled_states"] < count
    assert 0.6 < stack.prometheus.values("hearthcast_live_auc")[0] < 1
    assert stack.prometheus.values("hearthcast_store_size_bytes")[0] > 10_000
    assert 0 < stack.prometheus.values("hearthcast_store_disk_free_bytes / hearthcast_store_disk_size_bytes")[0] < 1


def test_promtool_has_no_complaint_about_the_metrics(stack):
    for service in (stack.store, stack.worker):
        exposition = service.http.get("/metrics").content
        checked = subprocess.run([program("promtool"), "check", "metrics"], input=exposition, capture_output=True)
        assert (checked.returncode, checked.stderr) == (0, b"")


def test_health_check_passes_only_where_a_process_is_ready(stack):
    _, _, *arguments = read("compose.yaml")["x-healthcheck"]["test"]
    for port, status in ((stack.store.port, 0), (stack.worker.port, 0), (stack.prometheus.http.base_url.port, 1)):
        done = subprocess.run([sys.executable, *arguments], env={"HEARTHCAST_PORT": str(port)}, capture_output=True)
        assert done.returncode == status


def test_every_line_of_every_log_is_json_and_holds_no_token(stack):
    with socket.create_connection(("127.0.0.1", stack.store.port)) as connection:
        connection.sendall(b"not HTTP\r\n\r\n")
        connection.recv(100)
    wait_for(lambda: "uvicorn" in stack.store.log, "uvicorn's complaint")
    logs = stack.store.log, stack.worker.log, stack.nightly.stdout + stack.nightly.stderr
    store, worker, nightly = ([json.loads(line) for line in log.splitlines()] for log in logs)
    assert ("WARNING", "uvicorn.error") in {(entry["level"], entry["logger"]) for entry in store}
    assert any(entry["message"].startswith("Metrics are at") for entry in worker)
    assert any(entry["message"].startswith("decks: promoted") for entry in nightly)
    assert not any(secret in log for secret in SECRETS.values() for log in logs)
