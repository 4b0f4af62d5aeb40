"""The store as a whole: its counts, its runs, its rejects, its health and its snapshots."""

import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, StreamingResponse

from hearthcast.stream.api import shapes
from hearthcast.stream.api.requests import CSV, Paging, Reading, Run, Running
from hearthcast.stream.store.database import INCLUDED, OF_THE_RUN
from hearthcast.stream.store.samples import count_samples, current_share

router = APIRouter(prefix="/v1", tags=["store"])

_COUNTS = ", ".join(
    f"coalesce(sum({column}), 0)::BIGINT AS {name}"
    for name, column in {"states": "states", "games": "games", "waiting_games": "waiting"}.items()
)
_RUNS = f"""
    SELECT run, {_COUNTS}, run IN (SELECT run FROM excluded_runs) AS excluded
    FROM (FROM counts UNION ALL BY NAME SELECT DISTINCT run FROM deck_names UNION ALL BY NAME FROM excluded_runs)
    WHERE run NOTNULL GROUP BY run ORDER BY run"""


@router.get("/summary", response_model=shapes.Summary)
def summary(sql: Reading, run: Run = None) -> Any:
    """What the store has counted."""
    query = f"""SELECT {_COUNTS}, (SELECT count(DISTINCT deck) FROM deck_names WHERE {OF_THE_RUN}) AS decks,
        (SELECT coalesce(sum(rejected), 0)::BIGINT FROM counts) AS rejected FROM counts WHERE {OF_THE_RUN}"""
    return sql.rows(query, run=run)[0]


@router.get("/choices", response_model=shapes.Choices)
def choices(sql: Reading) -> Any:
    """The runs, bots and classes that have been met."""
    queries = {
        "runs": f"SELECT run FROM ({_RUNS}) WHERE NOT excluded",
        "bots": f"SELECT DISTINCT bot FROM deck_totals WHERE {INCLUDED} AND bot NOTNULL",
        "classes": f"SELECT DISTINCT class FROM deck_names JOIN decks USING (deck) WHERE {INCLUDED}",
    }
    return {name: sql.table(f"{query} ORDER BY 1 LIMIT 1000").column(0).to_pylist() for name, query in queries.items()}


@router.get("/runs", response_model=shapes.Page[shapes.Run], responses=CSV)
def runs(sql: Reading, paging: Paging) -> Any:
    """Every run, the excluded ones too."""
    return paging.of_all(sql.table(_RUNS))


@router.put("/excluded", status_code=204)
@router.put("/runs/{run:path}/excluded", status_code=204)
def exclude(run: str, sql: Reading, service: Running) -> None:
    """Leave a run out of all figures and training. Its events are still stored."""
    if not sql.value(f"SELECT count(*) FROM ({_RUNS}) WHERE run = $run", run=run):
        raise HTTPException(404, f"there is no run {run!r}")
    service.store.set_excluded(run, True)


@router.delete("/excluded", status_code=204)
@router.delete("/runs/{run:path}/excluded", status_code=204)
def include(run: str, service: Running) -> None:
    """Take an exclusion back."""
    service.store.set_excluded(run, False)


@router.get("/awaited-decks", response_model=shapes.Page[shapes.AwaitedDeck], responses=CSV)
def awaited_decks(sql: Reading, paging: Paging, run: Run = None) -> Any:
    """Deck names that results have used, and no deck event has defined."""
    query = f"SELECT run, name, sum(games)::BIGINT AS games FROM awaited_decks WHERE {OF_THE_RUN} GROUP BY ALL"
    return paging.of_all(sql.table(f"{query} ORDER BY games DESC, run, name", run=run))


@router.get("/rejects", response_model=shapes.Page[shapes.StoredReject], responses=CSV)
def rejects(sql: Reading, paging: Paging) -> Any:
    """The most recent rejects, the newest first."""
    rows = sql.table("SELECT * EXCLUDE (seq) FROM rejects ORDER BY seq DESC")
    excerpts = pa.array([excerpt.decode(errors="replace") for excerpt in rows["excerpt"].to_pylist()], pa.string())
    return paging.of_all(rows.drop_columns("excerpt").append_column("excerpt", excerpts))


@router.get("/health", response_model=shapes.ServiceHealth)
def health(sql: Reading, service: Running) -> Any:
    """Rate, latency, lag and rejects over the last few minutes."""
    return {
        "source": "kafka" if service.reader else "http",
        "ready": service.ready,
        "model": service.models.blend.version,
        "file_bytes": service.store.database.size(),
        "window_seconds": service.store.retention.window.total_seconds(),
        "sampled_states": count_samples(sql),
        "sample_share": current_share(sql),
        "history": service.pulse.history(),
    }


def _described(snapshot: Path) -> dict[str, Any]:
    return {"name": snapshot.name, "path": str(snapshot), "bytes": snapshot.stat().st_size}


@router.post("/snapshots", response_model=shapes.Snapshot, status_code=201)
def take_snapshot(service: Running) -> Any:
    """Write a consistent copy of the database, as a DuckDB file."""
    return _described(service.snapshots.take())


@router.post("/backup", response_class=StreamingResponse)
def back_up(service: Running) -> StreamingResponse:
    """Download a backup, as a zip file that `hearthcast restore` takes."""
    # The file has no name, so it is gone however the download ends.
    file = tempfile.TemporaryFile(dir=service.store.database.folder)  # noqa: SIM115
    service.snapshots.back_up(file)
    file.seek(0)
    return StreamingResponse(iter(lambda: file.read(2**20), b""), media_type="application/zip")


@router.get("/snapshots/{name}", response_class=FileResponse)
def download_snapshot(name: str, service: Running) -> FileResponse:
    """Download a snapshot by its name, or as `latest`."""
    for snapshot in service.snapshots.newest_first():
        if name in (snapshot.name, "latest"):
            return FileResponse(snapshot, media_type="application/octet-stream", filename=snapshot.name)
    raise HTTPException(404, f"there is no snapshot {name!r}; POST /v1/snapshots takes one")
