"""How far the store has read the ledger."""

from collections.abc import Mapping
from typing import NamedTuple

from hearthcast.stream.store.database import Sql


class Offsets(NamedTuple):
    topic: str
    next_offsets: Mapping[int, int]
    topic_id: str = ""


def saved_offsets(sql: Sql, topic: str) -> Offsets:
    rows = sql.rows("FROM ledger_offsets WHERE topic = $topic", topic=topic)
    return Offsets(topic, {row["partition"]: row["next_offset"] for row in rows}, rows[0]["topic_id"] if rows else "")


def save_offsets(sql: Sql, offsets: Offsets) -> None:
    sql.run("DELETE FROM ledger_offsets WHERE topic = $topic", topic=offsets.topic)
    sql.run(
        "INSERT INTO ledger_offsets SELECT $topic, unnest($partitions), unnest($next_offsets), $topic_id",
        topic=offsets.topic,
        partitions=list(offsets.next_offsets),
        next_offsets=list(offsets.next_offsets.values()),
        topic_id=offsets.topic_id,
    )
