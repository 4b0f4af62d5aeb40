"""Records that were refused: where they were, what was wrong, and their bytes."""

from typing import NamedTuple

import pyarrow as pa

from hearthcast.schemas.outputs import Reason


class Fault(Exception):
    """What is wrong with one record."""

    def __init__(self, reason: Reason, problem: str, field: str | None = None) -> None:
        super().__init__(f"{field} {problem}" if field else problem)
        self.reason, self.problem, self.field = reason, problem, field or None


class Reject(NamedTuple):
    message: int
    record: int | None
    line: int | None
    type: str | None
    """The kind of event that it was taken for; None if that cannot be told."""
    field: str | None
    reason: str
    detail: str
    payload: bytes

    @classmethod
    def of(
        cls,
        fault: Fault,
        payload: bytes,
        message: int,
        record: int | None = None,
        line: int | None = None,
        type: str | None = None,
    ) -> "Reject":
        detail = str(fault).encode(errors="replace").decode()[:500]
        return cls(message, record, line, type, fault.field, fault.reason.value, detail, payload)


REJECTS = pa.schema(zip(Reject._fields, [pa.int64()] * 3 + [pa.string()] * 4 + [pa.large_binary()], strict=True))
