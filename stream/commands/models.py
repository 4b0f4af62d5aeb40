"""`hearthcast models`."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.commands.options import DEFAULT_DATA, Data, command_line, with_option_groups
from hearthcast.stream.process.terminal import printable_lines
from hearthcast.stream.registry import REGISTRY_FOLDER

if TYPE_CHECKING:
    from hearthcast.stream.registry.registry import Registry

log = logging.getLogger(__name__)

app = command_line(no_args_is_help=True)

KindName = Annotated[
    Literal["states", "decks"] | None, typer.Option("--kind", help="The kind of model, where that is not plain.")
]


@dataclass(frozen=True)
class _Place:
    models: Annotated[str | None, typer.Option(metavar="URI", help="The registry. Default: DIR/models.")] = None
    data: Data = DEFAULT_DATA

    def open(self, create: bool = False) -> "Registry":
        from hearthcast.stream.registry.registry import Registry

        return Registry(self.models or self.data / REGISTRY_FOLDER, create)


@app.callback()
def models() -> None:
    """List, promote and roll back the models in a registry."""


@app.command()
@with_option_groups
def init(place: _Place) -> None:
    """Make an empty registry, for workers to follow."""
    print(place.open(create=True).root)


@app.command("list")
@with_option_groups
def list_versions(
    place: _Place,
    kind: KindName = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the list as JSON.")] = False,
) -> None:
    """List the versions, the newest first."""
    import msgspec

    from hearthcast.stream.registry.versions import listed

    registry = place.open()
    entries = listed(registry, kind)
    if as_json:
        print(msgspec.json.encode(entries).decode())
        return
    if not entries:
        log.info("%s has no model yet", registry.root)
    width = max((len(entry.version) for entry in entries), default=0)
    for entry in entries:
        created = f"{entry.created_at:%Y-%m-%d %H:%M} UTC" if entry.created_at else "damaged"
        print(f"{entry.kind:6}  {entry.version:{width}}  {created:20}  {entry.status}")


@app.command()
@with_option_groups
def show(
    place: _Place,
    version: Annotated[str | None, typer.Argument(help="Default: the one that serves.", show_default=False)] = None,
    kind: KindName = None,
) -> None:
    """Print a version's manifest, with its training and quality."""
    from hearthcast.stream.folders import MANIFEST
    from hearthcast.stream.registry.versions import kind_holding, only_kind

    registry = place.open()
    if version:
        name = kind_holding(registry, version, kind)
    else:
        name = only_kind(kind, lambda one: registry.pointer(one).version, f"no model is promoted in {registry.root}")
    file = registry.folder(name, version or registry.pointer(name).version or "") / MANIFEST
    if (manifest := file.read()) is None:
        raise HearthcastError(f"{file} is missing")
    print(printable_lines("\n".join(manifest.decode(errors="replace").splitlines())))


@app.command()
@with_option_groups
def promote(
    model: Annotated[str, typer.Argument(metavar="VERSION|DIR", help="A version, or a folder that `train` wrote.")],
    place: _Place,
    kind: KindName = None,
) -> None:
    """Check a model, and make it the one that serves. A folder is copied into the registry."""
    from hearthcast.schemas.registry import VERSION_NAME
    from hearthcast.stream.folders import MANIFEST, kind_of_folder
    from hearthcast.stream.registry.kinds import kind_named
    from hearthcast.stream.registry.versions import kind_holding

    if re.match(VERSION_NAME, model) and not Path(model, MANIFEST).exists():
        registry, version = place.open(), model
        name = kind_holding(registry, version, kind)
        registry.promote(kind_named(name), version)
    else:
        name = kind_of_folder(model)
        version = place.open(create=True).promote_folder(kind_named(kind or name), model)
    print(f"Promoted {version} as the model of {name}")


@app.command()
@with_option_groups
def rollback(place: _Place, kind: KindName = None) -> None:
    """Go back to the model that served before. Repeat it to go further back."""
    from hearthcast.stream.registry.versions import only_kind

    registry = place.open()
    lack = f"there is no earlier model to roll back to in {registry.root}"
    name = only_kind(kind, lambda one: registry.pointer(one).history, lack)

    from hearthcast.stream.registry.kinds import kind_named

    left = registry.pointer(name).version
    version = registry.rollback(chosen := kind_named(name))
    print(f"Rolled {chosen.name} back to {version or ('the starter model' if chosen.starter else 'no model')}")
    log.info("To undo that, promote %s", left)
