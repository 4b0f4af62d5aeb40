"""`hearthcast nightly`."""

import logging
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hearthcast.batch.nightly.settings import Settings
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.commands.options import (
    DEFAULT_DATA,
    DeviceChoice,
    LogFormat,
    Token,
    command_line,
    with_option_groups,
)
from hearthcast.stream.process.terminal import printable

log = logging.getLogger(__name__)

app = command_line()


@app.command()
@with_option_groups
def nightly(
    *,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help=f"The store's folder, served or not. Default: {DEFAULT_DATA}.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="A server's address, in place of --data.")] = None,
    token: Token = None,
    models: Annotated[
        str | None, typer.Option(metavar="URI", help="The registry. Default: the server's, or else DIR/models.")
    ] = None,
    settings: Settings,
    device: DeviceChoice = "auto",
    log_format: LogFormat = "text",
) -> None:
    """Retrain on the store's games, and promote what is no worse.

    Works on a snapshot, so a running store goes on meanwhile.
    Exits with 0 also when there is too little data, or a candidate is rejected.
    """
    if data and url:
        raise typer.BadParameter("give either --data DIR or --url URL")
    if settings.cards and not settings.cards.is_file():
        raise HearthcastError(f"there is no card file {settings.cards}")

    from hearthcast.batch.nightly.job import STEPS, run_nightly
    from hearthcast.batch.nightly.states import train_states
    from hearthcast.batch.nightly.stores import LiveStore, store_in
    from hearthcast.stream.model.device import choose_device
    from hearthcast.stream.registry.kinds import STATES

    steps = dict(STEPS)
    steps[STATES] = partial(train_states, device=choose_device(device))
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    store = LiveStore(url, token=token) if url else store_in(data or DEFAULT_DATA, token)
    run = run_nightly(store, models, settings, steps)
    # A container's log, and that of `serve --nightly`, takes in standard output too.
    tell = log.info if log_format == "json" else print
    for verdict in run.verdicts:
        tell(printable(f"{verdict.kind}: {verdict.outcome}: {verdict.reason}"))
    if run.error:
        raise HearthcastError(f"the nightly run failed: {run.error}")
