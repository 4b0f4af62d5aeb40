"""The store's writes: one append for each batch of the ledger, and the upkeep between appends."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hearthcast.schemas.ledger import TABLES, all_scores
from hearthcast.stream.decks.lists import DeckLists
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.game_keys import Keys
from hearthcast.stream.store.curves import NewScores, add_scores, expire_curves, next_score_seq
from hearthcast.stream.store.database import BrokenError, Database, Sql
from hearthcast.stream.store.decks import define_awaited_codes, define_decks, meet_decks
from hearthcast.stream.store.game_index import CLOSED, ENDED, OPENED, GameIndex
from hearthcast.stream.store.games import add_games, judge_earlier_scores
from hearthcast.stream.store.offsets import Offsets, save_offsets
from hearthcast.stream.store.refusals import add_letters, add_rejects, as_rejects
from hearthcast.stream.store.rollups import ROLLUPS, count_games
from hearthcast.stream.store.samples import Samples

log = logging.getLogger(__name__)

_EMPTY = {name: schema.empty_table() for name, schema in TABLES.items()}
_NOTHING = np.empty(0, np.int64)
_CATCH_UP = timedelta(minutes=10)
_PAGE = 1_000_000
_LETTERS_AT_ONCE = 2000


@dataclass(frozen=True)
class Retention:
    window: timedelta = timedelta(hours=24)
    sample_budget: int = 10**9


class Appended(NamedTuple):
    """What was new in a batch."""

    states: int
    games: int
    late_states: int
    rejects: int
    refused: pa.Table
    """The rejects that are the store's own."""


def utc_now() -> datetime:
    """With no zone, as the database holds times."""
    return datetime.now(UTC).replace(tzinfo=None)


@contextmanager
def _noting(failures: list[Exception]) -> Iterator[None]:
    try:
        yield
    except BrokenError:
        raise
    except Exception as error:  # noqa: BLE001
        log.error("A step of upkeep failed, and will be tried again: %s: %s", type(error).__name__, error)
        failures.append(error)


class Store:
    def __init__(
        self,
        database: Database,
        cards: CardIndex,
        retention: Retention,
        clock: Callable[[], datetime] = utc_now,
    ) -> None:
        self.database, self.retention, self._clock = database, retention, clock
        self.index, self.lists = GameIndex(database.folder), DeckLists(cards)
        self.samples = Samples(database.folder / "samples", retention.sample_budget)
        self._writing, self._behind_at = threading.Lock(), clock()
        with database.transaction() as sql:
            self.next_score = next_score_seq(sql)
            self.next_game: int = sql.value("SELECT coalesce(max(seq), 0) + 1 FROM games")
            self._load_index(sql)
            define_awaited_codes(sql, self.lists, self.next_game)

    def append(self, ledger: Mapping[str, pa.Table], offsets: Offsets | None = None) -> Appended:
        """All of a batch, with its offsets, is durable when this returns; or none of it is."""
        tables = _EMPTY | dict(ledger)
        scores, results = all_scores(tables), tables["results"]
        new, refusals = NewScores(_NOTHING, _NOTHING, _NOTHING, _NOTHING, 0, 0), []
        keys = seqs = _NOTHING
        with self._writing:
            now = self._clock()
            with self.database.transaction() as sql:
                if len(tables["decks"]):
                    refusals += define_decks(sql, self.lists, tables["decks"], self.next_game)
                if len(scores):
                    new = add_scores(sql, self.index, scores, self.next_score, now)
                    if len(tables["packs"]):
                        self.samples.add(sql, self.next_score, tables["packs"], scores["run"], new)
                if len(results):
                    games, keys, seqs, conflicts = add_games(sql, self.index, results, self.next_game)
                    refusals += conflicts
                    if len(games):
                        meet_decks(sql, self.lists, games, self.next_game)
                        count_games(sql, games)
                        judge_earlier_scores(sql, games, self._opened(keys, new))
                refused = as_rejects(refusals, now)
                if len(rejects := pa.concat_tables([tables["rejects"], refused])):
                    add_rejects(sql, rejects)
                if offsets:
                    add_letters(sql, refusals, now)
                    save_offsets(sql, offsets)
                self.index.reserve(len(new.starts) + len(keys))
            self.index.note(OPENED, new.keys[new.starts], new.opened[new.starts])
            self.index.note(ENDED, keys, seqs)
            self.next_score += len(new.rows)
            self.next_game += len(keys)
        return Appended(len(new.rows) + new.unnamed, len(keys), new.late, len(rejects), refused)

    def upkeep(self, caught_up: bool = True) -> int:
        """Returns how many steps failed. The others still run, and may be what makes room on a full disk.

        Each step has its own transaction, so that appends go on between them. It says if it freed room.
        """
        now, window = self._clock(), self.retention.window
        self._behind_at = self._behind_at if caught_up else now
        steps: list[Callable[[Sql], bool | None]] = [rollup.compact for rollup in ROLLUPS]
        steps += [self.samples.sweep, self.samples.merge_small_files]
        steps.append(lambda sql: self.samples.keep_within_budget(sql, self.next_score, now))
        steps.append(self.samples.sweep)
        # Games that were running when the store stopped get time for the rest of their states to arrive.
        oldest = now - window if now - self._behind_at >= min(window, _CATCH_UP) else None
        steps.append(lambda sql: expire_curves(sql, self.next_score, oldest))
        deleted, failures = False, list[Exception]()
        for step in steps:
            with _noting(failures), self._writing, self.database.transaction() as sql:
                deleted |= bool(step(sql))
        if deleted:
            with _noting(failures), self._writing:
                self.database.checkpoint()
        self.index.release_pages()
        return len(failures)

    def set_excluded(self, run: str, excluded: bool) -> None:
        with self._writing, self.database.transaction() as sql:
            sql.run("DELETE FROM excluded_runs WHERE run = $run", run=run)
            if excluded:
                sql.run("INSERT INTO excluded_runs VALUES ($run)", run=run)

    def unsent_letters(self) -> dict[int, bytes]:
        """The oldest few, by seq."""
        with self.database.transaction() as sql:
            rows = sql.rows(f"FROM unsent_letters ORDER BY seq LIMIT {_LETTERS_AT_ONCE}")
        return {row["seq"]: row["letter"] for row in rows}

    def forget_letters(self, last: int) -> None:
        with self._writing, self.database.transaction() as sql:
            sql.run("DELETE FROM unsent_letters WHERE seq <= $last", last=last)

    def _opened(self, keys: Keys, new: NewScores) -> Keys:
        """The index does not yet know the curves that this batch opened."""
        opened = self.index.find(keys).opened
        _, here, there = np.intersect1d(keys, new.keys[new.starts], assume_unique=True, return_indices=True)
        opened[here] = new.opened[new.starts][there]
        return opened

    def _load_index(self, sql: Sql) -> None:
        sources = (
            (ENDED, "games", "seq"),
            (OPENED, "closed_curves", f"{CLOSED}::BIGINT"),
            (OPENED, "curves", "opened"),
        )
        for column, table, seq in sources:
            for start in range(0, sql.value(f"SELECT coalesce(max(rowid) + 1, 0) FROM {table}"), _PAGE):
                page = sql.table(f"SELECT key, {seq} FROM {table} WHERE rowid BETWEEN {start} AND {start + _PAGE - 1}")
                self.index.note(column, *(np.array(values) for values in page.columns))
