"""`make check-deploy`: checks deploy/ with validators that CI does not install."""

import os
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from deploy.kafka.broker import free_port
from tests.deploy.files import DEPLOY, SECRETS
from tests.services import program
from tests.support import wait_for


def run(name, *arguments, **options):
    return subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True, **options)


def passed(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_hadolint_accepts_the_dockerfile():
    # Versions follow pyproject.toml and Debian, and are not pinned here. Each RUN is a layer worth caching.
    ignored = [f"--ignore={rule}" for rule in ("DL3008", "DL3013", "DL3059")]
    passed(run("hadolint", *ignored, DEPLOY / "image/Dockerfile"))


def compose_config(files, secrets):
    arguments = [f"--file={DEPLOY / name}" for name in files]
    return run("docker-compose", "--env-file", os.devnull, "--profile=jobs", *arguments, "config", env=secrets)


@pytest.mark.parametrize("files", [["compose.yaml"], ["compose.yaml", "compose.gpu.yaml"]], ids=["cpu", "gpu"])
def test_compose_accepts_its_files_and_what_they_mount_exists(files):
    services = yaml.safe_load(passed(compose_config(files, SECRETS)))["services"].values()
    mounted = [one["source"] for service in services for one in service["volumes"] if one["type"] == "bind"]
    assert {(DEPLOY / source).exists() for source in mounted} == {True}


@pytest.mark.parametrize("secret", SECRETS)
def test_compose_refuses_an_empty_secret(secret):
    done = compose_config(["compose.yaml"], SECRETS | {secret: ""})
    assert done.returncode
    assert secret in done.stderr


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Of an API server with no controller and no node, so nothing that it accepts is run."""
    folder, port, token = tmp_path_factory.mktemp("kubernetes"), free_port(), os.urandom(16).hex()
    etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    passed(run("openssl", "genrsa", "-out", folder / "key.pem"))
    (folder / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
    servers = (
        f"etcd --listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls={peers}",
        f"""kube-apiserver --etcd-servers={etcd} --bind-address=127.0.0.1 --secure-port={port} --cert-dir=.
            --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --token-auth-file=tokens.csv
            --authorization-mode=RBAC --service-account-issuer=tests --service-account-key-file=key.pem
            --service-account-signing-key-file=key.pem""",
    )

    def ask(*arguments, **options):
        server = f"--server=https://127.0.0.1:{port}", f"--certificate-authority={folder}/apiserver.crt"
        own = f"--kubeconfig={os.devnull}", f"--cache-dir={folder}", f"--token={token}"
        return run("kubectl", *server, *own, "--warnings-as-errors", *arguments, **options)

    with ExitStack() as running:
        for name, *arguments in map(str.split, servers):
            server = running.enter_context(subprocess.Popen([program(name), *arguments], cwd=folder))
            running.callback(server.kill)
        wait_for(lambda: ask("get", "--raw=/readyz").returncode == 0, "the API server", seconds=300)
        passed(ask("apply", "-f", DEPLOY / "kubernetes/base/namespace.yaml"))
        yield ask


def built(overlay, of_keda):
    objects = yaml.safe_load_all(passed(run("kubectl", "kustomize", DEPLOY / "kubernetes" / overlay)))
    return yaml.safe_dump_all(one for one in objects if one["apiVersion"].startswith("keda.sh") == of_keda)


@pytest.mark.parametrize("overlay", ["base", "gpu"])
def test_api_server_accepts_the_manifests_under_the_restricted_policy(kubectl, overlay):
    passed(kubectl("apply", "--dry-run=server", "-f-", input=built(overlay, of_keda=False)))


@pytest.mark.skipif("KEDA_CRD" not in os.environ, reason="set KEDA_CRD to KEDA's keda.sh_scaledobjects.yaml")
def test_api_server_accepts_the_scaling(kubectl):
    passed(kubectl("create", "-f", os.environ["KEDA_CRD"]))
    wait_for(lambda: kubectl("get", "scaledobjects").returncode == 0, "the new kind")
    for overlay in ("base", "gpu"):
        passed(kubectl("apply", "--dry-run=server", "-f-", input=built(overlay, of_keda=True)))
