"""`hearthcast backup`."""

import logging
import os
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.commands.options import DEFAULT_DATA, Token, command_line

log = logging.getLogger(__name__)

app = command_line()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The zip file to write.")],
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help=f"The store's folder, served or not. Default: {DEFAULT_DATA}.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="A server's address, in place of --data.")] = None,
    token: Token = None,
) -> None:
    """Write a store's database, sample and models to one file.

    `hearthcast restore` takes it. A running store goes on meanwhile.
    The file appears only once it is whole, and is never overwritten.
    """
    if data and url:
        raise typer.BadParameter("give either --data DIR or --url URL")
    if file.exists():
        raise HearthcastError(f"{file} exists, and a backup is never overwritten")

    from hearthcast.batch.nightly.stores import LiveStore, store_in
    from hearthcast.stream.locations import sync_folder
    from hearthcast.stream.store.backups import check_backup

    with (
        tempfile.TemporaryDirectory(prefix=f".{file.name}-", dir=file.parent) as scratch,
        closing(LiveStore(url, token=token) if url else store_in(data or DEFAULT_DATA, token)) as store,
    ):
        with (draft := Path(scratch, file.name)).open("wb") as written:
            store.back_up(written)
            written.flush()
            os.fsync(written.fileno())
        check_backup(draft)
        draft.replace(file)
    sync_folder(file.parent)
    log.info("Wrote %s, of %s bytes", file, f"{file.stat().st_size:,}")
