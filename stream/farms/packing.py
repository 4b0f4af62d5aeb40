"""Packs checked events into few, large messages: Arrow for states, and JSON Lines for results and decks."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from hearthcast.schemas.events import STATE
from hearthcast.stream.encoding.arrow import arrow_messages
from hearthcast.stream.farms.errors import Event
from hearthcast.stream.farms.text import as_json

_STATE = pa.struct(STATE.schema)
_JSON_BYTES = 2**18
_GAMES = 2**14
"""Whose lanes are remembered, as a farm may never give a game's result."""


class Message(NamedTuple):
    value: bytes
    lane: int
    events: list[Event]


class Packer:
    """Each batch takes the next lane, but a game stays in the one where it began.

    So a game's events keep their order, as with a key. A key's hash would also cut every batch into a message for
    each partition, and a worker's cost is mostly by the message.
    """

    def __init__(self, lanes: int) -> None:
        self._lanes, self._next = lanes, 0
        self._of_game: OrderedDict[tuple[str, str], int] = OrderedDict()

    def pack(self, events: list[Event]) -> Iterator[Message]:
        states: dict[int, list[Event]] = defaultdict(list)
        others: dict[int, list[Event]] = defaultdict(list)
        for event in events:
            (others if "type" in event else states)[self._lane_of(event)].append(event)
        self._next = (self._next + 1) % self._lanes
        for lane, some in states.items():
            yield from _arrow_messages(some, lane)
        for lane, some in others.items():
            yield from _json_messages(some, lane)

    def _lane_of(self, event: Event) -> int:
        if not event.get("game_id"):
            return self._next
        game = (event.get("run") or "default", event["game_id"])
        if "type" in event:
            return self._of_game.pop(game, self._next)
        lane = self._of_game.setdefault(game, self._next)
        if len(self._of_game) > _GAMES:
            self._of_game.popitem(last=False)
        return lane


def _arrow_messages(states: list[Event], lane: int) -> Iterator[Message]:
    start = 0
    for rows, value in arrow_messages(pa.RecordBatch.from_struct_array(pa.array(states, _STATE))):
        yield Message(value, lane, states[start : start + rows])
        start += rows


def _json_messages(events: list[Event], lane: int) -> Iterator[Message]:
    start, text = 0, bytearray()
    for end, event in enumerate(events, 1):
        text += as_json(event) + b"\n"
        if len(text) >= _JSON_BYTES or end == len(events):
            yield Message(bytes(text), lane, events[start:end])
            start, text = end, bytearray()
