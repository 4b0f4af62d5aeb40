"""Decks and their names. Games that named a deck before it was defined are counted again when it is."""

from typing import Any

import pyarrow as pa

from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decks.lists import Deck, DeckLists
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.store.database import Sql
from hearthcast.stream.store.refusals import Refusal
from hearthcast.stream.store.rollups import AWAITED, count_games

_Names = dict[tuple[str, str], Deck]
"""By run and name."""
_PAGE = 500_000


def define_decks(sql: Sql, lists: DeckLists, events: pa.Table, next_game: int) -> list[Refusal]:
    known = sql.rows(
        "SELECT run, name, id FROM deck_names JOIN decks USING (deck) SEMI JOIN given USING (run, name)",
        given=events.select(["run", "name"]),
    )
    ids = {(one["run"], one["name"]): one["id"] for one in known}
    names: _Names = {}
    refusals = []
    for event in events.to_pylist(maps_as_pydicts="lossy"):
        name = event["run"], event["name"]
        try:
            deck = _deck_of(lists, event)
            if name not in ids:
                ids[name], names[name] = deck.id, deck
            elif ids[name] != deck.id:
                raise Fault(Reason.CONFLICT, "already names a different list in this run", "name")
        except Fault as fault:
            refusals.append(Refusal("deck", event, fault))
    if names:
        _add_names(sql, names, next_game, is_code=False)
    return refusals


def meet_decks(sql: Sql, lists: DeckLists, games: pa.Table, next_game: int) -> None:
    """Of the names in new games that are not known, define those that are deck codes, and await the rest."""
    unknown = sql.table(
        """SELECT run, name, count(DISTINCT seq) AS games, min(seq) AS since
        FROM (SELECT run, seq, unnest([player_deck, opponent_deck]) AS name FROM met)
        ANTI JOIN deck_names USING (run, name) WHERE name NOTNULL GROUP BY ALL""",
        met=games,
    )
    awaited = unknown.filter(pa.array(_define_codes(sql, lists, unknown, next_game), pa.bool_()))
    if len(awaited):
        AWAITED.add(sql, "unknown_names", unknown_names=awaited)


def define_awaited_codes(sql: Sql, lists: DeckLists, next_game: int) -> None:
    """A newer card table may know the hero of a deck code that the last could not read."""
    _define_codes(sql, lists, sql.table("SELECT DISTINCT run, name FROM awaited_decks"), next_game)


def _define_codes(sql: Sql, lists: DeckLists, unknown: pa.Table, next_game: int) -> list[bool]:
    """Returns which of the names are still unknown."""
    codes: _Names = {}
    names = list(zip(unknown["run"].to_pylist(), unknown["name"].to_pylist(), strict=True))
    for run, name in names:
        try:
            codes[run, name] = lists.from_code(name)
        except (ValueError, Fault):
            continue
    if codes:
        _add_names(sql, codes, next_game, is_code=True)
    return [name not in codes for name in names]


def _deck_of(lists: DeckLists, event: dict[str, Any]) -> Deck:
    if event["code"]:
        return lists.from_code(event["code"])
    return lists.from_names(event["hero"], list(event["cards"].items()))


def _add_names(sql: Sql, names: _Names, next_game: int, is_code: bool) -> None:
    """Games before `next_game` have been counted already."""
    given = pa.Table.from_pylist([{"run": run, "name": name, "id": deck.id} for (run, name), deck in names.items()])
    lists = {deck.id: deck for deck in reversed(names.values())}
    sql.run(
        """INSERT INTO decks SELECT (SELECT count(*) FROM decks) + row_number() OVER (ORDER BY id), lists.*
        FROM lists ANTI JOIN decks USING (id)""",
        lists=pa.Table.from_pylist([deck._asdict() for deck in lists.values()]),
    )
    since = sql.value("SELECT min(since) FROM awaited_decks SEMI JOIN given USING (run, name)", given=given)
    counted = range(since or next_game, next_game, _PAGE)
    _recount(sql, given, counted, -1)
    sql.run(
        "INSERT INTO deck_names SELECT run, name, deck, $is_code FROM given JOIN decks USING (id)",
        given=given,
        is_code=is_code,
    )
    _recount(sql, given, counted, 1)
    if since is not None:
        sql.run("DELETE FROM awaited_decks a USING given g WHERE a.run = g.run AND a.name = g.name", given=given)


def _recount(sql: Sql, given: pa.Table, pages: range, sign: int) -> None:
    for start in pages:
        waiting = sql.table(
            """FROM games g WHERE seq >= $start AND seq < $stop
            AND (EXISTS (FROM given WHERE given.run = g.run AND given.name = g.player_deck)
                OR EXISTS (FROM given WHERE given.run = g.run AND given.name = g.opponent_deck))""",
            given=given,
            start=start,
            stop=min(start + _PAGE, pages.stop),
        )
        count_games(sql, waiting, sign)
