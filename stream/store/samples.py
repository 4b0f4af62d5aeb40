"""Raw states of whole games, for retraining: a share of games, by their keys, within a disk budget.

Everything is kept until the budget is full. Then the oldest games make room, and the share adapts
so that the budget holds about a week of play or more.

The states stay in the ledger's packs, in files, since DuckDB is slower over nested columns than a worker.
A file counts only once a committed transaction lists it, and any other is swept away.
"""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hearthcast.schemas.events import STATE
from hearthcast.stream.encoding.arrow import arrow_stream, pack, unpack
from hearthcast.stream.game_keys import Keys, sampled
from hearthcast.stream.locations import sync_folder
from hearthcast.stream.store.curves import NewScores
from hearthcast.stream.store.database import INCLUDED, Sql

log = logging.getLogger(__name__)

_NO_STATES = STATE.schema.append(pa.field("opened", pa.int64())).empty_table()
_FILE = pa.schema({"states": pa.binary(), "opened": pa.list_(pa.int64())})
_EVICTED = 0.1
_TURNOVER = timedelta(days=7) * _EVICTED
"""How long it should take, at least, to fill the room that an eviction made."""
_SMALL_FILE = 2**20
_FILES = "SELECT seq, name, max(bytes) AS bytes, max(last_opened) AS last_opened FROM sample_files GROUP BY ALL"


def current_share(sql: Sql) -> float:
    return float(sql.value("SELECT arg_max(share, since) FROM sample_shares"))


def count_samples(sql: Sql) -> int:
    """With the few left of games that were evicted in part."""
    return int(sql.value(f"SELECT coalesce(sum(states), 0) FROM sample_files WHERE {INCLUDED}"))


class Samples:
    def __init__(self, folder: Path, budget: int) -> None:
        self._folder, self._budget = folder, budget
        self._readers, self._lock = 0, threading.Lock()

    def add(self, sql: Sql, seq: int, packs: pa.Table, runs: pa.ChunkedArray, new: NewScores) -> None:
        """A game is held to the share of the time that it opened, so it is kept whole or not at all."""
        shares = sql.table("SELECT since, share FROM sample_shares ORDER BY since")
        share = np.append(0.0, shares["share"].to_numpy())[shares["since"].to_numpy().searchsorted(new.opened, "right")]
        excluded = pc.is_in(runs, sql.table("FROM excluded_runs")["run"]).to_numpy()
        chosen, opened = sampled(new.keys, share) & ~excluded[new.rows], np.zeros(len(runs), np.int64)
        opened[new.rows[chosen]] = new.opened[chosen]

        ends = pc.list_value_length(packs["scores"]).to_numpy().cumsum()
        opened[ends[-1] :] = 0
        kept = []
        for packed, some in zip(packs["states"].to_pylist(), np.split(opened, ends), strict=False):
            if some.any():
                kept.append((packed if some.all() else pack(unpack(packed).filter(some > 0)), some[some > 0]))
        if kept:
            self._write(sql, seq, f"{seq}", kept, runs.filter(opened > 0))

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps every file in place. Enter it before the transaction that will read them."""
        with self._lock:
            self._readers += 1
        try:
            yield
        finally:
            with self._lock:
                self._readers -= 1

    def read(self, sql: Sql, newest_first: bool = False) -> Iterator[pa.Table]:
        """The whole games of the runs that are included, a file at a time. It may outlast the transaction."""
        horizon, excluded = sql.value("SELECT min(since) FROM sample_shares"), sql.table("FROM excluded_runs")["run"]
        files = sql.rows(f"SELECT DISTINCT seq, name FROM sample_files WHERE {INCLUDED} ORDER BY seq")

        def whole_games(file: dict[str, Any]) -> pa.Table:
            table = self._read(file["name"])
            kept = pc.and_not(pc.greater_equal(table["opened"], horizon), pc.is_in(table["run"], excluded))
            return table.filter(kept).drop_columns("opened")

        return map(whole_games, reversed(files) if newest_first else files)

    def paths(self, sql: Sql) -> list[Path]:
        return [self._folder / file["name"] for file in sql.rows(_FILES)]

    def of_game(self, sql: Sql, opened: int) -> pa.Table:
        """What there is of the game whose curve has this `opened`. A file begins at the `seq` of its first score."""
        files = sql.table(
            f"""SELECT DISTINCT name FROM (SELECT seq FROM scores WHERE opened = $opened) s
            ASOF JOIN ({_FILES}) f ON s.seq >= f.seq WHERE last_opened >= $opened""",
            opened=opened,
        )
        tables = map(self._read, files["name"].to_pylist())
        return pa.concat_tables([_NO_STATES, *(table.filter(pc.equal(table["opened"], opened)) for table in tables)])

    def merge_small_files(self, sql: Sql) -> None:
        """Light traffic leaves files that are mostly schema."""
        small = min(_SMALL_FILE, self._budget * _EVICTED / 2)
        for is_small, group in groupby(sql.rows(f"{_FILES} ORDER BY seq"), lambda file: file["bytes"] < small):
            files = list(group)
            files = files[: np.cumsum([file["bytes"] for file in files]).searchsorted(16 * small) + 1]
            if is_small and len(files) > 1:
                first, last = files[0]["seq"], files[-1]["seq"]
                table = pa.concat_tables(self._read(file["name"]) for file in files)
                sql.run("DELETE FROM sample_files WHERE seq BETWEEN $first AND $last", first=first, last=last)
                if len(table):
                    merged = pack(table.drop_columns("opened")), table["opened"].to_numpy()
                    self._write(sql, first, f"{first}-{last}", [merged], table["run"])

    def keep_within_budget(self, sql: Sql, next_seq: int, now: datetime) -> None:
        share, changed_at = current_share(sql), sql.value("SELECT max(set_at) FROM sample_shares")
        files = sql.table(f"{_FILES} ORDER BY seq DESC")
        sizes = files["bytes"].to_numpy().cumsum()
        if not len(files) or sizes[-1] <= self._budget:
            if share < 1 and now - changed_at > 4 * _TURNOVER:
                _set_share(sql, next_seq, min(2 * share, 1), now)
            return
        evicted = files.filter(sizes > self._budget * (1 - _EVICTED))
        sql.run("DELETE FROM sample_files WHERE seq <= $seq", seq=evicted["seq"][0].as_py())
        # The games that those files had any part of are gone, though they may still be running.
        horizon = max(pc.max(evicted["last_opened"]).as_py() + 1, sql.value("SELECT min(since) FROM sample_shares"))
        since = "SELECT arg_max(share, since) FROM sample_shares WHERE since <= $horizon"
        _set_share(sql, horizon, sql.value(since, horizon=horizon), now)
        sql.run("DELETE FROM sample_shares WHERE since < $horizon", horizon=horizon)
        too_soon = changed_at is not None and now - changed_at < _TURNOVER
        # A large farm may have overrun the room many times over since the last look.
        overrun = max(2, (sizes[-1] - self._budget) / max(self._budget * _EVICTED, 1))
        _set_share(sql, next_seq, max(share / float(overrun), 2**-20) if too_soon else share, now)

    def sweep(self, sql: Sql) -> None:
        """Removes files that were merged or evicted, or whose transaction failed; and forgets lost ones."""
        listed = set(sql.table("SELECT name FROM sample_files")["name"].to_pylist())
        present = {path.name for path in self._folder.glob("*.arrows")}
        if lost := sorted(listed - present):
            log.error("%d files are gone from %s, and their states from the sample", len(lost), self._folder)
            sql.run("DELETE FROM sample_files WHERE name IN $lost", lost=lost)
        with self._lock:
            for name in () if self._readers else present - listed:
                (self._folder / name).unlink(missing_ok=True)

    def _write(self, sql: Sql, seq: int, stem: str, packs: list[tuple[bytes, Keys]], runs: pa.ChunkedArray) -> None:
        """A file has a row for each pack, with the `opened` of each of its states."""
        table = pa.table(list(map(list, zip(*packs, strict=True))), schema=_FILE)
        self._folder.mkdir(exist_ok=True)
        path = self._folder / f"{stem}.arrows"
        with path.open("wb") as file:
            size = file.write(arrow_stream(table))
            file.flush()
            os.fsync(file.fileno())
        sync_folder(self._folder)
        sql.run(
            "INSERT INTO sample_files SELECT $seq, $name, $size, run, count(*), max(opened) FROM kept GROUP BY run",
            kept=pa.table({"run": runs, "opened": pc.list_flatten(table["opened"])}),
            seq=seq,
            name=path.name,
            size=size,
        )

    def _read(self, name: str) -> pa.Table:
        """The sample is only a sample, so a file that is lost must not stop the store."""
        path = self._folder / name
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            return _NO_STATES
        try:
            packs = unpack(data)
            packs.validate(full=True)
            table = pa.concat_tables(map(unpack, packs["states"].to_pylist()))
            table = table.append_column("opened", pc.list_flatten(packs["opened"]))
            table.validate(full=True)
        except (OSError, pa.ArrowException) as error:
            log.error("Setting aside the damaged sample file %s: %s", path, error)
            path.replace(path.with_suffix(".damaged"))
            return _NO_STATES
        return table


def _set_share(sql: Sql, since: int, share: float, now: datetime) -> None:
    sql.run("DELETE FROM sample_shares WHERE since = $since", since=since)
    sql.run("INSERT INTO sample_shares VALUES ($since, $share, $now)", since=since, share=share, now=now)
