import os
import socket
import subprocess
import threading

import pytest

from deploy.kafka.broker import free_port
from tests.services import Deployment, listening_addresses, new_broker, program
from tests.support import hearthcast, lines, states

PASSWORD = "correct-horse"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A broker with a second listener that wants TLS and SASL: its address, and its certificate."""
    folder, port = tmp_path_factory.mktemp("secured"), free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([program("openssl"), *request.split(), *names], cwd=folder, check=True, capture_output=True)
    (folder / "both.pem").write_text((folder / "key.pem").read_text() + (folder / "cert.pem").read_text())
    broker = new_broker(folder)
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_farm="{PASSWORD}";'
    broker.settings["listeners"] += f",SECURE://127.0.0.1:{port}"
    broker.settings["listener.security.protocol.map"] += ",SECURE:SASL_SSL"
    broker.settings |= {
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.secure.plain.sasl.jaas.config": login,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "both.pem"),
    }
    broker.start()
    yield f"127.0.0.1:{port}", folder / "cert.pem"
    broker.stop()


def login(password):
    return {
        "HEARTHCAST_SASL_MECHANISM": "PLAIN",
        "HEARTHCAST_SASL_USERNAME": "farm",
        "HEARTHCAST_SASL_PASSWORD": password,
    }


def test_states_are_published_and_scored_over_tls_with_sasl(secured, start):
    address, certificate = secured
    deployment = Deployment(
        address, tls_ca=certificate, sasl_mechanism="PLAIN", sasl_username="farm", sasl_password=PASSWORD
    )
    options = [*deployment.options, "--tls-ca", certificate]
    worker = start("worker", *options, env=login(PASSWORD))
    hearthcast("publish", "-", *options, input=lines(states(20)), env=os.environ | login(PASSWORD))
    assert len(deployment.wait_for_scores(20)) == 20
    assert PASSWORD not in worker.log + worker.http.get("/metrics").text
    assert listening_addresses(worker) == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("trusted", "password", "cause"),
    [(True, "wrong-horse", "SASL login"), (False, PASSWORD, "CERTIFICATE_VERIFY")],
)
def test_failed_login_names_its_cause_and_not_the_password(secured, trusted, password, cause):
    address, certificate = secured
    tls = ["--tls-ca", certificate] if trusted else ["--tls"]
    done = hearthcast("publish", "-", "--kafka", address, *tls, input=b"{}", status=2, env=os.environ | login(password))
    assert cause in done.stderr
    assert password not in done.stderr


def test_timeout_of_the_last_attempt_does_not_hide_why_the_first_failed():
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def hang_up_once():
            with listener.accept()[0] as connection:
                connection.recv(2**16)

        threading.Thread(target=hang_up_once, daemon=True).start()
        done = hearthcast("publish", "-", "--kafka", f"127.0.0.1:{listener.getsockname()[1]}", input=b"{}", status=2)
    assert "check the SASL login, and whether this port uses TLS" in done.stderr
