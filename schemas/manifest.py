"""`manifest.json`: what a model folder holds, how its members are blended, and how well it did."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

FORMAT = 2
"""The newest. A folder has the oldest format that can hold it: 2 adds card vectors and priors to a model of states."""

FileName = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9._-]*\Z")]


class Member(Struct, frozen=True, omit_defaults=True):
    """A forest or a net. It adds `weight * sigmoid(scale * raw + shift)` to states within its turns."""

    kind: Literal["forest", "net"]
    file: FileName
    weight: float
    features: list[str] | None = None
    """A net's inputs. A forest's file names its own."""
    min_turn: int | None = None
    max_turn: int | None = None
    scale: float = 1.0
    shift: float = 0.0


class CalibrationBin(Struct, frozen=True):
    states: int
    predicted: float
    observed: float


class Quality(Struct, frozen=True):
    states: int
    auc: float | None
    """None when every state has the same outcome."""
    log_loss: float
    brier: float
    calibration_error: float
    calibration: list[CalibrationBin]


class Training(Struct, frozen=True):
    recipe: str
    states: int
    games: int
    folds: int
    seeds: int
    seed: int
    min_turn: int | None = None
    max_turn: int | None = None
    runs: list[str] = []


class Folder(Struct, frozen=True):
    """What the manifest of every kind of model has."""

    format: int
    kind: Literal["states", "decks"]
    version: str
    created_at: datetime
    checksums: dict[FileName, str]
    """SHA-256 of each file that scoring reads."""


class Manifest(Folder, frozen=True):
    training: Training
    evaluation: dict[str, Quality]
    """Out-of-fold quality of the blend, and of each of its parts."""
    features: list[str]
    heroes: list[str]
    members: list[Member]
    bots: list[str] = []
    """Those of its priors, the most played first; none if it has no priors. The empty name is for games that name none."""


class DeckTraining(Struct, frozen=True):
    recipe: Literal["best", "paper"]
    source: Literal["games", "rates"]
    decks: int
    played_decks: int
    games: int
    half_life_days: float | None = None
    epochs: int | None = None


class DeckQuality(Struct, frozen=True):
    """Errors of the win rates of held-out decks, by bot, as root mean squares of fractions."""

    decks: int
    error: float
    error_of_the_mean: float
    """Of giving every deck its bot's mean."""
    sampling_noise: float
    coverage: float
    """Of the 95% intervals, with sampling noise allowed for."""


class DeckManifest(Folder, frozen=True):
    training: DeckTraining
    evaluation: DeckQuality | None
    bots: list[str]
    """The most played first. The empty name is for games that name no bot."""
    terms: dict[str, tuple[float, float]]
