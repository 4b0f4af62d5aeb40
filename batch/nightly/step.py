"""What the nightly job gives the step that trains one kind of model, and what it takes back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hearthcast.batch.nightly.settings import Settings
from hearthcast.stream.store.database import Sql

PerGame = NDArray[np.float64]


class TooLittleDataError(Exception):
    """A step has nothing to do tonight. The message says what is lacking."""


@dataclass(frozen=True)
class Night[Model]:
    sql: Sql
    """On the snapshot, which is read-only."""
    settings: Settings
    out: Path
    """Where to write the candidate's folder."""
    incumbent: Model | None
    """The promoted model, or else the starter."""
    seen: int
    """Games with a greater `seq` have come since a nightly run last promoted this kind."""

    def require_held_out(self, games: int) -> None:
        """Call it before training, so that no time goes on a candidate that cannot be judged."""
        if games < (least := self.settings.min_held_out):
            raise TooLittleDataError(f"{games:,} held-out games, and a comparison needs {least:,} (--min-held-out)")


@dataclass(frozen=True)
class Trial[Model]:
    """How to judge the candidate. Both arrays have a value for each recent held-out game, in one order."""

    outcomes: PerGame
    """The share of the win that models predict, to which the constant is fitted."""
    losses: Callable[[Model], PerGame]
    counts: dict[str, int]
    """For the report, by what they count."""
