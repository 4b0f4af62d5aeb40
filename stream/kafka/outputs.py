"""Everything that a scored micro-batch puts on the output topics."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from hearthcast.schemas.ledger import FORMAT
from hearthcast.schemas.topics import Topics
from hearthcast.stream.encoding.arrow import arrow_messages
from hearthcast.stream.encoding.dead_letters import dead_letter
from hearthcast.stream.encoding.ledger import ledger_tables
from hearthcast.stream.encoding.scores import score_messages
from hearthcast.stream.scoring import Scored


class Output(NamedTuple):
    """The arguments of a producer's `send`."""

    topic: str
    value: bytes
    key: bytes | None = None
    headers: list[tuple[str, bytes]] | None = None


def outputs_of(scored: Scored, messages: Sequence[Any], topics: Topics) -> Iterator[Output]:
    for key, value in score_messages(scored.scores, scored.model, scored.scored_at):
        yield Output(topics.scores, value, key)

    origins = []
    for reject in scored.events.rejects.to_pylist():
        message = messages[reject["message"]]
        origin = {"topic": message.topic, "partition": message.partition, "offset": message.offset}
        origins.append(f"{message.topic}/{message.partition}/{message.offset}")
        yield Output(topics.dead_letters, dead_letter(reject, origin, scored.scored_at))

    # One key sends a batch's ledger to one partition, and so in one request.
    batch_key = uuid.uuid4().bytes
    for name, table in ledger_tables(scored, pa.array(origins, pa.string())).items():
        for _, value in arrow_messages(table):
            yield Output(
                topics.ledger, value, batch_key, [("format", b"%d" % FORMAT), ("table", name.encode())]
            )
