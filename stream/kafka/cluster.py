"""Reaching a cluster, or saying why not; creating the topics that it lacks; and staying connected."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.net.compat import KafkaNetClient

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_TIMEOUTS = (errors.KafkaTimeoutError, errors.RequestTimedOutError)
_REFUSALS = (
    errors.AuthorizationError,
    errors.InvalidTopicError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTransactionTimeoutError,
)
"""What a broker will answer again however often it is asked."""


class UnreachableError(HearthcastError):
    pass


def keep_connected(
    settings: KafkaSettings, stop: threading.Event, work: Callable[[], None], disconnected: Callable[[], None]
) -> None:
    """Whatever goes wrong with Kafka, the cure is the same: `work` is called again, and makes new clients."""
    while not stop.is_set():
        try:
            prepare_topics(settings)
            work()
        except _REFUSALS as error:
            raise HearthcastError(f"Kafka refuses: {error}") from None
        except (errors.KafkaError, UnreachableError) as error:
            log.warning("Connecting again: %s", error)
            disconnected()
            stop.wait(_RETRY_SECONDS)


@contextmanager
def once() -> Iterator[None]:
    """For a command that does not try again."""
    try:
        yield
    except errors.KafkaError as error:
        raise HearthcastError(f"Kafka failed: {error}") from None


def network_client(**config: Any) -> KafkaNetClient:
    """kafka-python drops `allow_auto_create_topics`, and a broker then makes a missing topic with one partition."""
    client = KafkaNetClient(**config)
    client.cluster.config["allow_auto_create_topics"] = False
    return client


@contextmanager
def administering(settings: KafkaSettings) -> Iterator[KafkaAdminClient]:
    with _connection_complaints() as complaints:
        try:
            admin = KafkaAdminClient(**settings.client_config())
        except (errors.KafkaError, ValueError) as error:
            # The deadline can cut the last attempt short, so a timeout says least.
            cause = str(min([*complaints, error], key=lambda one: isinstance(one, _TIMEOUTS)))
            if "disconnected" in cause or "Sasl" in cause:
                cause += "; check the SASL login, and whether this port uses TLS"
            kind = UnreachableError if isinstance(error, errors.KafkaError) else HearthcastError
            raise kind(f"cannot reach Kafka at {settings.kafka}: {cause}") from None
    with closing(admin):
        yield admin


def prepare_topics(settings: KafkaSettings) -> None:
    with administering(settings) as admin:
        missing = sorted(set(settings.topics.all) - set(admin.list_topics()))
        if not missing:
            return
        replicas = min(3, len(admin.describe_cluster()["brokers"]))
        # With three replicas, a write that only one of them has is not acknowledged.
        configs = {"min.insync.replicas": "2"} if replicas == 3 else {}
        layout = {"num_partitions": settings.partitions, "replication_factor": replicas, "configs": configs}
        for topic in admin.create_topics(dict.fromkeys(missing, layout), raise_errors=False)["topics"]:
            outcome = errors.for_code(topic["error_code"])
            if outcome is errors.NoError:
                log.info("Created topic %s", topic["name"])
            elif outcome is not errors.TopicAlreadyExistsError:
                raise outcome(f"cannot create topic {topic['name']}: {topic['error_message']}")
        admin.wait_for_topics(missing)


@contextmanager
def _connection_complaints() -> Iterator[list[Exception]]:
    """kafka-python only logs why a connection failed (a password, a certificate), and raises a timeout."""
    complaints: list[Exception] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if str(record.msg).startswith("Bootstrap connection"):
                complaints.extend(part for part in record.args or () if isinstance(part, Exception))

    logger, collector = logging.getLogger("kafka"), Collector()
    logger.addHandler(collector)
    propagate, logger.propagate = logger.propagate, False
    try:
        yield complaints
    finally:
        logger.removeHandler(collector)
        logger.propagate = propagate
