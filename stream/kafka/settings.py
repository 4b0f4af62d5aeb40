"""How to reach Kafka. Each field is an option of every command that does."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.topics import Topics


@dataclass(frozen=True)
class KafkaSettings:
    kafka: Annotated[str | None, Option(metavar="HOSTS", help="Brokers, as host:port,host:port.")] = None
    topic_prefix: Annotated[str, Option(help="Starts the names of the topics and of the group.")] = "hearthcast"
    partitions: Annotated[int, Option(min=1, help="Partitions of each topic that has to be created.")] = 12
    tls: Annotated[bool, Option("--tls", help="Connect over TLS. The other --tls options imply it.")] = False
    tls_ca: Annotated[
        Path | None, Option(exists=True, help="Trust this PEM file rather than the system's authorities.")
    ] = None
    tls_cert: Annotated[Path | None, Option(exists=True, help="The client's certificate, in PEM.")] = None
    tls_key: Annotated[Path | None, Option(exists=True, help="Its key, if that is a file of its own.")] = None
    sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None,
        Option(case_sensitive=False, help="Log in with SASL."),
    ] = None
    sasl_username: Annotated[str | None, Option(help="The SASL user.")] = None
    sasl_password: Annotated[
        str | None, Option(help="Best given as HEARTHCAST_SASL_PASSWORD, which other users cannot see.")
    ] = field(default=None, repr=False)

    @property
    def topics(self) -> Topics:
        return Topics(self.topic_prefix)

    def client_config(self) -> dict[str, Any]:
        """What kafka-python's consumer, producer and admin client all take."""
        if not self.kafka:
            raise HearthcastError("name the brokers with --kafka, such as --kafka 127.0.0.1:9092")
        if "@" in self.kafka:
            raise HearthcastError("--kafka takes only host:port; give a login as --sasl-username and --sasl-password")
        sasl = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if any(sasl) and not all(sasl):
            raise HearthcastError("SASL needs all of --sasl-mechanism, --sasl-username and --sasl-password")
        if self.tls_key and not self.tls_cert:
            raise HearthcastError("--tls-key needs --tls-cert")
        tls = bool(self.tls or self.tls_ca or self.tls_cert)
        return {
            "bootstrap_servers": [host.strip() for host in self.kafka.split(",") if host.strip()],
            "client_id": "hearthcast",
            "bootstrap_timeout_ms": 10_000,
            "reconnect_backoff_max_ms": 2_000,
            "security_protocol": ("SASL_" if any(sasl) else "") + ("SSL" if tls else "PLAINTEXT"),
            "ssl_context": self._tls_context() if tls else None,
            "sasl_mechanism": self.sasl_mechanism,
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": self.sasl_password,
        }

    def _tls_context(self) -> Any:
        import ssl

        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if self.tls_cert:
                context.load_cert_chain(self.tls_cert, self.tls_key)
        except ssl.SSLError as error:
            raise HearthcastError(f"the --tls files must be PEM certificates and their key: {error}") from None
        return context
