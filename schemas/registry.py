"""The registry's own files: its marker, the pointer of each kind of model, and the record of each nightly run."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal, get_args, get_type_hints

from msgspec import Meta, Struct

from hearthcast.schemas.manifest import Folder

REGISTRY_FORMAT = 1
KIND_NAMES: tuple[str, ...] = get_args(get_type_hints(Folder)["kind"])
VERSION_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}\Z"

Version = Annotated[str, Meta(pattern=VERSION_NAME)]
Outcome = Literal["promoted", "rejected", "skipped", "superseded", "failed"]


class Marker(Struct, frozen=True):
    format: int
    id: str
    """Tells this registry from another that has the same path on another host."""


class DataMark(Struct, frozen=True):
    """How far a store had got: its last game's `seq`, and a digest of its games until then."""

    seq: int
    digest: int


class Pointer(Struct, frozen=True):
    version: Version | None
    history: list[Version | None]
    """Where rollbacks lead, the nearest first. None is the time before any promotion."""
    changed_at: datetime | None = None
    rolled_back: bool = False
    trained_on: DataMark | None = None
    """The data behind the last model that a nightly run promoted. It outlasts a rollback."""


class Comparison(Struct, frozen=True):
    """Mean log loss per held-out game. `low` and `high` bound the candidate's minus the rival's, at 95%."""

    role: Literal["incumbent", "starter", "constant"]
    rival: str
    games: int
    candidate_loss: float
    rival_loss: float
    low: float
    high: float
    margin: float
    passed: bool


class Verdict(Struct, frozen=True):
    """What a nightly run did about one kind of model."""

    kind: str
    outcome: Outcome
    reason: str
    candidate: str | None = None
    comparisons: list[Comparison] = []
    counts: dict[str, int] = {}


class NightlyRun(Struct, frozen=True):
    name: str
    finished_at: datetime
    seconds: float
    verdicts: list[Verdict]
    error: str | None = None
    """What failed, if anything did. Too little data is no failure, and nor is a rejected candidate."""


def last_success(newest_first: Iterable[NightlyRun]) -> NightlyRun | None:
    return next((run for run in newest_first if not run.error), None)
