"""`hearthcast demo`."""

from pathlib import Path
from typing import Annotated

import typer

from hearthcast.stream.commands.options import Port, command_line
from hearthcast.stream.registry import REGISTRY_FOLDER

app = command_line()


@app.command()
def demo(
    exit_after: Annotated[bool, typer.Option("--exit", help="End after the replay.")] = False,
    port: Port = None,
) -> None:
    """Show it all on simulated games.

    Replays them, learns from them, and serves the dashboard. Needs no broker, and keeps nothing.
    """
    import tempfile

    from hearthcast.batch.demo.replay import replay
    from hearthcast.stream.api.server import run_server
    from hearthcast.stream.registry.registry import Registry
    from hearthcast.stream.service import Service
    from hearthcast.stream.store.store import Retention

    with tempfile.TemporaryDirectory(prefix="hearthcast-demo-") as folder:
        run_server(
            Path(folder),
            port,
            lambda database: Service(database, Registry(database.folder / REGISTRY_FOLDER, create=True), Retention()),
            beside=lambda url: lambda stop: replay(url, exit_after, stop),
        )
