"""The root command. A subcommand's module is imported by name, and only when it is asked for."""

import importlib
import re
import sys
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.process import logs
from hearthcast.stream.process.terminal import error_text
from hearthcast.stream.process.threads import keep_idle_threads_still

COMMANDS = {
    "demo": "hearthcast.batch.commands.demo",
    "serve": "hearthcast.stream.commands.serve",
    "score": "hearthcast.stream.commands.score",
    "rate": "hearthcast.stream.commands.rate",
    "publish": "hearthcast.stream.commands.publish",
    "worker": "hearthcast.stream.commands.worker",
    "train": "hearthcast.batch.commands.train",
    "evaluate": "hearthcast.batch.commands.evaluate",
    "nightly": "hearthcast.batch.commands.nightly",
    "models": "hearthcast.stream.commands.models",
    "dead-letters": "hearthcast.stream.commands.dead_letters",
    "backup": "hearthcast.batch.commands.backup",
    "restore": "hearthcast.stream.commands.restore",
    "accept-loss": "hearthcast.stream.commands.accept_loss",
}


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        command = typer.main.get_command(importlib.import_module(COMMANDS[cmd_name]).app)
        command.name = cmd_name
        for runnable in getattr(command, "commands", {cmd_name: command}).values():
            for parameter in runnable.params:
                if flags := [flag for flag in parameter.opts if flag.startswith("--")]:
                    parameter.envvar = "HEARTHCAST_" + flags[0][2:].upper().replace("-", "_")
                parameter.callback = parameter.callback or _refuse_uris
        return command

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            error.message = error_text(error.message)
            if logs.are_json():
                raise HearthcastError(error.format_message()) from None
            raise


def _refuse_uris(ctx: Any, parameter: Any, given: Any) -> Any:
    """As a path, a URI would name a local folder, with its secrets in the name."""
    for one in given if isinstance(given, list | tuple) else [given]:
        if isinstance(one, Path) and re.match(r"\w{2,}:/", one.as_posix()):
            raise typer.BadParameter("it must be a path on this machine, and not a URI")
    return given


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, add_completion=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hearthcast {version('hearthcast')}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Tells a Hearthstone simulation farm who is winning each game."""


def main() -> None:
    logs.start()
    keep_idle_threads_still()
    try:
        typer.main.get_command(app)(prog_name="hearthcast")
    except (HearthcastError, OSError) as error:
        logs.report_failure(error)
        sys.exit(2)


if __name__ == "__main__":
    main()
