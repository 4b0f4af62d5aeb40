"""`hearthcast publish`."""

import logging

import typer

from hearthcast.stream.commands.options import Files, command_line, with_option_groups
from hearthcast.stream.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

app = command_line()


@app.command()
@with_option_groups
def publish(files: Files, settings: KafkaSettings) -> None:
    """Publish the events in files.

    Records are sent as they are: workers judge them, and put bad ones on the dead-letter topic.
    Exits with 1 if a record was too large to send.
    """
    from hearthcast.stream.file_publishing import FileMessages
    from hearthcast.stream.kafka.sender import send_all

    messages = FileMessages(files)
    send_all(settings, messages)
    log.info("Published %s records to %s", f"{messages.records:,}", settings.topics.events)
    raise typer.Exit(1 if messages.unsent else 0)
