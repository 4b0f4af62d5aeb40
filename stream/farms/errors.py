"""What the publisher and the scorer raise. Each can be pickled, and so leave a worker of a process pool whole."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hearthcast.schemas.errors import HearthcastError

Event = dict[str, Any]


class BadEventError(HearthcastError, ValueError):
    """The event is not valid. `index` is its place among the states given to `Scorer.score_many`."""

    def __init__(self, message: str, index: int | None = None) -> None:
        super().__init__(message)
        self.index = index


class Rejected(NamedTuple):
    event: Event
    reason: str
    """As in a dead letter, such as `conflict`."""
    detail: str


class RejectedError(HearthcastError):
    """All was delivered, but the server refused `count` events. `rejects` has the first thousand."""

    def __init__(self, message: str, count: int = 0, rejects: Sequence[Rejected] = ()) -> None:
        super().__init__(message)
        self.count, self.rejects = count, list(rejects)


class DeliveryError(HearthcastError):
    """The publisher has stopped. `undelivered` has every event that was not acknowledged, fit to publish again."""

    def __init__(self, message: str, delivered: int = 0, undelivered: Sequence[Event] = ()) -> None:
        super().__init__(message)
        self.delivered, self.undelivered = delivered, list(undelivered)
