"""Reads decks as users have them: deck codes in any text, the AAIA'18 files, or deck events."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from hearthcast.schemas.decks import CLASSES, class_named
from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.limits import MAX_LIST_ITEMS
from hearthcast.stream.decks.lists import Deck, DeckLists
from hearthcast.stream.decoding.loose import DECODER, REPEATED, members_of
from hearthcast.stream.decoding.opening import open_stream, reading
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.decoding.sheets import as_id, as_names
from hearthcast.stream.features.cards import loosely

CODE = re.compile(r"AA[A-Za-z0-9+/=]{12,}")
"""What is taken for a deck code, whole or not."""

_TWO_CODES = re.compile(r"(....){5,}AAE[BCD]A[A-Za-z].{14}")
_NAMES = ("name", "deck_name", "deckname", "deck", "id")
_FIELDS = {"deckname", "name", "deck", "code", "hero", "cards", "run"}
_OPTIONS = {"against", "against_bot", "swaps"}
_GAP = re.compile(r"[\s,\[\]\ufeff]*")


class NamedDeck(NamedTuple):
    name: str
    deck: Deck
    run: str | None = None


def loose_id(name: str) -> str:
    """The same for all the ways in which a name may be typed, or saved by a spreadsheet."""
    return loosely(as_id(name))


def read_decks(sources: Sequence[str], lists: DeckLists) -> list[NamedDeck]:
    """Each source is a file, `-`, or itself a deck code. A deck with no name goes by its code."""
    found = []
    for source in sources:
        if "\n" in source or CODE.fullmatch(source):
            text, source = source, "the deck given"
        else:
            with reading(Path(source)), open_stream(Path(source)) as stream:
                text = stream.read().decode("utf-8-sig")
        found += decks_in(text, lists, source)
    return found


def decks_in(text: str, lists: DeckLists, source: str, most: int | None = None) -> list[NamedDeck]:
    """Reading stops after `most`."""
    decks, records = [], _json_records if re.match(r'\s*(\{|\[\s*["{])', text) else _coded_records
    for line, record in islice(records(text, source), most):
        try:
            decks.append(deck_of(record, lists))
        except (ValueError, Fault) as error:
            raise HearthcastError(f"{source}:{line}: {error}") from None
    if not decks:
        raise HearthcastError(f"{source}: holds no deck; give deck codes, or JSON with `hero` and `cards`")
    return decks


def deck_of(record: dict[str, Any], lists: DeckLists) -> NamedDeck:
    """From a deck event, or the same as the AAIA'18 files have it, with every value in a list."""
    fields = members_of([(key.lower(), _unwrapped(value)) for key, value in record.items()])
    if twice := [key for key, value in fields.items() if value is REPEATED and key in _FIELDS]:
        raise ValueError(f"{twice[0]} is given twice")
    if nested := [key for key, value in fields.items() if key in _FIELDS - {"cards"} and type(value) in (dict, list)]:
        raise ValueError(f"{nested[0]} must be one value, not a list or an object")
    name, code, cards = fields.get("deckname", fields.get("name")), fields.get("code"), fields.get("cards")
    if "deck" in fields:
        name, code = (name or fields["deck"], code) if code or cards else (name, fields["deck"])
    if code:
        deck = lists.from_code(str(code))
    elif not isinstance(cards, dict) or not cards:
        raise ValueError('a deck needs `code`, or `hero` and `cards` such as {"Fireball": 2}')
    elif len(cards) > MAX_LIST_ITEMS:
        raise ValueError(f"cards has over {MAX_LIST_ITEMS} items")
    elif hero_class := class_named(str(fields.get("hero"))):
        deck = lists.from_names(hero_class, [(card, _copies(card, copies)) for card, copies in cards.items()])
    else:
        raise ValueError(f"hero must be one of {', '.join(CLASSES)}")
    run = fields.get("run", "default" if "type" in fields else None)
    name = deck.code or deck.id if name is None else _text(name)
    return NamedDeck(name, deck, None if run is None else _text(run))


def _text(value: Any) -> str:
    return (
        str(int(value) if isinstance(value, float) and value.is_integer() else value).encode(errors="replace").decode()
    )


def _unwrapped(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _copies(card: str, given: Any) -> int:
    if given is REPEATED:
        raise ValueError(f"{card[:60]!r} is given twice; give it once, with all its copies")
    if isinstance(copies := _unwrapped(given), bool) or copies not in range(1, MAX_LIST_ITEMS + 1):
        raise ValueError(f"the copies of {card[:60]!r} must be a whole number from 1 to {MAX_LIST_ITEMS}")
    return int(copies)


def _json_records(text: str, source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Events of other types are passed over."""
    end, line, depth = 0, 1, 0
    while (start := _GAP.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", end, start)
        depth += text.count("[", end, start) - text.count("]", end, start)
        try:
            record, end = DECODER.raw_decode(text, start)
        except RecursionError:
            raise HearthcastError(f"{source}:{line}: is nested too deeply") from None
        except ValueError as error:
            raise HearthcastError(f"{source}:{line}: not JSON: {error}") from None
        if isinstance(record, dict) and (options := _OPTIONS.intersection(record)):
            raise HearthcastError(f"{source}:{line}: `{min(options)}` goes in the query or on the command line")
        listed = record.get("decks") if isinstance(record, dict) else None
        for one in listed if isinstance(listed, list) else [record]:
            if isinstance(one, str):
                yield from ((line, coded) for _, coded in _coded_records(one, source, started=True))
            elif not isinstance(one, dict):
                raise HearthcastError(f"{source}:{line}: a deck must be a JSON object, or a deck code")
            elif not _is_another_event({key.lower(): value for key, value in one.items()}):
                yield line, one
        line += text.count("\n", start, end)
    if depth > text.count("]", end):
        raise HearthcastError(f"{source}: the JSON array is never closed, so it may be cut short")


def _is_another_event(fields: dict[str, Any]) -> bool:
    kind = fields.get("type", "state" if "gamestate_id" in fields else "deck")
    return isinstance(kind, str) and kind.lower() in ("state", "result")


def _coded_records(text: str, source: str, started: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """Lines before the first code may be a title or a header."""
    title, headings = None, list[str]()
    for number, line in enumerate(map(str.strip, text.replace("\ufeff", "").splitlines()), 1):
        separator = next((one for one in "\t;" if one in re.sub(r'"[^"]*"', "", line)), ",")
        cells = [cell.strip() for cell in next(csv.reader([line[: 2**16]], delimiter=separator))]
        codes = [cell for cell in cells if CODE.fullmatch(cell)]
        if re.match(r'\[?\s*\{\s*("|$)', line):
            raise HearthcastError(f"{source}:{number}: JSON must start its file; remove what stands above it")
        if len(codes) == 1 and not _TWO_CODES.match(codes[0]):
            yield number, {"code": codes[0], "name": _name_among(list(map(as_id, cells)), codes[0], headings) or title}
            title, started = None, True
        elif "###" in line and line.startswith("#"):
            title = line.rpartition("###")[2].strip() or None
        elif any(cells) and not line.startswith("#"):
            if codes or started or re.search(r"AAE|[A-Za-z0-9+/]{32}", line):
                raise HearthcastError(f"{source}:{number}: {line[:60]!r} is not one deck code, with or without a name")
            headings = as_names(cells)


def _name_among(cells: list[str], code: str, headings: list[str]) -> str | None:
    """The one in the column of names; with no such header, the first words, or a number that stands alone."""
    if len(headings) == len(cells) and (named := [headings.index(one) for one in _NAMES if one in headings]):
        return next((cells[at] for at in named if cells[at] != code), None)
    others = [cell for cell in cells if cell and cell != code]
    words = [cell for cell in others if not re.fullmatch(r"[\d.,% ]*", cell) or (others == [cell] and cell.isdigit())]
    return next(iter(words), None)
