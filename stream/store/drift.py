"""Input drift: the latest sampled states against the model's reference sample of its training states."""

import threading
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.schemas.events import STATE
from hearthcast.stream.model.blend import Blend
from hearthcast.stream.store.database import Database, Sql
from hearthcast.stream.store.samples import Samples

LATEST_STATES, LEAST_STATES = 5000, 500


def stability_index(expected: NDArray[np.float32], found: NDArray[np.float32]) -> float:
    """Over the deciles of what was expected, with bins for what lies beyond it and for missing values."""
    known = expected[~np.isnan(expected)]
    edges = np.unique(np.quantile(known, np.linspace(0, 1, 11), method="nearest")) if len(known) else known
    edges = np.concatenate([np.nextafter(edges[:1], np.float32("-inf")), edges, [np.inf]])
    ours, theirs = (
        np.bincount(edges.searchsorted(values), minlength=len(edges) + 1) / len(values) + 1e-3
        for values in (expected, found)
    )
    return float(((ours - theirs) * np.log(ours / theirs)).sum())


def _mean(values: NDArray[np.float32]) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


class DriftMeter:
    def __init__(self, database: Database, samples: Samples) -> None:
        self._samples = samples
        self._database, self._lock = database, threading.Lock()
        self._measured: tuple[object, dict[str, Any]] = None, {}

    def measure(self, blend: Blend) -> dict[str, Any]:
        """Measured again only when the sample or the model has changed."""
        with self._lock, self._samples.held(), self._database.transaction() as sql:
            marks = blend.version, sql.rows("SELECT max(seq), (SELECT list(run) FROM excluded_runs) FROM sample_files")
            if marks != self._measured[0]:
                states = self._latest(sql)
                features = self._compare(blend, states) if len(states) >= LEAST_STATES else []
                self._measured = (
                    marks,
                    {"model": blend.version, "states": len(states), "features": features},
                )
            return self._measured[1]

    def _latest(self, sql: Sql) -> pa.Table:
        latest = STATE.schema.empty_table()
        for states in self._samples.read(sql, newest_first=True):
            latest = pa.concat_tables([states, latest])
            if len(latest) >= LATEST_STATES:
                return latest.slice(len(latest) - LATEST_STATES)
        return latest

    def _compare(self, blend: Blend, states: pa.Table) -> list[dict[str, Any]]:
        live, _ = blend.featurize(states)
        features: list[dict[str, Any]] = [
            {
                "feature": name,
                "psi": stability_index(old, new),
                "training_mean": _mean(old),
                "live_mean": _mean(new),
            }
            for name, old, new in zip(blend.manifest.features, blend.reference, live, strict=True)
        ]
        return sorted(features, key=lambda feature: -feature["psi"])
