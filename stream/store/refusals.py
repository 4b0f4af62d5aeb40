"""Recent rejects: those of the decoder, and the events that only the store can refuse."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from hearthcast.schemas.ledger import EXCERPT_BYTES, TABLES
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.encoding.dead_letters import dead_letter, parse_origin
from hearthcast.stream.store.database import Sql

KEPT_REJECTS = 1000


class Refusal(NamedTuple):
    type: str
    event: dict[str, Any]
    """A row of the ledger, with its origin and record."""
    fault: Fault

    def described(self) -> dict[str, Any]:
        """The event's own bytes are not in the ledger, so its payload is its known fields as JSON."""
        place = {name: self.event[name] for name in ("origin", "record")}
        given = {name: value for name, value in self.event.items() if value is not None and name not in place}
        cause = {"field": self.fault.field, "reason": self.fault.reason.value, "detail": str(self.fault)}
        return {**place, **cause, "line": None, "payload": msgspec.json.encode({"type": self.type, **given})}


def as_rejects(refusals: list[Refusal], now: datetime) -> pa.Table:
    rejects = (refusal.described() for refusal in refusals)
    rows = [{**reject, "excerpt": reject["payload"][:EXCERPT_BYTES], "rejected_at": now} for reject in rejects]
    return pa.Table.from_pylist(rows, TABLES["rejects"])


def add_letters(sql: Sql, refusals: list[Refusal], now: datetime) -> None:
    """For events that came through Kafka."""
    if not refusals:
        return
    rejects = (refusal.described() for refusal in refusals)
    letters = [dead_letter(one, parse_origin(one["origin"]), now.replace(tzinfo=UTC)) for one in rejects]
    first = sql.value("SELECT coalesce(max(seq), 0) + 1 FROM unsent_letters")
    sql.insert("unsent_letters", pa.table({"seq": np.arange(first, first + len(letters)), "letter": letters}))


def add_rejects(sql: Sql, rejects: pa.Table) -> None:
    last = sql.value("SELECT coalesce(max(seq), 0) FROM rejects") + len(rejects)
    kept = rejects.slice(max(len(rejects) - KEPT_REJECTS, 0))
    sql.insert("rejects", kept.append_column("seq", pa.array(np.arange(last - len(kept), last) + 1)))
    sql.run("DELETE FROM rejects WHERE seq <= $last", last=last - KEPT_REJECTS)
    sql.run("INSERT INTO counts VALUES (NULL, 0, 0, 0, $count, true)", count=len(rejects))
