"""Recent rejects: those of the decoder, and the events that only the store can refuse."""

from datetime import datetime
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from hearthcast.schemas.ledger import EXCERPT_BYTES, TABLES
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.store.database import Sql

KEPT_REJECTS = 1000


class Refusal(NamedTuple):
    type: str
    event: dict[str, Any]
    """A row of the ledger, with its origin and record."""
    fault: Fault


def as_rejects(refusals: list[Refusal], now: datetime) -> pa.Table:
    rows = []
    for kind, event, fault in refusals:
        place = {name: event[name] for name in ("origin", "record")}
        given = {name: value for name, value in event.items() if value is not None and name not in place}
        excerpt = msgspec.json.encode({"type": kind, **given})[:EXCERPT_BYTES]
        cause = {"field": fault.field, "reason": fault.reason.value, "detail": str(fault)}
        rows.append({**place, **cause, "excerpt": excerpt, "rejected_at": now})
    return pa.Table.from_pylist(rows, TABLES["rejects"])


def add_rejects(sql: Sql, rejects: pa.Table) -> None:
    last = sql.value("SELECT coalesce(max(seq), 0) FROM rejects") + len(rejects)
    kept = rejects.slice(max(len(rejects) - KEPT_REJECTS, 0))
    sql.insert("rejects", kept.append_column("seq", pa.array(np.arange(last - len(kept), last) + 1)))
    sql.run("DELETE FROM rejects WHERE seq <= $last", last=last - KEPT_REJECTS)
    sql.run("INSERT INTO counts VALUES (NULL, 0, 0, 0, $count, true)", count=len(rejects))
