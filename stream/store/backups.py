"""A backup is a zip file of a store at one moment: its database, its sample, and any registry in its folder."""

import os
import shutil
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.locations import sync_folder
from hearthcast.stream.registry import REGISTRY_FOLDER
from hearthcast.stream.store.database import FILE, Database

_DRAFT = ".restoring"


def write_backup(file: IO[bytes], folder: Path, copy: Path, samples: Iterable[Path]) -> None:
    """`copy` is a consistent copy of the folder's database, and lists `samples`."""
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as backup:
        backup.write(copy, FILE)
        for path in (*samples, *_registry_files(folder / REGISTRY_FOLDER)):
            # The store goes on without a sample file that is lost, and a nightly run may be pruning the registry.
            with suppress(FileNotFoundError):
                backup.write(path, path.relative_to(folder))


def _registry_files(root: Path) -> Iterable[Path]:
    """The pointers come first, and the versions are listed after that, so each that a pointer names is there."""
    yield from root.glob("*.json")
    yield from (path for path in root.glob("*/**/[!.]*") if path.is_file() and path.parent.name != "locks")


def check_backup(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as backup:
            backup.getinfo(FILE)
            if damaged := backup.testzip():
                raise zipfile.BadZipFile(f"{damaged} is damaged")
    except (zipfile.BadZipFile, KeyError, EOFError) as error:
        raise HearthcastError(f"{path} is not a whole file from `hearthcast backup`: {error}") from None


def restore_backup(path: Path, folder: Path) -> None:
    """The folder may be a volume's root, so the draft is inside it. The database is the last to leave the draft."""
    check_backup(path)
    folder.mkdir(parents=True, exist_ok=True)
    if {entry.name for entry in folder.iterdir()} - {_DRAFT, "lost+found"}:
        raise HearthcastError(f"{folder} is not empty, and a store is never overwritten; name another with --data")
    draft = folder / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with zipfile.ZipFile(path) as backup:
            backup.extractall(draft)
        Database(draft).close()
        for written in (draft, *draft.rglob("*")):
            os.fsync(descriptor := os.open(written, os.O_RDONLY))
            os.close(descriptor)
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == FILE):
            entry.rename(folder / entry.name)
        sync_folder(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
