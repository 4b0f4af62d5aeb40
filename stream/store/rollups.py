"""The sums that dashboards and retraining read. They grow by appending, and are compacted in bulk."""

from typing import NamedTuple

import pyarrow as pa

from hearthcast.stream.store.database import Sql

QUALITY_BINS = 200
MAX_QUALITY_TURN = 30
"""Later turns count as this one."""

_FEW_ROWS = 2000


class Rollup(NamedTuple):
    table: str
    keys: str
    """The first is the part that is compacted as a whole. Rows are sorted by them all."""
    sums: str
    others: str = ""

    def select(self, source: str, fresh: bool) -> str:
        sums = ", ".join(f"sum({name}) AS {name}" for name in self.sums.split(", "))
        return f"SELECT {self.keys}, {sums}, {self.others} {fresh} AS fresh FROM {source} GROUP BY {self.keys}"

    def add(self, sql: Sql, source: str, **arguments: object) -> None:
        sql.run(f"INSERT INTO {self.table} BY NAME {self.select(source, fresh=True)}", **arguments)

    def compact(self, sql: Sql) -> bool:
        """Once the parts that have fresh rows have grown by half, so the cost for each row stays level."""
        part = self.keys.partition(",")[0]
        touched = f"EXISTS (FROM touched WHERE touched.{part} IS NOT DISTINCT FROM {self.table}.{part})"
        parts = sql.table(f"SELECT {part}, count(*) AS rows FROM {self.table} WHERE fresh GROUP BY ALL")
        fresh = sum(parts["rows"].to_pylist())
        if fresh < _FEW_ROWS:
            return False
        if 3 * fresh < sql.value(f"SELECT count(*) FROM {self.table} WHERE {touched}", touched=parts):
            return False
        nonzero = " OR ".join(f"sum({name}) != 0" for name in self.sums.split(", "))
        summed = self.select(f"{self.table} WHERE {touched}", fresh=False)
        sql.run(f"CREATE TEMP TABLE summed AS {summed} HAVING {nonzero} ORDER BY {self.keys}", touched=parts)
        sql.run(f"DELETE FROM {self.table} WHERE {touched}", touched=parts)
        sql.run(f"INSERT INTO {self.table} BY NAME FROM summed")
        sql.run("DROP TABLE summed")
        return True


_OUTCOMES = "wins, losses, draws"
COUNTS = Rollup("counts", "run", "states, games, waiting, rejected")
MATCHUPS = Rollup("matchup_totals", "day, deck, opponent_deck, run, bot, opponent_bot, first", _OUTCOMES)
DECKS = Rollup("deck_totals", "day, deck, run, bot", _OUTCOMES)
CLASSES = Rollup("class_totals", "day, class, opponent_class, run, bot", _OUTCOMES)
QUALITY = Rollup("quality_totals", "model, run, turn, bin", "states, wins, predicted, log_loss, brier")
AWAITED = Rollup("awaited_decks", "run, name", "games", others="min(since) AS since,")
ROLLUPS = (COUNTS, MATCHUPS, DECKS, CLASSES, QUALITY, AWAITED)

_SIDES = """
WITH named AS (SELECT run, name, deck, class FROM deck_names JOIN decks USING (deck))
SELECT g.run, g.played_at::DATE AS day, own,
    if(own, p.deck, o.deck) AS deck, if(own, o.deck, p.deck) AS opponent_deck,
    if(own, p.class, o.class) AS class, if(own, o.class, p.class) AS opponent_class,
    if(own, g.player_bot, g.opponent_bot) AS bot, if(own, g.opponent_bot, g.player_bot) AS opponent_bot,
    g.first = own AS first,
    $sign * (g.winner = if(own, 'player', 'opponent'))::INTEGER AS wins,
    $sign * (g.winner = if(own, 'opponent', 'player'))::INTEGER AS losses,
    $sign * (g.winner = 'draw')::INTEGER AS draws,
    0 AS states, $sign AS games, 0 AS rejected,
    $sign * (g.player_deck NOTNULL AND p.deck ISNULL OR g.opponent_deck NOTNULL AND o.deck ISNULL)::INTEGER AS waiting
FROM counted g
LEFT JOIN named p ON p.run = g.run AND p.name = g.player_deck
LEFT JOIN named o ON o.run = g.run AND o.name = g.opponent_deck
CROSS JOIN (VALUES (true), (false)) AS sides(own)
"""


def count_games(sql: Sql, games: pa.Table, sign: int = 1) -> None:
    """Add games to the figures of their decks, as far as those are known now; or, with -1, take them out."""
    sql.run(f"CREATE OR REPLACE TEMP TABLE sides AS {_SIDES}", counted=games, sign=sign)
    COUNTS.add(sql, "sides WHERE own")
    MATCHUPS.add(sql, "sides WHERE deck NOTNULL")
    DECKS.add(sql, "sides WHERE deck NOTNULL")
    CLASSES.add(sql, "sides WHERE deck NOTNULL AND opponent_deck NOTNULL")


def count_quality(sql: Sql, pairs: str, **arguments: object) -> None:
    """`pairs` joins scores, as `s`, to the results of their games, as `g`."""
    source = f"""(
        SELECT s.model, g.run, least(greatest(s.turn, 0), {MAX_QUALITY_TURN}) AS turn, 1 AS states,
            least(greatest(s.win_probability::DOUBLE, 1e-7), 1 - 1e-7) AS predicted,
            if(g.winner = 'draw', 0.5::DOUBLE, ((g.winner = 'player') = (g.first = s.first))::DOUBLE) AS wins,
            floor(predicted * {QUALITY_BINS})::INTEGER AS bin,
            -(wins * ln(predicted) + (1 - wins) * ln(1 - predicted)) AS log_loss,
            (predicted - wins) * (predicted - wins) AS brier
        FROM {pairs})"""
    QUALITY.add(sql, source, **arguments)
