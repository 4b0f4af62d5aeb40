"""Removes old versions, and what killed writers left."""

import logging
import time

from hearthcast.schemas.registry import KIND_NAMES
from hearthcast.stream.folders import MANIFEST
from hearthcast.stream.locations import DRAFT, Location
from hearthcast.stream.registry.registry import UPLOADING, Registry

log = logging.getLogger(__name__)

SPARE_VERSIONS = 3
"""Kept though no rollback leads to them, so that one which was rolled back can be promoted again."""
ABANDONED_SECONDS = 6 * 3600
"""An upload that has written nothing for so long was killed."""


def prune(registry: Registry, now: float | None = None) -> None:
    abandoned_at = (now or time.time()) - ABANDONED_SECONDS
    clear_leftovers(registry.root, abandoned_at)
    for kind in KIND_NAMES:
        files = {version: registry.folder(kind, version).listing() for version in registry.folders(kind)}
        needed = _needed(registry, kind)
        whole = [version for version in files.keys() - needed if MANIFEST in files[version]]
        spare = sorted(whole, key=lambda version: (files[version][MANIFEST], version))[-SPARE_VERSIONS:]
        for version in files:
            if version in needed or version in spare:
                clear_leftovers(registry.folder(kind, version), abandoned_at)
            else:
                _remove_if_unused(registry, kind, version, abandoned_at)


def clear_leftovers(folder: Location, abandoned_at: float) -> None:
    for name, written_at in folder.listing().items():
        if name.startswith((DRAFT, UPLOADING)) and written_at < abandoned_at:
            (folder / name).remove()


def _needed(registry: Registry, kind: str) -> set[str | None]:
    pointer = registry.pointer(kind)
    return {pointer.version, *pointer.history}


def _remove_if_unused(registry: Registry, kind: str, version: str, abandoned_at: float) -> None:
    """Under the lock, which a promotion and the start of an upload also take."""
    folder = registry.folder(kind, version)
    with registry.lock() as check_lock:
        files = folder.listing()
        uploading = any(name.startswith(UPLOADING) for name in files) or MANIFEST not in files
        if version in _needed(registry, kind) or (uploading and max(files.values(), default=0) >= abandoned_at):
            return
        check_lock()
        (folder / MANIFEST).remove()
        folder.remove()
    log.info("Removed version %s of %s", version, kind)
