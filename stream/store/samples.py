"""Raw states of whole games, for retraining: a share of games, by their keys, within a disk budget.

Everything is kept until the budget is full. Then the oldest games make room, and the share adapts
so that the budget holds about a week of play or more.
"""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa

from hearthcast.schemas.events import STATE
from hearthcast.stream.game_keys import Keys, sampled
from hearthcast.stream.store.database import Sql

_EVICTED = 0.1
_TURNOVER = timedelta(days=7) * _EVICTED
"""How long it should take, at least, to fill the room that an eviction made."""
_ASSUMED_STATE_BYTES = 150
_MEASURABLE_STATES = 200_000


def add_samples(sql: Sql, states: pa.Table, rows: Keys, keys: Keys, opened: Keys) -> None:
    """A game is held to the share of the time that it opened, so it is kept whole or not at all."""
    shares = sql.table("SELECT since, share FROM sample_shares ORDER BY since, set_at")
    share = np.append(1.0, shares["share"].to_numpy())[shares["since"].to_numpy().searchsorted(opened, "right")]
    if (chosen := sampled(keys, share)).any():
        kept = states.select(STATE.schema.names).take(rows[chosen])
        sql.insert("states", kept.append_column("opened", pa.array(opened[chosen])))


def current_share(sql: Sql) -> float:
    return float(sql.value("SELECT coalesce(arg_max(share, (since, set_at)), 1) FROM sample_shares"))


def keep_within(sql: Sql, budget: int, next_seq: int, now: datetime) -> bool:
    share, changed_at = current_share(sql), sql.value("SELECT max(set_at) FROM sample_shares")
    states, room = sql.value("SELECT count(*) FROM states"), budget // _bytes_a_state(sql)
    if states <= room:
        if share < 1 and now - changed_at > 4 * _TURNOVER:
            _set_share(sql, next_seq, min(2 * share, 1), now)
        return False
    evicted = 1 - room * (1 - _EVICTED) / states
    cutoff = sql.value("SELECT quantile_disc(opened, $evicted) + 1 FROM states", evicted=evicted)
    sql.run("DELETE FROM states WHERE opened < $cutoff", cutoff=cutoff)
    # Games before the cutoff may still be running, and must not come back in part.
    sql.run(
        """INSERT INTO sample_shares SELECT $cutoff, coalesce(arg_max(share, (since, set_at)), 1), $now
        FROM sample_shares WHERE since <= $cutoff""",
        cutoff=cutoff,
        now=now,
    )
    sql.run("DELETE FROM sample_shares WHERE since < $cutoff", cutoff=cutoff)
    _set_share(sql, 0, 0, now)
    too_soon = changed_at is not None and now - changed_at < _TURNOVER
    _set_share(sql, next_seq, share / 2 if too_soon else share, now)
    return True


def _set_share(sql: Sql, since: int, share: float, now: datetime) -> None:
    sql.run("DELETE FROM sample_shares WHERE since = $since", since=since)
    sql.run("INSERT INTO sample_shares VALUES ($since, $share, $now)", since=since, share=share, now=now)


def _bytes_a_state(sql: Sql) -> int:
    """As written to the file so far; while that is too little to tell, a generous guess."""
    (stored,) = sql.rows(
        """SELECT count(DISTINCT block_id) FILTER (block_id >= 0) AS blocks,
            coalesce(sum(count) FILTER (column_name = 'opened' AND segment_type != 'VALIDITY'), 0)::BIGINT AS states
        FROM pragma_storage_info('states') WHERE persistent"""
    )
    if stored["states"] < _MEASURABLE_STATES:
        return _ASSUMED_STATE_BYTES
    block_size = sql.value("SELECT block_size FROM pragma_database_size() WHERE database_name = current_database()")
    return int(stored["blocks"] * block_size // stored["states"]) + 1
