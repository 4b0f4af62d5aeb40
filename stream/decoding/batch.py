"""A micro-batch as it was read, from messages or from a file, and not yet decoded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decoding.framing import Records, frame_messages
from hearthcast.stream.decoding.rejects import Fault, Reject

MAX_ARROW_ROWS = 100_000
MAX_ARROW_BYTES = 64 * 2**20

_ARROW_STREAM, _ARROW_FILE = b"\xff\xff\xff\xff", b"ARROW1"


class Rows(NamedTuple):
    """Columns as a farm wrote them, with their message and the number of their first record."""

    table: pa.RecordBatch
    message: int
    first: int


@dataclass(frozen=True)
class Batch:
    json: Records = field(default_factory=lambda: frame_messages([], []))
    arrow: list[Rows] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)

    @classmethod
    def of_messages(cls, messages: Sequence[bytes | None]) -> "Batch":
        texts, numbers, arrow, rejects = [], [], [], []
        for number, message in enumerate(messages):
            try:
                if message and message.startswith((_ARROW_STREAM, _ARROW_FILE)):
                    arrow.extend(_read_arrow(message, number))
                else:
                    texts.append(message or b"")
                    numbers.append(number)
            except Fault as fault:
                rejects.append(Reject.of(fault, message or b"", number))
        records = frame_messages(texts, numbers)
        empty = np.ones(len(messages), np.bool_)
        empty[records.places[:, 0]] = False
        empty[[part.message for part in arrow] + [reject.message for reject in rejects]] = False
        for number in np.flatnonzero(empty).tolist():
            rejects.append(
                Reject.of(Fault(Reason.EMPTY, "the message holds no record"), messages[number] or b"", number)
            )
        return cls(records, arrow, rejects)


def _read_arrow(message: bytes, number: int) -> list[Rows]:
    parts, rows, size = [], 0, 0
    source = pa.BufferReader(message)
    try:
        if message.startswith(_ARROW_FILE):
            raise Fault(Reason.MALFORMED, "an Arrow IPC file: send the IPC stream format")
        while source.tell() < len(message):
            for table in pa.ipc.open_stream(source, options=pa.ipc.IpcReadOptions(use_threads=False)):
                parts.extend([Rows(table, number, rows + 1)] if len(table) else [])
                rows, size = rows + len(table), size + table.get_total_buffer_size()
                if rows > MAX_ARROW_ROWS or size > MAX_ARROW_BYTES:
                    limits = f"{MAX_ARROW_ROWS:,} rows or {MAX_ARROW_BYTES >> 20} MiB"
                    raise Fault(Reason.TOO_LARGE, f"an Arrow message may hold at most {limits}")
                table.validate(full=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Fault(Reason.MALFORMED, f"not a valid Arrow IPC stream: {error}") from None
    return parts
