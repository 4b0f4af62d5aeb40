import re
import subprocess
from pathlib import Path

import pytest
import typer
import yaml

from hearthcast.stream.api.gate import PROBES
from hearthcast.stream.cli import app
from hearthcast.stream.kafka.settings import KafkaSettings
from tests.deploy.files import DEPLOY, compose_container, kubernetes_container, kubernetes_pod, read, rules
from tests.services import program
from tests.support import ROOT

ALERT_TESTS = sorted(Path(__file__).with_name("alerts").glob("*.yaml"))
ALERTS = {rule["alert"] for rule in rules() if "alert" in rule}
ROLES = ("store", "worker", "nightly")


def command(name):
    return typer.main.get_command(app).get_command(None, name)


def promtool(*arguments):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_prometheus_accepts_its_files_and_the_alerts_pass_their_unit_tests():
    promtool("check", "config", DEPLOY / "prometheus/prometheus.yaml")
    promtool("test", "rules", *ALERT_TESTS)


def test_every_alert_is_tested_firing_and_silent_and_is_documented():
    tests = [test for path in ALERT_TESTS for test in yaml.safe_load(path.read_text())["tests"]]
    tested = {(check["alertname"], "exp_alerts" in check) for test in tests for check in test["alert_rule_test"]}
    assert tested == {(alert, fires) for alert in ALERTS for fires in (True, False)}
    assert set(re.findall(r"`(Hearthcast[A-Z]\w+)`", (ROOT / "docs/operations.md").read_text())) == ALERTS


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("container_of", [compose_container, kubernetes_container])
def test_container_has_a_real_command_and_real_options(container_of, role):
    (name, *options), environment = container_of(role)
    parameters = command(name).params
    assert {one for one in options if one.startswith("--")} <= {flag for one in parameters for flag in one.opts}
    assert set(environment) - {"HEARTHCAST_KAFKA", "TMPDIR"} <= {one.envvar for one in parameters}


def test_every_variable_in_any_file_is_an_option():
    known = {one.envvar for name in ("serve", "worker", "nightly") for one in command(name).params}
    files = [*DEPLOY.rglob("*.yaml"), *DEPLOY.glob("image/*"), ROOT / "docs/operations.md"]
    assert {name for path in files for name in re.findall(r"HEARTHCAST_\w+", path.read_text())} - known == set()


@pytest.mark.parametrize("role", ["store", "worker"])
def test_probes_and_prometheus_ask_where_the_process_listens(role):
    (container,) = kubernetes_pod(role)["containers"]
    (port,) = container["ports"]
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert container[probe]["httpGet"] in [{"path": path, "port": port["name"]} for path in PROBES]
    (job,) = (one for one in read("prometheus/prometheus.yaml")["scrape_configs"] if one["job_name"].endswith(role))
    scraped = job["dns_sd_configs"][0]["port"] if role == "worker" else job["static_configs"][0]["targets"][0]
    assert (
        str(scraped).removeprefix(f"{role}:")
        == str(port["containerPort"])
        == container["args"][container["args"].index("--port") + 1]
        == compose_container(role).environment["HEARTHCAST_PORT"]
    )


def test_scaling_watches_the_group_and_the_topic_of_the_workers():
    spec, settings = read("kubernetes/base/scaling.yaml")["spec"], KafkaSettings()
    (trigger,) = spec["triggers"]
    assert trigger["metadata"]["consumerGroup"] == settings.topics.group
    assert trigger["metadata"]["topic"] == settings.topics.events
    assert spec["maxReplicaCount"] <= settings.partitions


def test_compose_publishes_only_on_loopback_and_has_no_secret_of_its_own():
    services = read("compose.yaml")["services"].values()
    assert {port.partition(":")[0] for one in services for port in one.get("ports", [])} == {"127.0.0.1"}
    settings = [pair for one in services for pair in one.get("environment", {}).items()]
    secrets = [value for name, value in settings if re.search("TOKEN|PASSWORD", name)]
    assert {bool(re.fullmatch(r"\$\{\w+:\?.*\}", value)) for value in secrets} == {True}
