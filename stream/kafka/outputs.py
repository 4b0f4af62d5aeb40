"""Everything that a scored micro-batch puts on the output topics."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.topics import Topics
from hearthcast.stream.encoding.dead_letters import dead_letter, origin_text
from hearthcast.stream.encoding.ledger import ledger_tables
from hearthcast.stream.encoding.scores import score_messages
from hearthcast.stream.kafka.ledger_messages import Headers, to_messages
from hearthcast.stream.scoring import Scored


class Output(NamedTuple):
    """The arguments of a producer's `send`."""

    topic: str
    value: bytes
    key: bytes | None = None
    headers: Headers | None = None


def publish_times(messages: Sequence[Any], now: float) -> NDArray[np.float64]:
    """In seconds. A message with no timestamp, or one in the future, counts as published now."""
    times = np.array([message.timestamp for message in messages]) / 1000
    return np.where((times < 0) | (times > now), now, times)


def outputs_of(
    scored: Scored,
    messages: Sequence[Any],
    published_at: NDArray[np.float64],
    topics: Topics,
    sample_share: float,
) -> Iterator[Output]:
    def origin(number: int) -> dict[str, Any]:
        return {name: getattr(messages[number], name) for name in ("topic", "partition", "offset")}

    topic = topics.scores
    for key, value in score_messages(scored.scores, scored.model, scored.scored_at):
        yield Output(topic, value, key)
    for reject in scored.events.rejects.to_pylist():
        yield Output(topics.dead_letters, dead_letter(reject, origin(reject["message"]), scored.scored_at))

    tables = ledger_tables(scored, lambda number: origin_text(origin(number)), published_at, sample_share)
    # One key sends a batch's ledger to one partition, and so in few requests.
    batch_key = uuid.uuid4().bytes
    for value, headers in to_messages(tables):
        yield Output(topics.ledger, value, batch_key, headers)
