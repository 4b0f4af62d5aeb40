"""Each game's win-probability curve, for a window; within it, a state counts once however often it comes."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.schemas.ledger import PLAYERS
from hearthcast.stream.game_keys import Keys, extend, first_occurrences, game_keys
from hearthcast.stream.store.database import Sql
from hearthcast.stream.store.game_index import NEVER, GameIndex
from hearthcast.stream.store.rollups import COUNTS, count_quality

MAX_WINDOW_STATES = 50_000_000

_SCORE_COLUMNS = ["gamestate_id", "turn", "first", "win_probability", "model", "scored_at"]


class NewScores(NamedTuple):
    rows: NDArray[np.intp]
    """Which of the given rows were new, with each game's together."""
    keys: Keys
    opened: Keys
    """Of each of those rows' games."""
    starts: NDArray[np.intp]
    """Which of those rows opened a curve."""
    unnamed: int
    late: int


def next_score_seq(sql: Sql) -> int:
    return int(sql.value("SELECT greatest((SELECT max(seq) + 1 FROM scores), next_seq) FROM curve_window"))


def add_scores(sql: Sql, index: GameIndex, scores: pa.Table, seq: int, now: datetime) -> NewScores:
    keys, named = game_keys(scores), scores["game_id"].is_valid().to_numpy()
    game_of, leads = first_occurrences(keys)
    opened, ended = index.find(keys[leads])
    live = opened >= sql.value("SELECT horizon FROM curve_window")
    late = named & ((opened != NEVER) & ~live)[game_of]

    states = extend(keys, scores["gamestate_id"])
    stored = _stored_states(sql, keys[leads][live], opened[live])
    new = first_occurrences(np.concatenate([stored, states]))[1][len(stored) :] & named & ~late
    rows = np.flatnonzero(new)
    rows = rows[np.argsort(game_of[rows], kind="stable")]
    games = game_of[rows]
    starts = np.flatnonzero((np.diff(games, prepend=-1) > 0) & (opened[games] == NEVER))
    opened[games[starts]] = seq + starts

    added = scores.select(_SCORE_COLUMNS).take(rows).append_column("opened", pa.array(opened[games]))
    sql.insert("scores", added.append_column("seq", pa.array(np.arange(seq, seq + len(rows)))))
    curves = scores.select(["run", "game_id", "first", *PLAYERS]).take(rows[starts])
    curves = curves.append_column("opened", pa.array(seq + starts)).append_column("key", pa.array(keys[rows[starts]]))
    if len(curves):
        sql.run("INSERT INTO curves BY NAME SELECT *, $now AS opened_at FROM added", added=curves, now=now)
    runs = pc.value_counts(scores["run"].filter(new | ~named))
    counted = pa.table({"run": runs.field("values"), "states": runs.field("counts")})
    COUNTS.add(sql, "(SELECT *, 0 AS games, 0 AS waiting, 0 AS rejected FROM counted)", counted=counted)

    if (decided := ended[games] != NEVER).any():
        results = ended[games[decided]]
        count_quality(
            sql,
            "decided s JOIN games g ON g.seq = s.ended WHERE g.seq BETWEEN $low AND $high",
            decided=added.filter(decided).append_column("ended", pa.array(results)),
            low=int(results.min()),
            high=int(results.max()),
        )
    return NewScores(rows, keys[rows], opened[games], starts, int((~named).sum()), int(late.sum()))


def _stored_states(sql: Sql, keys: Keys, opened: Keys) -> Keys:
    if not len(keys):
        return keys
    stored = sql.table(
        "SELECT key, gamestate_id FROM scores JOIN live USING (opened) WHERE scores.opened BETWEEN $low AND $high",
        live=pa.table({"key": keys, "opened": opened}),
        low=int(opened.min()),
        high=int(opened.max()),
    )
    return extend(stored["key"].to_numpy(), stored["gamestate_id"])


def expire_curves(sql: Sql, next_seq: int, oldest: datetime | None) -> bool:
    """Whole games leave, oldest first. Their keys stay, so that a replay of them counts nothing again.

    With no `oldest`, they leave only to keep the window within its size.
    """
    horizon = sql.value(
        """SELECT coalesce(min(opened), $next_seq) FROM curves
        WHERE opened_at >= coalesce($oldest::TIMESTAMP, opened_at) AND opened >= $lowest""",
        next_seq=next_seq,
        oldest=oldest,
        lowest=next_seq - MAX_WINDOW_STATES,
    )
    if not sql.run("INSERT INTO closed_curves SELECT key FROM curves WHERE opened < $horizon", horizon=horizon):
        return False
    for table in ("curves", "scores"):
        sql.run(f"DELETE FROM {table} WHERE opened < $horizon", horizon=horizon)
    sql.run("UPDATE curve_window SET horizon = $horizon, next_seq = $next_seq", horizon=horizon, next_seq=next_seq)
    return True
