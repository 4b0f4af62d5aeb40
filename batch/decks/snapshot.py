"""Reads decks and games from a snapshot of the store. Excluded runs are left out."""

from collections.abc import Iterator

import pyarrow as pa

from hearthcast.batch.decks.evidence import Roster
from hearthcast.stream.decks.files import NamedDeck
from hearthcast.stream.decks.lists import Deck
from hearthcast.stream.store.database import INCLUDED, Sql

WITH_DECKS = f"""
    WITH named AS (SELECT run, name, id FROM deck_names JOIN decks USING (deck))
    SELECT g.* REPLACE (p.id AS player_deck, o.id AS opponent_deck)
    FROM (FROM games WHERE {INCLUDED}) g
    JOIN named p ON p.run = g.run AND p.name = g.player_deck
    JOIN named o ON o.run = g.run AND o.name = g.opponent_deck"""
"""The games whose decks are both known, with those decks' ids."""

_PAGE = 2**19


def define_stored_decks(sql: Sql, roster: Roster) -> None:
    decks = f"SELECT id, class, code, cards FROM decks SEMI JOIN (FROM deck_names WHERE {INCLUDED}) USING (deck)"
    for row in sql.rows(f"{decks} ORDER BY id"):
        roster.define(NamedDeck(row["id"], Deck(*row.values())))


def stored_games(sql: Sql, where: str = "true") -> Iterator[pa.Table]:
    """In the order of their arrival, so that the same store gives the same model."""
    for start in range(0, sql.value("SELECT coalesce(max(seq), 0) + 1 FROM games"), _PAGE):
        yield sql.table(f"FROM ({WITH_DECKS}) WHERE seq >= {start} AND seq < {start + _PAGE} AND {where} ORDER BY seq")
