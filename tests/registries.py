"""A local S3 server, and model folders to put in a registry."""

import json
import shutil
import subprocess
import sys
import uuid
from urllib.parse import quote

import httpx
import pyarrow as pa
from msgspec.structs import replace

from deploy.kafka.broker import free_port
from hearthcast.batch.folders import identity_of, parquet_bytes, write_folder
from hearthcast.schemas.events import STATE
from hearthcast.schemas.manifest import Folder, Manifest
from hearthcast.stream.decoding.validation import conform
from hearthcast.stream.folders import CARDS, REFERENCE, opening, read_folder, read_table
from hearthcast.stream.model.blend import Blend
from hearthcast.stream.model.folder import STARTER, load_model
from hearthcast.stream.registry.registry import Kind
from tests.support import wait_for

SECRET = "s3cr3t/k+y"
NO_AWS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
}
"""With these, and an endpoint in every URI, the AWS client has no reason to ask any other host."""


class S3Server:
    def __init__(self, folder):
        self.port, self.log = free_port(), folder / "s3.log"
        self.url = f"http://127.0.0.1:{self.port}"
        with self.log.open("w") as log:
            command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_for(self._answers, "the S3 server")

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return httpx.get(self.url, timeout=60).is_success
        except httpx.TransportError:
            return False

    def new_uri(self):
        """Of a prefix in a new bucket."""
        bucket = f"b{uuid.uuid4().hex}"
        httpx.put(f"{self.url}/{bucket}", timeout=60).raise_for_status()
        return s3_uri(self.port, bucket)

    def stop(self):
        self.process.kill()
        self.process.wait()


def s3_uri(port, bucket):
    endpoint = f"region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{port}"
    return f"s3://farm-key:{quote(SECRET, safe='')}@{bucket}/models?{endpoint}"


def _load_plain(location):
    with opening(location):
        return read_folder(location, "decks", Folder)[0]


PLAIN = Kind("decks", _load_plain)
"""A second kind, with no starter, that is no more than what every model folder is."""


def plain_folder(parent, version, weights=None):
    files = {"weights.txt": (weights or version).encode(), "cards.txt": b"cards"}
    manifest = Folder(**{**identity_of(files), "version": version}, kind="decks")
    write_folder(parent / (name := uuid.uuid4().hex), manifest, files, _load_plain)
    return parent / name


def shifted_starter(folder, shift):
    """A model that scores every state unlike the starter. Its version is the folder's name."""
    manifest, files = read_folder(STARTER, "states", Manifest)
    manifest = replace(manifest, members=[replace(one, shift=one.shift + shift) for one in manifest.members])
    reference = read_table(files[REFERENCE])
    states = pa.table(conform(STATE, reference["state"].combine_chunks())[0])
    blend = Blend(manifest, read_table(files[CARDS]), files, states)
    chances = pa.array(blend.predict(blend.reference))
    files[REFERENCE] = parquet_bytes(reference.drop_columns("blend").append_column("blend", chances))
    write_folder(folder, replace(manifest, **identity_of(files) | {"version": folder.name}), files, load_model)
    return folder


def starter_as(parent, version):
    """The starter model under another version's name."""
    folder = shutil.copytree(STARTER, parent / uuid.uuid4().hex)
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps({**manifest, "version": version}))
    return folder
