"""Reads each model's live quality from its roll-up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.manifest import Quality
from hearthcast.stream.quality import SUMS, quality_of
from hearthcast.stream.store.database import OF_THE_RUN, Sql
from hearthcast.stream.store.rollups import MAX_QUALITY_TURN, QUALITY_BINS

MAX_MODELS = 20


class LiveQuality(NamedTuple):
    sums: NDArray[np.float64]
    """By turn, sum and bin."""

    @property
    def overall(self) -> Quality:
        return quality_of(self.sums.sum(axis=0))

    def by_turn(self) -> dict[int, Quality]:
        return {turn: quality_of(sums) for turn, sums in enumerate(self.sums) if sums[0].any()}


def live_quality(sql: Sql, run: str | None = None, serving: str = "") -> dict[str, LiveQuality]:
    """For the serving version, however old, and a few more by their names, which start with their day."""
    rows = sql.table(
        f"""SELECT dense_rank() OVER (ORDER BY model = $serving DESC, model DESC) AS age, model, turn, bin,
            {", ".join(f"sum({name})::DOUBLE AS {name}" for name in SUMS)}
        FROM quality_totals WHERE {OF_THE_RUN}
        GROUP BY model, turn, bin QUALIFY age <= {MAX_MODELS} ORDER BY age""",
        run=run,
        serving=serving,
    )
    versions = rows["model"].unique().to_pylist()
    sums = np.zeros((len(versions), MAX_QUALITY_TURN + 1, len(SUMS), QUALITY_BINS))
    for place, name in enumerate(SUMS):
        sums[rows["age"].to_numpy() - 1, rows["turn"].to_numpy(), place, rows["bin"].to_numpy()] = rows[name]
    return dict(zip(versions, map(LiveQuality, sums), strict=True))
