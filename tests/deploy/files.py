"""What the files in deploy/ ask for: their containers, and their queries."""

import json
import re
from typing import NamedTuple

import yaml

from tests.support import ROOT

DEPLOY = ROOT / "deploy"
SECRETS = {
    "HEARTHCAST_READ_TOKEN": "read-0123456789abcdef",
    "HEARTHCAST_WRITE_TOKEN": "write-0123456789abcdef",
    "GRAFANA_PASSWORD": "grafana-0123456789abcdef",
}


class Container(NamedTuple):
    arguments: list[str]
    environment: dict[str, str]


def read(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def compose_container(name):
    service = read("compose.yaml")["services"][name]
    environment = {
        key: re.sub(r"\$\{(\w+):\?.*\}", lambda found: SECRETS[found[1]], str(value))
        for key, value in service["environment"].items()
    }
    return Container(service["command"], environment)


def kubernetes_pod(name):
    spec = next(yaml.safe_load_all((DEPLOY / f"kubernetes/base/{name}.yaml").read_text()))["spec"]
    return spec.get("jobTemplate", {"spec": spec})["spec"]["template"]["spec"]


def kubernetes_container(name):
    (container,) = kubernetes_pod(name)["containers"]
    (settings,) = read("kubernetes/base/kustomization.yaml")["configMapGenerator"]
    environment = dict(literal.split("=", 1) for literal in settings["literals"])
    for variable in container.get("env", []):
        key = variable.get("valueFrom", {}).get("secretKeyRef", {}).get("key")
        environment[variable["name"]] = SECRETS[f"HEARTHCAST_{key.upper()}_TOKEN"] if key else variable["value"]
    return Container(container["args"], environment)


def rules():
    return [rule for group in read("prometheus/rules.yaml")["groups"] for rule in group["rules"]]


def dashboard_queries():
    panels = json.loads((DEPLOY / "grafana/hearthcast.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel.get("targets", [])]
