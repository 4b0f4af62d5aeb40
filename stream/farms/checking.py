"""Checks and copies one event as a farm hands it over, so that a fault is raised at the line that made it.

The decoder judges whole columns, and needs numba. These checks come from the same definitions, through msgspec.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from functools import cache
from typing import Annotated, Any, NotRequired, TypedDict
from uuid import UUID

import msgspec
import numpy as np

from hearthcast.schemas.decks import CLASSES, class_named, parse_code
from hearthcast.schemas.events import DECK, EVENTS, HAND_CARD, STATE
from hearthcast.schemas.fields import Choice, Counts, Field, Flag, Id, Integer, Kind, ListOf, Record, Time
from hearthcast.schemas.limits import MAX_LIST_ITEMS, MAX_TEXT_BYTES, YEARS
from hearthcast.schemas.topics import MAX_MESSAGE_BYTES
from hearthcast.stream.farms.errors import BadEventError, Event
from hearthcast.stream.farms.text import as_json, ids_of

_MAX_EVENT_BYTES = MAX_MESSAGE_BYTES // 2
"""As JSON. In any encoding, it then fits in a message."""
_IDS = {record: [one.name for one in record.fields if one.kind == Id()] for record in EVENTS.values()}
_CHOICES = {
    record: [(one.name, one.kind.words) for one in record.fields if isinstance(one.kind, Choice)]
    for record in EVENTS.values()
}
_NEEDED_IN_HAND = {
    word: [one.name for one in HAND_CARD.fields if word in one.required_for]
    for field in HAND_CARD.fields
    for word in field.required_for
}


def checked(event: Mapping[str, Any]) -> tuple[Event, int]:
    """A deep copy, of the known fields, plainly spelt, with ids as strings; and its size as JSON.

    A result or a deck has its `type`, and a state has none.
    """
    if not isinstance(event, Mapping):
        raise BadEventError(f"an event must be a dict, not {type(event).__name__}")
    title = "event"
    try:
        title = STATE.title if event.get("type") in (None, "") else _word("type", EVENTS, event["type"])
        copy = _copy(EVENTS[title], event)
        if (size := len(text := as_json(copy))) > _MAX_EVENT_BYTES:
            raise ValueError(f"it is over {_MAX_EVENT_BYTES:,} bytes")
        if size > MAX_TEXT_BYTES and not text.isascii():
            _check_text_bytes(copy, title)
    except (ValueError, TypeError) as error:
        raise BadEventError(f"bad {title}{ids_of(event)}: {str(error).replace('`$.', '`')}") from None
    return copy, size


def _copy(record: Record, event: Mapping[str, Any]) -> Event:
    try:
        copy: Event = msgspec.convert(event, _python_type(record))
    # msgspec takes numpy's values for mappings, and looks names up in them.
    except (msgspec.ValidationError, IndexError):
        copy = msgspec.convert(respelt(record, event), _python_type(record))
    for name in _IDS[record]:
        if type(copy.get(name)) is int:
            copy[name] = str(copy[name])
    for name, words in _CHOICES[record]:
        if copy.get(name):
            copy[name] = _word(name, words, copy[name])
    if record is STATE:
        _finish_state(copy)
        return copy
    if record is DECK:
        _check_deck(copy)
    elif copy.get("played_at"):
        _check_time(copy["played_at"])
    return {"type": record.title, **copy}


def respelt(kind: Kind, value: Any) -> Any:
    """The slow way, for the other spellings that a worker takes and for numpy's values. What is wrong stays so."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(kind, Record) and isinstance(value, Mapping):
        return {one.name: respelt(one.kind, value[one.name]) for one in kind.fields if one.name in value}
    if isinstance(kind, ListOf) and isinstance(value, list | tuple):
        return [respelt(kind.item, item) for item in value]
    if isinstance(kind, Counts) and isinstance(value, Mapping):
        return {name: respelt(Integer(), copies) for name, copies in value.items() if copies is not None}
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(kind, Flag) and type(value) is int and value in (0, 1):
        return bool(value)
    if type(value) is bool and kind == Integer(0, 1):
        return int(value)
    return str(value) if isinstance(value, datetime | UUID) else value


def _finish_state(state: Event) -> None:
    for side in (state["player"], state["opponent"]):
        side["hero"]["hero_card_id"] = str(side["hero"]["hero_card_id"])
        for minion in side["played_cards"]:
            if minion.get("id") is not None:
                minion["id"] = str(minion["id"])
    for place, card in enumerate(state["player"]["hand"]):
        card["id"] = str(card["id"])
        for name in _NEEDED_IN_HAND.get(card["type"].strip().upper(), ()):
            if card.get(name) is None:
                raise ValueError(f"player.hand[{place}].{name} is missing")


def _check_deck(deck: Event) -> None:
    if deck.get("code"):
        parse_code(deck["code"])
    elif not (deck.get("cards") and deck.get("hero")):
        raise ValueError("give `code`, or `hero` and `cards`")
    elif not class_named(deck["hero"]):
        raise ValueError(f"hero must be one of {', '.join(CLASSES)}")


def _check_time(text: str) -> None:
    try:
        year = Time.parse(text).year
    except (ValueError, OverflowError):
        raise ValueError("played_at must be an ISO 8601 time, such as 2027-01-02T07:00:00Z") from None
    if year not in YEARS:
        raise ValueError(f"played_at must be from {YEARS[0]} to {YEARS[-1]}")


def _check_text_bytes(value: Any, name: str) -> None:
    """msgspec counts characters, and a worker counts bytes."""
    if isinstance(value, str) and len(value.encode()) > MAX_TEXT_BYTES:
        raise ValueError(f"{name} is over {MAX_TEXT_BYTES} bytes")
    if isinstance(value, list):
        for item in value:
            _check_text_bytes(item, name)
    elif isinstance(value, dict):
        for key, member in value.items():
            _check_text_bytes(key, name)
            _check_text_bytes(member, key)


def _word(name: str, words: Collection[str], given: object) -> str:
    if (word := str(given).strip().lower()) not in words:
        raise ValueError(f"{name} must be one of {', '.join(words)}")
    return word


@cache
def _python_type(kind: Kind, required: bool = True) -> Any:
    match kind:
        case Record():
            return TypedDict("Checked", {one.name: _member(one) for one in kind.fields})  # type: ignore[operator]
        case ListOf():
            return _limited(list[_python_type(kind.item)], max_length=MAX_LIST_ITEMS)  # type: ignore[misc]
        case Counts():
            name, copies = _limited(str, max_length=MAX_TEXT_BYTES), _python_type(Integer(1, MAX_LIST_ITEMS))
            return _limited(dict[name, copies], max_length=MAX_LIST_ITEMS)  # type: ignore[valid-type]
        case Flag():
            return bool
        case Integer():
            return _limited(int, ge=kind.low, le=kind.high)
    text = _limited(str, min_length=int(required), max_length=MAX_TEXT_BYTES)
    return text | int if isinstance(kind, Id) else text


def _member(field: Field) -> Any:
    member = _python_type(field.kind, field.required)
    return member if field.required else NotRequired[member | None]


def _limited(base: Any, **limits: Any) -> Any:
    return Annotated[base, msgspec.Meta(**limits)]
