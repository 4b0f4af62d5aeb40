"""`hearthcast publish`."""

import logging
from typing import Annotated

import typer

from hearthcast.stream.commands.options import Files, Token, command_line, with_option_groups
from hearthcast.stream.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

app = command_line()


@app.command()
@with_option_groups
def publish(
    files: Files,
    settings: KafkaSettings,
    url: Annotated[str | None, typer.Option(help="A server that runs without Kafka.")] = None,
    dead_letters: Annotated[
        bool, typer.Option("--dead-letters", help="The files hold dead letters: publish their payloads.")
    ] = False,
    token: Token = None,
) -> None:
    """Publish the events in files, with --kafka or --url.

    Records are sent as they are. Workers put bad ones on the dead-letter topic; a server's rejects are
    reported here. Exits with 1 if any was reported.
    """
    if bool(url) == bool(settings.kafka):
        raise typer.BadParameter("give either --kafka HOSTS or --url URL")

    from hearthcast.stream.file_publishing import Publishing

    publishing = Publishing(files, dead_letters)
    if url:
        publishing.to_server(url, token)
    else:
        publishing.to_kafka(settings)
    log.info("Published %s records to %s", f"{publishing.records:,}", url or settings.topics.events)
    raise typer.Exit(1 if publishing.problems else 0)
