"""Reads decks and games from a snapshot of the store. Excluded runs are left out."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from hearthcast.batch.decks.evidence import Roster
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decks.files import NamedDeck
from hearthcast.stream.decks.lists import Deck
from hearthcast.stream.store.database import INCLUDED


def open_snapshot(path: Path) -> duckdb.DuckDBPyConnection:
    try:
        snapshot = duckdb.connect(path, read_only=True, config={"autoinstall_known_extensions": False})
        snapshot.execute("FROM games, deck_names, decks, excluded_runs LIMIT 0")
    except duckdb.Error as error:
        raise HearthcastError(f"{path}: not a snapshot of the store: {error}") from None
    return snapshot


def stored_games(snapshot: duckdb.DuckDBPyConnection, roster: Roster, where: str = "true") -> Iterator[pa.Table]:
    """The store's decks go to the roster. Games that wait for a deck's list are passed over."""
    decks = f"SELECT id, class, code, cards FROM decks SEMI JOIN (FROM deck_names WHERE {INCLUDED}) USING (deck)"
    for row in snapshot.sql(f"{decks} ORDER BY id").fetchall():
        roster.define(NamedDeck(row[0], Deck(*row)))
    games = snapshot.sql(f"""
        WITH named AS (SELECT run, name, id FROM deck_names JOIN decks USING (deck))
        SELECT g.game_id, g.run, winner, first, p.id AS player_deck, o.id AS opponent_deck,
            player_bot, opponent_bot, played_at
        FROM (FROM games WHERE {INCLUDED} AND ({where})) g
        JOIN named p ON p.run = g.run AND p.name = g.player_deck
        JOIN named o ON o.run = g.run AND o.name = g.opponent_deck""")
    return map(pa.table, games.to_arrow_reader())
