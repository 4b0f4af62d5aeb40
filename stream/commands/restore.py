"""`hearthcast restore`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from hearthcast.stream.commands.options import DEFAULT_DATA, Data, command_line

log = logging.getLogger(__name__)

app = command_line()


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `hearthcast backup` wrote.")],
    data: Data = DEFAULT_DATA,
) -> None:
    """Make a store from a backup, in a new or empty folder.

    With Kafka, `serve` then reads on from where the backup was taken.
    """
    from hearthcast.stream.store.backups import restore_backup

    restore_backup(file, data)
    log.info("Restored %s to %s; `hearthcast serve --data %s` runs it", file, data, data)
