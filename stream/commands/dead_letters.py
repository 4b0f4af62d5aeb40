"""`hearthcast dead-letters`."""

import logging
import sys

import typer

from hearthcast.stream.commands.options import command_line, with_option_groups
from hearthcast.stream.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

app = command_line()


@app.command()
@with_option_groups
def dead_letters(settings: KafkaSettings) -> None:
    """Print the records that were refused, and why.

    They come as JSON Lines, which `publish --dead-letters` takes. A truncated letter is made whole from its origin.
    Exits with 1 if an origin is gone.
    """
    import msgspec

    from hearthcast.stream.kafka.letter_reader import read_letters

    problems: list[str] = []
    for letter in read_letters(settings, problems.append):
        sys.stdout.buffer.write(msgspec.json.encode(letter) + b"\n")
    for problem in problems:
        log.error("%s", problem)
    raise typer.Exit(1 if problems else 0)
