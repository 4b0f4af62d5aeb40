"""Gathers games from tables of results, wherever those come from."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.batch.decks.evidence import Evidence, Games, Roster, numbered
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.commands.options import HALF_LIFE_DAYS
from hearthcast.stream.encoding.arrow import regrouped
from hearthcast.stream.game_keys import game_keys

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 2**20
_RECENT_GAMES = 2000
_UNDATED = 2**30
WINNERS = pa.array(["opponent", "draw", "player"])


def gather_games(results: Iterable[pa.Table], roster: Roster, half_life: float = HALF_LIFE_DAYS) -> Evidence:
    """`results` have the columns of result events. A game that is given twice counts once."""
    entrants = _Entrants(roster)
    parts: dict[str, list[NDArray[Any]]] = {name: [] for name in ("key", "first", "second", "won", "day")}
    nameless, today = 0, datetime.now(UTC).date()
    for table in regrouped(results, _ROWS_AT_ONCE):
        named = table.filter(pc.and_(table["player_deck"].is_valid(), table["opponent_deck"].is_valid()))
        nameless += len(table) - len(named)
        if len(named):
            for name, column in _columns(named, entrants, today).items():
                parts[name].append(column)
    if nameless:
        log.warning("Left out %s games that do not name both decks", f"{nameless:,}")
    if not parts["key"]:
        raise HearthcastError("there is no game that names both its decks")
    keys, first, second, won, days = (np.concatenate(parts.pop(name)) for name in list(parts))
    once = _first_mentions(keys, first, second, won)
    del keys
    games = Games(first[once], second[once], won[once], _recency(days[once], half_life))
    deck, bot = np.array(list(entrants.numbers), np.intp).T
    return replace(Evidence.of_games(roster.decks, list(roster.bots), deck, bot, games), half_life=half_life)


class _Entrants:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self.numbers: dict[tuple[int, int], int] = {}
        self._by_names: dict[tuple[str | None, ...], int] = {}

    def of(self, table: pa.Table, side: str) -> NDArray[np.int32]:
        distinct, rows = numbered(*(table[name].combine_chunks() for name in ("run", f"{side}_deck", f"{side}_bot")))
        for names in distinct:
            if names not in self._by_names:
                run, deck, bot = names
                entrant = self._roster.deck(str(deck), run), self._roster.bot(bot)
                self._by_names[names] = self.numbers.setdefault(entrant, len(self.numbers))
        return np.array([self._by_names[names] for names in distinct], np.int32)[rows]


def _columns(table: pa.Table, entrants: _Entrants, today: date) -> dict[str, NDArray[Any]]:
    player, opponent, first = entrants.of(table, "player"), entrants.of(table, "opponent"), table["first"].to_numpy()
    won = pc.index_in(table["winner"], WINNERS).to_numpy().astype(np.float32) / 2
    days = pc.min_element_wise(table["played_at"].cast(pa.date32()), pa.scalar(today, pa.date32()), skip_nulls=False)
    return {
        "key": game_keys(table),
        "first": np.where(first, player, opponent),
        "second": np.where(first, opponent, player),
        "won": np.where(first, won, 1 - won),
        "day": days.cast(pa.int32()).fill_null(_UNDATED).to_numpy(),
    }


def _first_mentions(keys: NDArray[np.int64], *outcome: NDArray[Any]) -> slice | NDArray[np.bool_]:
    ordered = np.sort(keys)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return slice(None)
    del ordered
    order = np.argsort(keys, kind="stable")
    again = np.flatnonzero(np.diff(keys[order]) == 0)
    earlier, later = order[again], order[again + 1]
    differing = np.flatnonzero(np.any([column[earlier] != column[later] for column in outcome], axis=0))
    if len(differing):
        one = differing[later[differing].argmin()]
        raise HearthcastError(
            f"games number {earlier[one] + 1:,} and {later[one] + 1:,} of the input have one id, and differ "
            f"(as do {len(differing) - 1:,} more); give each game its own id, or its own run"
        )
    log.info("Counted once %s games that were given again", f"{len(later):,}")
    once = np.ones(len(keys), np.bool_)
    once[later] = False
    return once


def _recency(days: NDArray[np.int32], half_life: float) -> NDArray[np.float32]:
    """Age counts from where the newest games reach back to, so that a few new ones do not wipe out the rest."""
    dated = int(np.count_nonzero(days != _UNDATED))
    recent = max(dated - 1 - min(_RECENT_GAMES, dated // 10), 0)
    age = np.maximum(np.partition(days, recent)[recent] - days, 0).astype(np.float32)
    weights: NDArray[np.float32] = np.exp2(np.maximum(age / np.float32(-half_life), -30))
    return weights
