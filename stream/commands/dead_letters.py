"""`hearthcast dead-letters`."""

import logging
import sys

import msgspec
import typer

from hearthcast.stream.commands.options import command_line, with_option_groups
from hearthcast.stream.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

app = command_line()


@app.command()
@with_option_groups
def dead_letters(settings: KafkaSettings) -> None:
    """Print the dead letters as JSON Lines, which `publish --dead-letters` takes.

    A truncated letter is made whole from its origin. Exits with 1 if an origin is gone.
    """
    from hearthcast.stream.encoding.dead_letters import origin_text
    from hearthcast.stream.kafka.letter_reader import read_letters

    truncated = False
    for letter in read_letters(settings):
        sys.stdout.buffer.write(msgspec.json.encode(letter) + b"\n")
        if letter.get("truncated"):
            truncated = True
            log.error("A letter stays truncated, as its record is no longer at %s", origin_text(letter["origin"]))
    raise typer.Exit(1 if truncated else 0)
