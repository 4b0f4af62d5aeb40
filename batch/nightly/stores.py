"""A store, live or stopped: its snapshot or its backup, and the registry that goes with it."""

import logging
import shutil
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import quote

import msgspec

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.api.client import answer_of
from hearthcast.stream.locations import HIDDEN
from hearthcast.stream.registry import REGISTRY_FOLDER
from hearthcast.stream.registry.registry import Registry
from hearthcast.stream.store.database import Database, HeldError, look_for_store
from hearthcast.stream.store.samples import Samples
from hearthcast.stream.store.snapshots import Snapshots
from hearthcast.stream.store.store import Retention

log = logging.getLogger(__name__)

_WAIT_SECONDS = 300
_SNAPSHOT_SECONDS = 3600


class _Followed(msgspec.Struct):
    location: str | None
    id: str | None


class _Snapshot(msgspec.Struct):
    name: str


class LiveStore:
    def __init__(self, url: str, data: Path | None = None, token: str | None = None) -> None:
        """With `data`, the server's folder is at hand, and a snapshot need not be downloaded."""
        self._url, self._data, self._ask = url, data, partial(answer_of, url, token=token)

    def registry(self, models: str | None) -> Registry:
        with self._ask("/v1/registry", "ask") as answer:
            followed = msgspec.json.decode(answer.read(), type=_Followed)
        if not models:
            return self._followed(followed)
        registry = Registry(models, create=True)
        if followed.id != registry.id:
            log.warning("The server does not follow %s, so it will not see this run", registry.root)
        return registry

    def snapshot(self, scratch: Path) -> Path:
        with self._ask("/v1/snapshots", "get a snapshot from", b"", _SNAPSHOT_SECONDS) as answer:
            name = msgspec.json.decode(answer.read(), type=_Snapshot).name
        if self._data:
            return self._data / "snapshots" / name
        copy = scratch / "snapshot.duckdb"
        with self._ask(f"/v1/snapshots/{quote(name)}", "download from") as answer, copy.open("wb") as file:
            shutil.copyfileobj(answer, file)
            if answer.length:
                raise HearthcastError(f"the download of {name} from {self._url} was cut short")
        return copy

    def back_up(self, file: IO[bytes]) -> None:
        with self._ask("/v1/backup", "get a backup from", b"", _SNAPSHOT_SECONDS) as answer:
            shutil.copyfileobj(answer, file)

    def close(self) -> None:
        pass

    def _followed(self, followed: _Followed) -> Registry:
        server, advice = f"the server at {self._url}", "name a registry with --models"
        if not followed.location:
            raise HearthcastError(f"{server} has one fixed model, and follows no registry; {advice}")
        if HIDDEN in followed.location:
            raise HearthcastError(f"{server} follows {followed.location}, and keeps its secrets; {advice}")
        try:
            registry = Registry(followed.location)
        except HearthcastError as error:
            raise HearthcastError(f"cannot use the registry of {server} from here ({error}); {advice}") from None
        if not registry.id or registry.id != followed.id:
            raise HearthcastError(f"{registry.root} is here not the registry that {server} follows; {advice}")
        return registry


class StoppedStore:
    """It holds the folder only until it has its snapshot."""

    def __init__(self, data: Path) -> None:
        self._database: Database | None = Database(data)
        self._data = data

    def registry(self, models: str | None) -> Registry:
        return Registry(models or self._data / REGISTRY_FOLDER, create=True)

    def snapshot(self, scratch: Path) -> Path:
        with closing(self):
            return self._snapshots().take()

    def back_up(self, file: IO[bytes]) -> None:
        self._snapshots().back_up(file)

    def _snapshots(self) -> Snapshots:
        assert self._database
        return Snapshots(self._database, Samples(self._data / "samples", Retention().sample_budget))

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None


def store_in(data: Path, token: str | None = None) -> LiveStore | StoppedStore:
    """A holder with no address is a server that is starting, or another run that is taking its snapshot."""
    look_for_store(data, ", or its address with --url")
    for attempt in range(2 * _WAIT_SECONDS):
        try:
            return StoppedStore(data)
        except HeldError as error:
            if error.url:
                return LiveStore(error.url, data, token)
            if error.elsewhere:
                raise HearthcastError(f"{data} is held by {error.holder}; name that server with --url") from None
            if not attempt:
                log.info("Waiting for %s, which is held by %s", data, error.holder)
        time.sleep(0.5)
    raise HearthcastError(f"{data} is still held after {_WAIT_SECONDS} s, by a process that does not serve it")
