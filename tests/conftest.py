import os

import pytest
from hypothesis import HealthCheck, settings

from hearthcast.stream.model.folder import load_model
from tests.registries import NO_AWS, S3Server
from tests.services import Deployment, Service, new_broker

os.environ.update(NO_AWS)

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def starter():
    return load_model()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    if address := os.environ.get("HEARTHCAST_TEST_KAFKA"):
        yield address
        return
    broker = new_broker(tmp_path_factory.mktemp("kafka")).start()
    yield broker.address
    broker.stop()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    server = S3Server(tmp_path_factory.mktemp("s3"))
    yield server
    server.stop()


@pytest.fixture
def deployment(kafka):
    return Deployment(kafka)


@pytest.fixture
def start(tmp_path):
    """Starts services, and ends those still running when the test does."""
    started = []

    def start_service(*arguments, **options):
        started.append(Service(tmp_path, *arguments, **options))
        return started[-1]

    yield start_service
    for service in started:
        service.process.kill()
        service.process.wait()
        print(service.log)
