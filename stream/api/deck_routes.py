"""The strength of decks, matchups and cards."""

from typing import Annotated, Any, Literal

import pyarrow as pa
from fastapi import APIRouter, HTTPException, Query

from hearthcast.stream.api import shapes
from hearthcast.stream.api.predictions import (
    predicted_rates,
    with_effects,
    with_predicted_matchups,
    with_predicted_rates,
)
from hearthcast.stream.api.requests import CSV, Filters, MinGames, Paging, Reading, Running, Where
from hearthcast.stream.decks.model import UNNAMED_BOT
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.quality import Z
from hearthcast.stream.registry.kinds import DECKS
from hearthcast.stream.store.database import INCLUDED, Sql

router = APIRouter(prefix="/v1", tags=["decks"])

_SUMS = ", ".join(f"coalesce(sum({name}), 0)::BIGINT AS {name}" for name in ("wins", "losses", "draws"))
_CENTRE = f"(wins + draws / 2 + {Z**2 / 2})"
_SPREAD = f"{Z} * sqrt((wins + draws / 2) * (losses + draws / 2) / greatest(games, 1) + {Z**2 / 4})"
_RATE = f"""wins + losses + draws AS games, wins, losses, draws, (wins + draws / 2) / nullif(games, 0) AS win_rate,
    greatest(({_CENTRE} - {_SPREAD}) / (games + {Z**2}), 0) AS low,
    least(({_CENTRE} + {_SPREAD}) / (games + {Z**2}), 1) AS high"""

# Ten wins and ten losses are added, so that a lucky game or two does not put a deck on top.
_STRENGTH = "(wins + draws / 2 + 10) / (games + 20)"
_TIER = f"if(games = 0, NULL, 1 + ({_STRENGTH} < 0.55)::INT + ({_STRENGTH} < 0.5)::INT + ({_STRENGTH} < 0.45)::INT)"
_Sort = Literal["strength", "win_rate", "games"]
_ORDERS: dict[_Sort, str] = {
    "strength": f"games > 0 DESC, {_STRENGTH} DESC",
    "win_rate": "win_rate DESC",
    "games": "games DESC",
}

_OF_DECKS = {"hero_class": "deck IN (SELECT deck FROM decks WHERE class = $hero_class)"}


def _rated(source: str, *groups: str) -> str:
    by = "".join(f"{group}, " for group in groups)
    return f"SELECT {by}{_RATE} FROM (SELECT {by}{_SUMS} FROM {source} GROUP BY ALL)"


def _ranked(filters: Filters) -> Where:
    """Decks with their figures and their names in the chosen runs."""
    named, played = (
        filters.where(bot=None, since=None, until=None, **_OF_DECKS),
        filters.where(hero_class=None),
    )
    query = f"""
        WITH named AS (
            SELECT deck, arg_min(name, rowid) FILTER (NOT is_code) AS name, list(name) FILTER (NOT is_code) AS names
            FROM deck_names WHERE {named.sql} GROUP BY deck),
        played AS (SELECT deck, {_SUMS} FROM deck_totals WHERE {played.sql} GROUP BY deck),
        joined AS (
            SELECT deck AS number, id, coalesce(name, id[:8]) AS name, names, class, code,
                coalesce(wins, 0) AS wins, coalesce(losses, 0) AS losses, coalesce(draws, 0) AS draws
            FROM named JOIN decks USING (deck) LEFT JOIN played USING (deck))
        SELECT number, names, id AS deck, name, class, {_RATE}, {_TIER} AS tier, code FROM joined"""
    return Where(query, named.values | played.values)


@router.get("/decks", response_model=shapes.Page[shapes.RankedDeck], responses=CSV)
def decks(
    sql: Reading,
    filters: Filters,
    paging: Paging,
    service: Running,
    min_games: MinGames = 0,
    search: Annotated[str, Query(description="Part of any of a deck's names.")] = "",
    sort: _Sort = "strength",
) -> Any:
    """The tier list."""
    ranked = _ranked(filters)
    found = "$search = '' OR contains(lower(array_to_string(list_append(names, deck), chr(10))), lower($search))"
    rows = sql.table(
        f"""SELECT * EXCLUDE (number, names) FROM ({ranked.sql})
        WHERE games >= $min_games AND ({found}) ORDER BY {_ORDERS[sort]}, number""",
        **ranked.values,
        min_games=min_games,
        search=search,
    )
    model = service.models.current(DECKS)
    return paging.of_all(rows, lambda page: with_predicted_rates(sql, model, page, filters.bot or None))


@router.get("/deck", response_model=shapes.DeckPage)
@router.get("/decks/{deck:path}", response_model=shapes.DeckPage)
def deck(deck: str, sql: Reading, filters: Filters, service: Running) -> Any:
    """One deck, by its id, by a name, or by a deck code."""
    number = _find_deck(sql, service, deck, filters)
    where = filters.where(hero_class=None)
    met = sql.table(
        f"""SELECT m.*, o.class AS opponent_class
        FROM (FROM matchup_totals WHERE deck = {number} AND {where.sql}) m
        LEFT JOIN decks o ON o.deck = m.opponent_deck""",
        **where.values,
    )
    (found,) = sql.rows(
        f"""SELECT id AS deck, class, code, cards, r.*, {_TIER} AS tier
        FROM decks, ({_rated("met")}) r WHERE decks.deck = {number}""",
        met=met,
    )
    names = sql.rows(
        f"SELECT run, name FROM deck_names WHERE deck = {number} AND NOT is_code AND {INCLUDED} ORDER BY rowid"
    )
    for part, column in {
        "by_bot": "bot",
        "by_opponent_class": "opponent_class",
        "by_seat": "first",
        "by_day": "day",
    }.items():
        found[part] = sql.rows(f"FROM ({_rated('met', column)}) WHERE games > 0 ORDER BY {column}", met=met)
    bots = [filters.bot or None, *(UNNAMED_BOT if one["bot"] is None else one["bot"] for one in found["by_bot"])]
    predicted = predicted_rates(sql, service.models.current(DECKS), [found["deck"]], bots).to_pylist()
    for figures, prediction in zip([found, *found["by_bot"]], predicted, strict=True):
        figures.update(prediction)
    in_run = [one["name"] for one in names if one["run"] == filters.run]
    return {**found, "names": names, "name": [*in_run, *(one["name"] for one in names), found["deck"][:8]][0]}


@router.get("/matchups", response_model=shapes.Page[shapes.Matchup], responses=CSV)
def matchups(
    sql: Reading,
    filters: Filters,
    paging: Paging,
    service: Running,
    by: Literal["class", "deck"] = "class",
    top: Annotated[int, Query(ge=1, le=200, description="By deck: how many of the most played decks.")] = 20,
    min_games: MinGames = 1,
) -> Any:
    """How each class or deck does against each other one. `bot` is the bot of `player`.

    By deck, `min_games=0` also gives the pairs that have never met.
    """
    model = service.models.current(DECKS)

    def answer(rows: pa.Table) -> Any:
        return paging.of_all(rows, lambda page: with_predicted_matchups(sql, model, page, by, filters.bot or None))

    if by == "class":
        where = filters.where()
        rated = _rated(f"class_totals WHERE {where.sql}", "class", "opponent_class")
        query = f"""SELECT class AS player, opponent_class AS opponent, class AS player_name,
            opponent_class AS opponent_name, class AS player_class, * EXCLUDE (class) FROM ({rated})
            WHERE games >= greatest($min_games, 1) ORDER BY player, opponent"""
        return answer(sql.table(query, **where.values, min_games=min_games))

    ranked, where = _ranked(filters), filters.where(hero_class=None)
    chosen = sql.table(f"FROM ({ranked.sql}) WHERE games > 0 ORDER BY games DESC, number LIMIT {top}", **ranked.values)
    numbers = ", ".join(map(str, chosen["number"].to_pylist())) or "NULL"
    source = f"matchup_totals WHERE deck IN ({numbers}) AND opponent_deck IN ({numbers}) AND {where.sql}"
    pairs = f"(SELECT p.number AS deck, o.number AS opponent_deck FROM chosen p, chosen o) LEFT JOIN (FROM {source})"
    query = f"""SELECT p.deck AS player, o.deck AS opponent, p.name AS player_name, o.name AS opponent_name,
            p.class AS player_class, o.class AS opponent_class, m.* EXCLUDE (deck, opponent_deck)
        FROM ({_rated(f"{pairs} USING (deck, opponent_deck)", "deck", "opponent_deck")}) m
        JOIN chosen p ON p.number = m.deck JOIN chosen o ON o.number = m.opponent_deck
        WHERE m.games >= $min_games ORDER BY p.win_rate DESC, p.number, o.win_rate DESC, o.number"""
    return answer(sql.table(query, **where.values, chosen=chosen, min_games=min_games))


@router.get("/cards", response_model=shapes.Page[shapes.Card], responses=CSV)
def cards(
    sql: Reading,
    filters: Filters,
    paging: Paging,
    service: Running,
    min_games: MinGames = 1,
    sort: _Sort | Literal["effect"] = "strength",
) -> Any:
    """For each card, the results of the decks that hold it, and its own effect on them."""
    where = filters.where(**_OF_DECKS)
    query = f"""
        WITH played AS (SELECT deck, {_SUMS} FROM deck_totals WHERE {where.sql} GROUP BY deck),
        held AS (SELECT deck, unnest(cards) AS card FROM decks),
        summed AS (
            SELECT card.dbf_id, min(card.name) AS name, min(card.cost) AS cost, min(card.rarity) AS rarity,
                count(*) AS decks, {_SUMS}
            FROM held JOIN played USING (deck) GROUP BY ALL)
        FROM (SELECT dbf_id, name, cost, rarity, decks, {_RATE} FROM summed)
        WHERE games >= $min_games ORDER BY {_ORDERS["strength" if sort == "effect" else sort]}, dbf_id"""
    rows = with_effects(service.models.current(DECKS), sql.table(query, **where.values, min_games=min_games))
    return paging.of_all(rows.sort_by([("effect", "descending")]) if sort == "effect" else rows)


def _find_deck(sql: Sql, service: Running, wanted: str, filters: Filters) -> int:
    where = filters.where(bot=None, hero_class=None, since=None, until=None)
    try:
        deck_id = service.store.lists.from_code(wanted).id
    except (ValueError, Fault):
        deck_id = wanted
    found = sql.rows(
        f"""SELECT deck, min(run) AS run FROM deck_names JOIN decks USING (deck)
        WHERE (id = $id AND {INCLUDED}) OR (name = $wanted AND {where.sql}) GROUP BY deck ORDER BY run""",
        **where.values,
        id=deck_id,
        wanted=wanted,
    )
    if not found:
        raise HTTPException(404, f"no deck has the id, name or code {wanted!r}")
    if len(found) > 1:
        runs = ", ".join(repr(one["run"]) for one in found)
        raise HTTPException(409, f"{wanted!r} names different decks in the runs {runs}; choose one with `run`")
    return int(found[0]["deck"])
