"""A file or a folder, at a path or at a URI that `pyarrow.fs` opens. As text, it never shows a URI's secrets."""

import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.fs

from hearthcast.schemas.errors import HearthcastError

HIDDEN = "***"
DRAFT = ".draft-"

_LOGIN = re.compile(r"(?<=://)(?!/)(.*)(?=@)", re.S)
_PRIVATE_VALUE = re.compile(r"([?&](?!(?:region|scheme|endpoint_override|allow_\w+)=)[^=&]*=)([^&]*)")


def shown(location: object) -> str:
    """Without a URI's login, or the value of any parameter that is not known to be harmless."""
    text = str(location)
    return _PRIVATE_VALUE.sub(rf"\1{HIDDEN}", _LOGIN.sub(HIDDEN, text, 1)) if "://" in text else text


def _without_secrets(message: str, uri: str) -> str:
    secrets = [part for login in _LOGIN.findall(uri) for part in login.split(":", 1)]
    secrets += [value for _, value in _PRIVATE_VALUE.findall(uri)]
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        message = message.replace(secret, HIDDEN)
    return message


@dataclass(frozen=True)
class Location:
    system: pyarrow.fs.FileSystem
    path: str
    _text: str
    _uri: str = field(default="", repr=False)

    @staticmethod
    def of(where: "Where") -> "Location":
        if isinstance(where, Location):
            return where
        if "://" not in (uri := str(where)):
            return Location(
                pyarrow.fs.LocalFileSystem(), Path(where).absolute().as_posix(), str(Path(where).absolute())
            )
        if re.match(r"\w+://[^/@:]*:[^@]*[/?#][^@]*@", uri):
            raise HearthcastError(f"cannot open {shown(uri)}: percent-encode each /, ? and # in its password")
        # Else Arrow starts a multipart upload for the smallest file, which a killed writer would leave open.
        single_put = f"{'&' if '?' in uri else '?'}allow_delayed_open=true" if uri.startswith("s3://") else ""
        try:
            system, path = pyarrow.fs.FileSystem.from_uri(uri + single_put)
        except (OSError, ValueError, ImportError, pa.ArrowException) as error:
            cause = _without_secrets(str(error).replace(single_put, ""), uri)
            raise HearthcastError(f"cannot open {shown(uri)}: {cause}") from None
        return Location(system, path.rstrip("/"), shown(uri), uri)

    def __str__(self) -> str:
        return self._text

    def __truediv__(self, name: str) -> "Location":
        base, mark, query = self._text.partition("?") if self._uri else (self._text, "", "")
        return replace(self, path=f"{self.path}/{name}", _text=f"{base.rstrip('/')}/{name}{mark}{query}")

    @property
    def is_local(self) -> bool:
        return bool(self.system.type_name == "local")

    def exists(self) -> bool:
        with self._failing("reach"):
            return bool(self.system.get_file_info(self.path).type != pyarrow.fs.FileType.NotFound)

    def read(self) -> bytes | None:
        """None if there is no such file."""
        if self.is_local:
            self._check_is_inside()
        with (
            self._failing("read"),
            suppress(FileNotFoundError, NotADirectoryError),
            self.system.open_input_stream(self.path, compression=None) as file,
        ):
            return bytes(file.read())
        return None

    def listing(self) -> dict[str, float]:
        """What a folder holds, with when each was written, in seconds by the file system's own clock."""
        with self._failing("list"):
            entries = self.system.get_file_info(pyarrow.fs.FileSelector(self.path, allow_not_found=True))
        return {entry.base_name: (entry.mtime_ns or 0) / 1e9 for entry in entries}

    def write(self, data: bytes) -> None:
        """A reader sees the old file or the new one, whenever the writer dies."""
        folder = self.path.rpartition("/")[0]
        draft = f"{folder}/{DRAFT}{uuid.uuid4().hex}"
        with self._failing("write"):
            if self.is_local:
                _write_durably(Path(draft), Path(self.path), data)
            elif self.system.type_name in ("s3", "gcs"):
                self._upload(data, self.path)
            else:
                self.system.create_dir(folder)
                self._upload(data, draft)
                self.system.move(draft, self.path)

    def remove(self) -> None:
        """A file, or a folder with all that is in it."""
        with self._failing("remove"), suppress(FileNotFoundError):
            is_folder = self.system.get_file_info(self.path).type == pyarrow.fs.FileType.Directory
            (self.system.delete_dir if is_folder else self.system.delete_file)(self.path)

    def _check_is_inside(self) -> None:
        """A folder may be reached by a link, and a file may link within its folder, as in a Kubernetes volume."""
        file = Path(self.path)
        if not Path(os.path.realpath(file)).is_relative_to(os.path.realpath(file.parent)):
            raise HearthcastError(f"{self} is a link that leads out of its folder; put the file itself there")
        with self._failing("read"):
            if file.exists() and not file.is_file():
                raise HearthcastError(f"{self} is not a plain file")

    def _upload(self, data: bytes, path: str) -> None:
        """In one call, since an interrupt between opening a stream and writing to it would store an empty object."""
        with tempfile.NamedTemporaryFile() as file:
            file.write(data)
            file.flush()
            pyarrow.fs.copy_files(file.name, path, destination_filesystem=self.system, use_threads=False)

    @contextmanager
    def _failing(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise HearthcastError(f"cannot {doing} {self}: {_without_secrets(str(error), self._uri)}") from None


Where = str | Path | Location


def _write_durably(draft: Path, path: Path, data: bytes) -> None:
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    for entry in (path, *new_folders):
        sync_folder(entry.parent)


def sync_folder(folder: Path) -> None:
    """Makes the names in it durable."""
    if os.name == "posix":
        os.fsync(descriptor := os.open(folder, os.O_RDONLY))
        os.close(descriptor)
