"""A micro-batch as it was read, from messages or from a file, and not yet decoded."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hearthcast.schemas.limits import MAX_MESSAGE_RECORDS, MAX_UNPACKED_BYTES
from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decoding.arrow_input import Rows, is_arrow, read_message
from hearthcast.stream.decoding.framing import Records, frame_messages
from hearthcast.stream.decoding.rejects import Fault, Reject

UNCLOSED_ARRAY = Fault(Reason.MALFORMED, "the JSON array is never closed, so it may be cut short")


@dataclass(frozen=True)
class Batch:
    json: Records = field(default_factory=lambda: frame_messages([], [])[0])
    arrow: list[Rows] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)

    @classmethod
    def of_messages(cls, messages: Sequence[bytes | None], message_records: int = MAX_MESSAGE_RECORDS) -> "Batch":
        return cls.of_first(messages, sys.maxsize, sys.maxsize, message_records)[0]

    @classmethod
    def of_first(
        cls,
        messages: Sequence[bytes | None],
        records: int,
        arrow_bytes: int = MAX_UNPACKED_BYTES,
        message_records: int = MAX_MESSAGE_RECORDS,
    ) -> tuple["Batch", int]:
        """A batch of as many of the messages as fit in some records and bytes, but at least one; and how many."""
        texts: dict[int, bytes] = {}
        arrow: list[Rows] = []
        faults: dict[int, Fault] = {}
        used = 0
        while used < len(messages) and arrow_bytes > 0:
            if len(message := messages[used] or b"") > MAX_UNPACKED_BYTES:
                faults[used] = Fault(Reason.TOO_LARGE, f"the message is over {MAX_UNPACKED_BYTES >> 20} MiB")
            elif is_arrow(message):
                try:
                    parts, size = read_message(message, used, message_records)
                    arrow += parts
                    arrow_bytes -= size
                except Fault as fault:
                    # Its traceback would keep all that was unpacked.
                    faults[used] = Fault(fault.reason, fault.problem, fault.field)
            else:
                texts[used] = message
            used += 1

        json, unclosed = frame_messages(list(texts.values()), list(texts), message_records + 1)
        counts = np.bincount(json.places[:, 0], minlength=used)
        for part in arrow:
            counts[part.message] += len(part.table)
        sizes = counts.tolist()
        if not (faults or unclosed) and all(sizes) and sum(sizes) <= min(records, message_records):
            return cls(json, arrow), used
        for number in np.flatnonzero(counts == 0).tolist():
            faults.setdefault(number, Fault(Reason.EMPTY, "the message holds no record"))
        for number in np.flatnonzero(counts > message_records).tolist():
            faults[number] = Fault(Reason.TOO_LARGE, f"the message holds over {message_records:,} records")
        counts[list(faults)] = 0
        used = min(max(int(counts.cumsum().searchsorted(records, "right")), 1), used)
        counts[used:] = 0
        rejects = [
            Reject.of(fault, messages[number] or b"", number) for number, fault in faults.items() if number < used
        ]
        # Where the last record is cut too, its own reject says so.
        lasts = json.places[:, 0].searchsorted(unclosed, "right") - 1
        for number, last in zip(unclosed, lasts, strict=True):
            if number < used and counts[number] and json[last : last + 1].closed.all():
                rejects.append(Reject.of(UNCLOSED_ARRAY, b"", number))
        return cls(json[counts[json.places[:, 0]] > 0], [part for part in arrow if counts[part.message]], rejects), used
