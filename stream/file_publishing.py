"""Files as messages for the events topic."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from hearthcast.schemas.topics import MAX_MESSAGE_BYTES
from hearthcast.stream.decoding.files import describe, read_files
from hearthcast.stream.encoding.event_messages import event_messages


class FileMessages:
    """One pass over some files. What cannot be sent is reported on standard error as it is met."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._batches = read_files(paths)
        self.records = self.unsent = 0

    def __iter__(self) -> Iterator[bytes]:
        for path, batch in self._batches:
            problems = [reject._asdict() for reject in batch.rejects]
            for packed in event_messages(batch):
                if len(packed.value) > MAX_MESSAGE_BYTES:
                    problems.append(
                        {**packed._asdict(), "detail": f"not sent: over {MAX_MESSAGE_BYTES:,} bytes"}
                    )
                else:
                    self.records += packed.records
                    yield packed.value
            for problem in problems:
                print(describe(path, problem), file=sys.stderr)
            self.unsent += len(problems)
