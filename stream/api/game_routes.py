"""Games: their results, and the curves of those in the window."""

from collections import defaultdict
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from fastapi import APIRouter, HTTPException, Query

from hearthcast.schemas.ledger import PLAYERS
from hearthcast.stream.api import shapes
from hearthcast.stream.api.requests import CSV, Filters, Paging, Reading, Run, Running
from hearthcast.stream.game_keys import Keys, game_keys
from hearthcast.stream.store.database import OF_THE_RUN, Sql
from hearthcast.stream.store.game_index import GameIndex

router = APIRouter(prefix="/v1", tags=["games"])

_COLUMNS = f"key, run, game_id, first, {', '.join(PLAYERS)}"
_RESULTS = f"SELECT seq, {_COLUMNS}, winner, played_at FROM games"
_CURVES = f"SELECT opened AS seq, {_COLUMNS}, NULL::VARCHAR AS winner, opened_at AS played_at FROM curves"
_NAMED = "(run, {0}) IN (SELECT (run, name) FROM deck_names JOIN decks USING (deck) WHERE {1})"
_RECENT = 50_000


def _with_deck(condition: str) -> str:
    return f"({_NAMED.format('player_deck', condition)} OR {_NAMED.format('opponent_deck', condition)})"


def _newest(sql: Sql, source: str, end: int, filters: Filters, deck: str | None, offset: int, limit: int) -> pa.Table:
    """Looks back from the newest row, further each time, so that a usual page costs the same in any store."""
    where = filters.where(
        bot="$bot IN (player_bot, opponent_bot)",
        hero_class=_with_deck("class = $hero_class"),
        since="played_at >= $since",
        until="played_at::DATE <= $until",
    )
    if deck:
        where.sql, where.values["deck"] = f"{where.sql} AND {_with_deck('id = $deck')}", deck
    reach = _RECENT
    while True:
        query = f"FROM ({source}) WHERE seq >= {end - reach} AND {where.sql} ORDER BY seq DESC"
        rows = sql.table(f"{query} LIMIT {limit} OFFSET {offset}", **where.values)
        if len(rows) == limit or reach >= end:
            return rows
        reach *= 16


def _with_decks(sql: Sql, games: pa.Table) -> pa.Table:
    return sql.table(
        """WITH named AS (SELECT run, name, id, class FROM deck_names JOIN decks USING (deck))
        SELECT g.* EXCLUDE (seq, key), p.id AS player_deck_id, o.id AS opponent_deck_id,
            p.class AS player_class, o.class AS opponent_class
        FROM listed g
        LEFT JOIN named p ON p.run = g.run AND p.name = g.player_deck
        LEFT JOIN named o ON o.run = g.run AND o.name = g.opponent_deck
        ORDER BY seq DESC""",
        listed=games,
    )


def _among(column: str, seqs: Keys) -> str:
    return f"{column} IN ({', '.join(map(str, seqs.tolist())) or 'NULL'})"


def _with_curves(sql: Sql, index: GameIndex, keys: Keys) -> list[dict[str, Any]]:
    """The games that the store has, in the order of their keys. A result says more than a curve's head."""
    opened, ended = index.find(keys)
    games = sql.table(
        f"""WITH ended AS ({_RESULTS} WHERE {_among("seq", ended)})
        FROM ended UNION ALL {_CURVES} WHERE {_among("opened", opened)} AND key NOT IN (SELECT key FROM ended)"""
    )
    points = defaultdict(list)
    for point in sql.rows(
        f"""SELECT opened, first, gamestate_id, turn, win_probability FROM scores WHERE {_among("opened", opened)}
        ORDER BY turn, try_cast(gamestate_id AS BIGINT), seq"""
    ):
        points[point["opened"]].append(point)
    described = _with_decks(sql, games)
    by_key = dict(zip(game_keys(described).tolist(), described.to_pylist(), strict=True))
    return [
        _drawn(by_key[key], points[seq])
        for key, seq in zip(keys.tolist(), opened.tolist(), strict=True)
        if key in by_key
    ]


def _drawn(game: dict[str, Any], points: list[dict[str, Any]]) -> dict[str, Any]:
    for point in points:
        chance = point["win_probability"]
        point["win_probability"] = round(chance if point["first"] == game["first"] else 1 - chance, 7)
    changes = np.diff([point["win_probability"] for point in points])
    biggest = np.argsort(-np.abs(changes), kind="stable")[:3].tolist()
    swings = [{"point": at + 1, "turn": points[at + 1]["turn"], "change": round(changes[at], 7)} for at in biggest]
    return {**game, "curve": points, "swings": swings}


_Deck = Annotated[str | None, Query(description="Only games of the deck with this id.")]


@router.get("/games", response_model=shapes.Page[shapes.Game], responses=CSV)
def games(sql: Reading, service: Running, filters: Filters, paging: Paging, deck: _Deck = None) -> Any:
    """Results, the last stored first. `bot` and `class` may be either side's."""
    rows = _newest(sql, _RESULTS, service.store.next_game, filters, deck, paging.offset, paging.size + 1)
    return paging.of(_with_decks(sql, rows))


@router.get("/live", response_model=shapes.Page[shapes.GameWithCurve])
def live(
    sql: Reading,
    service: Running,
    filters: Filters,
    deck: _Deck = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 24,
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
) -> Any:
    """Games in the window with their curves, finished or not, the last begun first."""
    keys = np.array(_newest(sql, _CURVES, service.store.next_score, filters, deck, offset, limit + 1)["key"])
    items = _with_curves(sql, service.store.index, keys[:limit])
    return {"items": items, "total": None, "next_offset": offset + limit if len(keys) > limit else None}


@router.get("/game", response_model=shapes.GameWithCurve)
@router.get("/games/{game_id:path}", response_model=shapes.GameWithCurve)
def game(game_id: str, sql: Reading, service: Running, run: Run = None) -> Any:
    """One game. `run` is needed only if several runs have a game of this id."""
    runs = sql.table(
        f"SELECT DISTINCT run, $game_id AS game_id FROM counts WHERE {OF_THE_RUN}",
        game_id=game_id,
        run=run,
    )
    found = _with_curves(sql, service.store.index, game_keys(runs))
    if not found:
        raise HTTPException(404, f"no game has the id {game_id!r}")
    if len(found) > 1:
        names = ", ".join(sorted(repr(one["run"]) for one in found))
        raise HTTPException(409, f"the runs {names} each have a game {game_id!r}; choose one with `run`")
    return found[0]
