"""Finds and describes a registry's versions, without loading any."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.manifest import Folder
from hearthcast.schemas.registry import KIND_NAMES, Pointer
from hearthcast.stream.folders import MANIFEST
from hearthcast.stream.registry.registry import Registry, read_json


class Entry(Struct, frozen=True):
    kind: str
    version: str
    created_at: datetime | None
    """None if its manifest cannot be read."""
    status: str


def listed(registry: Registry, kind: str | None = None) -> list[Entry]:
    """By kind, the newest first. A version that is still being uploaded is left out."""
    entries = []
    for name in [kind] if kind else KIND_NAMES:
        pointer = registry.pointer(name)
        versions = {version for version in registry.folders(name) if registry.has(name, version)}
        versions |= {version for version in (pointer.version, *pointer.history) if version}
        found = [Entry(name, one, _created_at(registry, name, one), _status(pointer, one)) for one in versions]
        entries += sorted(found, key=lambda one: (str(one.created_at or ""), one.version), reverse=True)
    return entries


def only_kind(named: str | None, fits: Callable[[str], object], lack: str) -> str:
    """The one kind that fits, of those that the user may mean."""
    kinds = [kind for kind in ([named] if named else KIND_NAMES) if fits(kind)]
    if len(kinds) > 1:
        raise HearthcastError(f"say which model you mean: {' or '.join(f'--kind {kind}' for kind in kinds)}")
    if not kinds:
        raise HearthcastError(f"{lack} for {named}" if named else lack)
    return kinds[0]


def kind_holding(registry: Registry, version: str, named: str | None = None) -> str:
    return only_kind(named, lambda kind: registry.has(kind, version), f"{registry.root} has no version {version}")


def _created_at(registry: Registry, kind: str, version: str) -> datetime | None:
    try:
        manifest = read_json(registry.folder(kind, version) / MANIFEST, Folder)
    except HearthcastError:
        return None
    return manifest.created_at if manifest else None


def _status(pointer: Pointer, version: str) -> str:
    if version == pointer.version:
        return "serving"
    return f"rollback {pointer.history.index(version) + 1}" if version in pointer.history else "spare"
