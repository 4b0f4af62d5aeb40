"""The card table: what Hearthcast knows of each card, reduced from CardDefs.xml or HearthstoneJSON."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from hearthcast.schemas.errors import HearthcastError

CARDS = pa.schema(
    {
        "dbf_id": pa.int32(),
        "card_id": pa.string(),
        "name": pa.string(),
        "type": pa.string(),
        "card_class": pa.string(),
        "rarity": pa.string(),
        "collectible": pa.bool_(),
        "cost": pa.int32(),
        "attack": pa.int32(),
        "health": pa.int32(),
    }
)

_HELD_TYPES = {"MINION", "SPELL", "WEAPON", "HERO", "LOCATION"}


def load_cards(path: Path | None = None) -> pa.Table:
    """Read a card file, by default the one in `hearthstone-data` (which takes seconds).

    Of the cards that share a name, the first row is the one that the name means: a collectible
    card before a token, a hero skin last, and the oldest print before its reprints.
    """
    if path is None:
        import hearthstone_data

        path = Path(hearthstone_data.get_carddefs_path())
    read = _from_card_defs if path.suffix.lower() == ".xml" else _from_hearthstone_json
    try:
        cards = [card for card in read(path) if card["type"] in _HELD_TYPES and card["name"]]
        cards.sort(key=lambda card: (not card["collectible"], card["type"] == "HERO", card["dbf_id"]))
        table = pa.Table.from_pylist(cards, CARDS)
    except (SyntaxError, ValueError, TypeError, AttributeError, OverflowError) as error:
        raise HearthcastError(f"{path}: not a CardDefs.xml or a HearthstoneJSON list of cards: {error}") from None
    if not cards:
        raise HearthcastError(f"{path}: holds no card that has a name, a type and a dbfId")
    return table


def _from_card_defs(path: Path) -> Iterator[dict[str, Any]]:
    from hearthstone import cardxml

    for card in cardxml.load(str(path))[0].values():
        yield {
            "dbf_id": card.dbf_id,
            "card_id": card.id,
            "name": card.name,
            "type": getattr(card.type, "name", None),
            "card_class": getattr(card.card_class, "name", None),
            "rarity": getattr(card.rarity, "name", None),
            "collectible": bool(card.collectible),
            "cost": card.cost,
            "attack": card.atk,
            "health": card.health or card.durability,
        }


def _from_hearthstone_json(path: Path) -> Iterator[dict[str, Any]]:
    for card in json.loads(path.read_bytes()):
        if card.get("dbfId") is None:
            continue
        name = card.get("name")
        yield {
            "dbf_id": card["dbfId"],
            "card_id": card.get("id"),
            "name": name.get("enUS") if isinstance(name, dict) else name,
            "type": card.get("type", "").upper(),
            "card_class": (card.get("cardClass") or card.get("playerClass") or "NEUTRAL").upper(),
            "rarity": card.get("rarity"),
            "collectible": bool(card.get("collectible")),
            "cost": card.get("cost", 0),
            "attack": card.get("attack", 0),
            "health": card.get("health") or card.get("durability", 0),
        }
