"""Deck codes and class names, as deck events give them."""

import binascii
import re
from base64 import b64decode, b64encode

from hearthstone import deckstrings

from hearthcast.schemas.limits import MAX_LIST_ITEMS, MAX_TEXT_BYTES

CLASSES = (
    "Death Knight",
    "Demon Hunter",
    "Druid",
    "Hunter",
    "Mage",
    "Paladin",
    "Priest",
    "Rogue",
    "Shaman",
    "Warlock",
    "Warrior",
)


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name)).upper()


_CLASS_BY_LETTERS = {_letters(name): name for name in CLASSES}


def class_named(name: str) -> str | None:
    """The class that a name such as `mage` or `DEMONHUNTER` stands for."""
    return _CLASS_BY_LETTERS.get(_letters(name))


def bare_code(text: str) -> str:
    """A deck code without the comment lines among which the game copies it, and with any = that its end has lost."""
    code = "".join(line.strip() for line in text.splitlines() if not line.lstrip().startswith("#"))
    return code + "=" * (-len(code) % 4)


def parse_code(code: str) -> tuple[int, list[tuple[int, int]]]:
    """The hero's dbfId, and each card's dbfId and copies. Sideboards are left out."""
    if len(code := bare_code(code)) > MAX_TEXT_BYTES:
        raise ValueError(f"the deck code is over {MAX_TEXT_BYTES} characters")
    # The library skips such a character, and would read the rest as other cards.
    if stray := re.search("[^A-Za-z0-9+/]", code.rstrip("=")):
        raise ValueError(f"not a deck code: character {stray.start() + 1} is {stray[0]!a}")
    try:
        cards, heroes, _, _ = deckstrings.parse_deckstring(code)
    except (TypeError, EOFError):
        raise ValueError("the deck code is cut short") from None
    except binascii.Error:
        raise ValueError("not a deck code, or one that is cut short") from None
    except ValueError as error:
        raise ValueError(f"not a deck code ({str(error)[:60]})") from None
    if len(heroes) != 1 or not cards:
        raise ValueError("a deck code must hold one hero and at least one card")
    if len(cards) > MAX_LIST_ITEMS:
        raise ValueError(f"the deck code has over {MAX_LIST_ITEMS} cards")
    if not all(0 < dbf_id < 2**31 and 0 < copies <= MAX_LIST_ITEMS for dbf_id, copies in [*cards, (heroes[0], 1)]):
        raise ValueError("a card's id or number of copies is out of range")
    if _has_a_tail(b64decode(code)):
        raise ValueError("the deck code is damaged: more follows its last card")
    return heroes[0], cards


def _has_a_tail(data: bytes) -> bool:
    """A damaged count gives part of a list, and the library stops there. A sound code needs its last bytes."""
    try:
        deckstrings.parse_deckstring(b64encode(data.rstrip(b"\0")[:-1]).decode())
    except (TypeError, EOFError):
        return False
    return True
