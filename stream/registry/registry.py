"""A registry: `KIND/VERSION/` for each model, and the pointer `KIND.json` to the one that serves."""

import logging
import re
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.manifest import Folder
from hearthcast.schemas.registry import REGISTRY_FORMAT, VERSION_NAME, DataMark, Marker, Pointer
from hearthcast.stream.folders import MANIFEST, opening, read_folder
from hearthcast.stream.locations import Location, Where
from hearthcast.stream.registry.lock import locked

log = logging.getLogger(__name__)

MARKER, LOCKS, UPLOADING = "registry.json", "locks", ".uploading-"
ROLLBACKS = 7
UNSET = Pointer(None, [])


class Versioned(Protocol):
    @property
    def version(self) -> str: ...


@dataclass(frozen=True)
class Kind[Model: Versioned]:
    name: str
    loader: Callable[[Where], Model]
    """Reads, checks and warms a folder."""
    starter: Where | None = None
    """What serves while no model is promoted."""

    def load(self, folder: Where) -> Model:
        """Whatever a library makes of a bad folder, it must not end a process that has a good model."""
        try:
            return self.loader(folder)
        except HearthcastError:
            raise
        except Exception as error:  # noqa: BLE001
            raise HearthcastError(f"model {Location.of(folder)}: {error!r}") from None


class SupersededError(HearthcastError):
    """The pointer is no longer the one that a decision was based on."""


def read_json[Stored](file: Location, shape: type[Stored]) -> Stored | None:
    """S3 is asked for a file's size and then for its bytes, so one that is replaced in between is read again."""
    for _ in range(2):
        try:
            return None if (data := file.read()) is None else msgspec.json.decode(data, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            cause = str(error)
    raise HearthcastError(f"{file} is damaged: {cause}")


def write_json(file: Location, value: object) -> None:
    file.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


class Registry:
    def __init__(self, where: Where, create: bool = False) -> None:
        """An empty folder is a registry with no model. One that does not exist is a slip, unless `create`."""
        self.root = root = Location.of(where)
        self.id = self._read_id()
        """None until something has been written."""
        if self.id:
            return
        if (root / MANIFEST).exists():
            raise HearthcastError(f"{root} is one model's folder, and this needs a registry")
        strangers = [name for name in root.listing() if not name.startswith((".", LOCKS, "lost+found"))]
        # Another process may have made the registry just now.
        self.id = self._read_id()
        if strangers and not self.id:
            raise HearthcastError(f"{root} is neither a registry, a model's folder nor empty; check --models")
        if create:
            self._mark()
        elif not root.exists():
            raise HearthcastError(f"there is no registry at {root}; `hearthcast models init` makes one")

    @property
    def poll_seconds(self) -> int:
        return 1 if self.root.is_local else 5

    def lock(self) -> AbstractContextManager[Callable[[], None]]:
        return locked(self.root / LOCKS)

    def pointer(self, kind: str) -> Pointer:
        return read_json(self.root / f"{kind}.json", Pointer) or UNSET

    def folder(self, kind: str, version: str) -> Location:
        if not re.match(VERSION_NAME, version):
            raise HearthcastError(f"{version!r} is not a version's name, which is like 2027-01-02-3f9c")
        return self.root / kind / version

    def folders(self, kind: str) -> list[str]:
        """Unfinished ones too."""
        return [name for name in (self.root / kind).listing() if re.match(VERSION_NAME, name)]

    def has(self, kind: str, version: str) -> bool:
        return (self.folder(kind, version) / MANIFEST).exists()

    def load[Model: Versioned](self, kind: Kind[Model], version: str | None) -> Model | None:
        """With no version, the kind's starter, if it has one."""
        if version is None:
            return kind.load(kind.starter) if kind.starter else None
        model = kind.load(folder := self.folder(kind.name, version))
        if model.version != version:
            raise HearthcastError(f"model {folder}: its {MANIFEST} is that of version {model.version}")
        return model

    def promote(
        self, kind: Kind[Any], version: str, over: Pointer | None = None, trained_on: DataMark | None = None
    ) -> None:
        """With `over`, only if the pointer is still that one."""
        self.load(kind, version)

        def promoted(old: Pointer) -> Pointer:
            history = old.history if old.version == version else [old.version, *old.history][:ROLLBACKS]
            return Pointer(version, history, trained_on=trained_on or old.trained_on)

        self._move(kind.name, over, promoted)

    def promote_folder(
        self, kind: Kind[Any], source: Where, over: Pointer | None = None, trained_on: DataMark | None = None
    ) -> str:
        """Copies it in first, which also mends a damaged copy. Returns its version."""
        source = Location.of(source)
        kind.load(source)
        with opening(source):
            manifest, files = read_folder(source, kind.name, Folder)
            folder = self.folder(kind.name, manifest.version)
        self._mark()
        sign = folder / f"{UPLOADING}{uuid.uuid4().hex}"
        with self.lock():
            self._check_name_is_free(folder, manifest)
            sign.write(b"")
        try:
            for name, data in {**files, MANIFEST: (source / MANIFEST).read() or b""}.items():
                (folder / name).write(data)
            self.promote(kind, manifest.version, over, trained_on)
        finally:
            with suppress(HearthcastError):
                sign.remove()
        return manifest.version

    def rollback(self, kind: Kind[Any]) -> str | None:
        """Returns the version that now serves."""
        old = self.pointer(kind.name)
        if not old.history:
            raise HearthcastError(f"there is no earlier model of {kind.name} to roll back to in {self.root}")
        version, *history = old.history
        if version:
            try:
                self.load(kind, version)
            except HearthcastError as error:
                raise HearthcastError(f"{error}; `hearthcast models promote` can name another version") from None
        self._move(kind.name, old, lambda _: replace(old, version=version, history=history, rolled_back=True))
        return version

    def _move(self, kind: str, over: Pointer | None, change: Callable[[Pointer], Pointer]) -> None:
        with self.lock() as check_lock:
            old = self.pointer(kind)
            if over is not None and old != over:
                raise SupersededError(f"the model of {kind} was changed meanwhile, to {old.version or 'none'}")
            new = replace(change(old), changed_at=datetime.now(UTC))
            if new.version and not self.has(kind, new.version):
                raise HearthcastError(f"version {new.version} was removed meanwhile")
            check_lock()
            write_json(self.root / f"{kind}.json", new)

    def _read_id(self) -> str | None:
        marker = read_json(self.root / MARKER, Marker)
        if marker and marker.format != REGISTRY_FORMAT:
            raise HearthcastError(f"the registry at {self.root} has format {marker.format}; upgrade Hearthcast")
        return marker.id if marker else None

    def _mark(self) -> None:
        if not self.id:
            with self.lock():
                if not self._read_id():
                    write_json(self.root / MARKER, Marker(REGISTRY_FORMAT, uuid.uuid4().hex))
                    log.info("Made a registry at %s", self.root)
            self.id = self._read_id()

    @staticmethod
    def _check_name_is_free(folder: Location, manifest: Folder) -> None:
        try:
            known = msgspec.json.decode((folder / MANIFEST).read() or b"", type=Folder)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return
        if known.checksums != manifest.checksums:
            raise HearthcastError(f"{folder} already holds another model, and a version is never overwritten")


def folder_in(where: str, kind: str) -> Where:
    """What `--model` names: a folder as it is, and of a registry, the version that serves."""
    if not (Location.of(where) / MARKER).exists():
        return where
    registry = Registry(where)
    if not (version := registry.pointer(kind).version):
        raise HearthcastError(f"the registry at {registry.root} has no promoted model of {kind}")
    return registry.folder(kind, version)
