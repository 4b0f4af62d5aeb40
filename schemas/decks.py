"""Deck codes and class names, as deck events give them."""

import binascii

from hearthstone import deckstrings

from hearthcast.schemas.limits import MAX_LIST_ITEMS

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
    try:
        cards, heroes, _, _ = deckstrings.parse_deckstring(bare_code(code))
    except (TypeError, EOFError):
        raise ValueError("the deck code is cut short") from None
    except binascii.Error:
        raise ValueError("not a deck code, or one that is cut short") from None
    except ValueError as error:
        raise ValueError(f"not a deck code ({error})") from None
    if len(heroes) != 1 or not cards:
        raise ValueError("a deck code must hold one hero and at least one card")
    if not all(dbf_id < 2**31 and 0 < copies <= MAX_LIST_ITEMS for dbf_id, copies in cards):
        raise ValueError("a card's id or number of copies is out of range")
    return heroes[0], cards
