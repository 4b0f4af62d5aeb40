"""Where a publisher sends: Kafka or a server, named by the options and variables of the commands."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import typer

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.api.client import UnavailableError, check_url, post_events
from hearthcast.stream.commands.options import Token, command_line, with_option_groups
from hearthcast.stream.farms.errors import Rejected
from hearthcast.stream.farms.packing import Message
from hearthcast.stream.kafka.sender import Sender
from hearthcast.stream.kafka.settings import KafkaSettings

_RETRY_SECONDS = 1


class Destination(Protocol):
    lanes: int

    def deliver(self, messages: Iterable[Message]) -> Iterator[tuple[Message, list[Rejected]]]:
        """Yields each message that is acknowledged, with its rejects. Raises if any is not."""

    def close(self) -> None: ...


class _Kafka(Sender):
    def deliver(self, messages: Iterable[Message]) -> Iterator[tuple[Message, list[Rejected]]]:
        """After a failure it still waits for all that were sent, as those of other partitions may arrive."""
        sent, failures = [], []
        try:
            for message in messages:
                sent.append((message, self.send(message.value, message.lane)))
        except HearthcastError as error:
            failures.append(error)
        for message, wait in sent:
            try:
                wait()
            except HearthcastError as error:
                failures.append(error)
            else:
                yield message, []
        if failures:
            raise failures[0]


class _Server:
    lanes = 1

    def __init__(self, url: str, token: str | None, seconds: float) -> None:
        check_url(url)
        self._url, self._token, self._seconds = url, token, seconds
        self._has_answered = False

    def deliver(self, messages: Iterable[Message]) -> Iterator[tuple[Message, list[Rejected]]]:
        for message in messages:
            rejects = []
            for reject in self._post(message.value):
                refused = [message.events[reject["record"] - 1]] if reject["record"] else message.events
                rejects += [Rejected(event, reject["reason"], reject["detail"]) for event in refused]
            yield message, rejects

    def _post(self, value: bytes) -> list[dict[str, Any]]:
        """A server that has answered before may be restarting. One that never has is more likely a wrong address."""
        deadline = time.monotonic() + self._seconds
        while True:
            try:
                rejects = post_events(self._url, value, self._token, max(deadline - time.monotonic(), _RETRY_SECONDS))
            except UnavailableError:
                if not self._has_answered or time.monotonic() + _RETRY_SECONDS > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)
            else:
                self._has_answered = True
                return rejects

    def close(self) -> None:
        pass


_options = command_line()


@_options.command()
@with_option_groups
def _declare(settings: KafkaSettings, url: str | None = None, token: Token = None) -> None:
    """Never run: it lets typer read and check settings just as it does for a command."""


def connect(given: dict[str, Any], seconds: float) -> Destination:
    """What is not given, or is None, comes from its `HEARTHCAST_*` variable."""
    options = _with_variables(given)
    url, token = options.pop("url"), options.pop("token")
    if bool(url) == bool(options["kafka"]):
        raise HearthcastError("give either kafka= or url=, or set one of HEARTHCAST_KAFKA and HEARTHCAST_URL")
    return _Server(url, token, seconds) if url else _Kafka(KafkaSettings(**options), seconds)


def _with_variables(given: dict[str, Any]) -> dict[str, Any]:
    command = typer.main.get_command(_options)
    if unknown := sorted(given.keys() - (names := [str(one.name) for one in command.params])):
        raise TypeError(f"Publisher has no setting {unknown[0]!r}; those of the connection are {', '.join(names)}")
    given = {name: value for name, value in given.items() if value is not None}
    settled = {*given, *(("kafka", "url") if given.keys() & {"kafka", "url"} else ())}
    for name, parameter in zip(names, command.params, strict=True):
        parameter.envvar = None if name in settled else f"HEARTHCAST_{name.upper()}"
    try:
        return dict(command.make_context("Publisher", [], default_map=given).params)
    except typer.BadParameter as error:
        raise HearthcastError(error.format_message()) from None
