"""The arguments and options that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hearthcast.stream.api.tokens import token_in
from hearthcast.stream.process import logs

DEFAULT_DATA = Path("hearthcast-data")

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE",
        help="JSON Lines or a JSON array (also .gz or .zst), or .parquet; - is standard input.",
        show_default=False,
    ),
]
Model = Annotated[
    str | None, typer.Option(metavar="DIR", help="A model folder or a registry. Default: the starter model.")
]
Data = Annotated[Path, typer.Option(metavar="DIR", help="The store's folder.")]
Cards = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="CardDefs.xml or HearthstoneJSON, for other cards than the default."),
]
HALF_LIFE_DAYS = 14.0
HalfLife = Annotated[
    float, typer.Option(min=0.1, metavar="DAYS", help="A game this much older weighs half as much for decks.")
]
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="Default: the first free port from 8484.")]
Token = Annotated[
    str | None,
    typer.Option(
        callback=lambda text: token_in(text, "--token"),
        help="The server's token. Best given as HEARTHCAST_TOKEN, which other users cannot see.",
    ),
]
LogFormat = Annotated[
    Literal["text", "json"],
    typer.Option(callback=logs.choose_format, is_eager=True, help="With json, each log line is one JSON object."),
]


def command_line(**settings: Any) -> typer.Typer:
    return typer.Typer(add_completion=False, rich_markup_mode=None, **settings)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass, each of whose fields becomes an option."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: one.annotation for name, one in parameters.items() if dataclasses.is_dataclass(one.annotation)
    }

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
        command(**given)

    flat = [
        part.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, one in parameters.items()
        for part in (inspect.signature(groups[name]).parameters.values() if name in groups else [one])
    ]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in flat}
    return run


DeviceChoice = Annotated[
    Literal["auto", "cpu", "cuda"], typer.Option(help="What to compute on; auto takes a GPU if there is one.")
]
