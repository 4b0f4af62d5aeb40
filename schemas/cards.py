"""The card table: what Hearthcast knows of each card, reduced from CardDefs.xml or HearthstoneJSON."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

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
        "armor": pa.int32(),
        "overload": pa.int32(),
        "spell_damage": pa.int32(),
        "classes": pa.list_(pa.string()),
        "race": pa.string(),
        "keywords": pa.list_(pa.string()),
        "requirements": pa.list_(pa.string()),
        "text": pa.string(),
    }
)

_HELD_TYPES = {"MINION", "SPELL", "WEAPON", "HERO", "LOCATION"}
_KEYWORDS = frozenset(
    """ADJACENT_BUFF AURA BATTLECRY CANT_ATTACK CANT_BE_TARGETED_BY_SPELLS CHARGE CHOOSE_ONE COLOSSAL COMBO CORRUPT
    DEATHRATTLE DISCOVER DIVINE_SHIELD DREDGE ECHO ELUSIVE ENRAGED FORGE FORGETFUL FREEZE HONORABLE_KILL INFUSE INSPIRE
    LIFESTEAL MAGNETIC MINIATURIZE OUTCAST OVERHEAL OVERKILL OVERLOAD POISONOUS QUEST REBORN RUSH SECRET SILENCE
    SPELLBURST SPELLPOWER START_OF_GAME STEALTH TAUNT TITAN TRADEABLE TRIGGER_VISUAL TWINSPELL WINDFURY""".split()  # noqa: SIM905
)
"""The tags of CardDefs.xml that HearthstoneJSON calls mechanics."""


def load_cards(path: Path | None = None) -> pa.Table:
    """Read a card file, by default the one in `hearthstone-data`.

    Of the cards that share a name, the first row is the one that the name means: a collectible
    card before a token, a hero skin last, and the oldest print before its reprints.
    """
    if path is None:
        return _newest_cards()
    read = _from_card_defs if re.search(r"\.xml(\.gz|\.zst)?$", path.name.lower()) else _from_hearthstone_json
    try:
        cards = [card for card in read(path) if card["type"] in _HELD_TYPES and card["name"]]
        cards.sort(key=lambda card: (not card["collectible"], card["type"] == "HERO", card["dbf_id"]))
        table = pa.Table.from_pylist(cards, CARDS)
    except (SyntaxError, ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        raise HearthcastError(f"{path}: not a CardDefs.xml or a HearthstoneJSON list of cards: {error}") from None
    except OSError as error:
        raise HearthcastError(f"{path}: cannot be read: {error}") from None
    if not cards:
        raise HearthcastError(f"{path}: holds no card that has a name, a type and a dbfId")
    return table


def _newest_cards() -> pa.Table:
    """Reducing that file takes seconds, so the table is kept, under a hash of all that made it."""
    import hearthstone_data

    makers = f"{version('hearthstone-data')} {version('hearthstone')}".encode() + Path(__file__).read_bytes()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    kept = cache / f"hearthcast/cards-{hashlib.sha256(makers).hexdigest()[:16]}.parquet"
    with suppress(OSError, pa.ArrowException):
        return pq.ParquetFile(kept, page_checksum_verification=True).read(use_threads=False).cast(CARDS)
    table = load_cards(Path(hearthstone_data.get_carddefs_path()))
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, draft := kept.with_suffix(f".{os.getpid()}"), write_page_checksum=True)
        draft.replace(kept)
    return table


def with_newer(cards: pa.Table, newer: pa.Table) -> pa.Table:
    """The cards as they are, followed by those that only the newer table has."""
    lacking = pc.invert(pc.is_in(newer["dbf_id"], cards["dbf_id"].combine_chunks()))
    return pa.concat_tables([cards, newer.filter(lacking).cast(cards.schema)])


def _from_card_defs(path: Path) -> Iterator[dict[str, Any]]:
    """The library's own loader keeps every card in every language, and drops play requirements."""
    from hearthstone import cardxml, enums

    keywords = {name: enums.GameTag[name] for name in sorted(_KEYWORDS)}
    for _, entity in ElementTree.iterparse(pa.input_stream(path)):
        if entity.tag != "Entity":
            continue
        card = cardxml.CardXML.from_xml(entity)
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
            "armor": card.armor,
            "overload": card.overload,
            "spell_damage": card.spell_damage,
            "classes": sorted(one.name for one in card.classes) if card.multiple_classes else [],
            "race": getattr(card.race, "name", None) if card.race else None,
            "keywords": [name for name, tag in keywords.items() if card.tags.get(tag)],
            "requirements": sorted({f"REQ_{one.attrib['reqID']}" for one in entity.iter("PlayRequirement")}),
            "text": _plain(card.description),
        }
        entity.clear()


class _JsonCard(msgspec.Struct, rename=lambda name: name.replace("_", "")):
    """What we read of a card in HearthstoneJSON, with its keys in lower case."""

    dbf_id: int | None = None
    id: str | None = None
    name: str | dict[str, str] = ""
    text: str | dict[str, str] = ""
    type: str = ""
    card_class: str = ""
    player_class: str = ""
    rarity: str = ""
    race: str = ""
    collectible: bool = False
    cost: int = 0
    attack: int = 0
    health: int = 0
    durability: int = 0
    armor: int = 0
    overload: int = 0
    spell_damage: int = 0
    classes: list[str] = []
    mechanics: list[str] = []
    play_requirements: dict[str, Any] | list[str] = []


def _from_hearthstone_json(path: Path) -> Iterator[dict[str, Any]]:
    with pa.input_stream(path) as file:
        listed = msgspec.convert(json.loads(file.read()), list[dict[str, Any]])
    given = [{key.lower(): value for key, value in card.items() if value is not None} for card in listed]
    for card in msgspec.convert(given, list[_JsonCard], strict=False):
        if card.dbf_id is None:
            continue
        yield {
            "dbf_id": card.dbf_id,
            "card_id": card.id,
            "name": _english(card.name),
            "type": card.type.upper(),
            "card_class": (card.card_class or card.player_class or "NEUTRAL").upper(),
            "rarity": card.rarity.upper() or None,
            "collectible": card.collectible,
            "cost": card.cost,
            "attack": card.attack,
            "health": card.health or card.durability,
            "armor": card.armor,
            "overload": card.overload,
            "spell_damage": card.spell_damage,
            "classes": sorted(map(str.upper, card.classes)),
            "race": card.race.upper() or None,
            "keywords": sorted(map(str.upper, card.mechanics)),
            "requirements": sorted(map(str.upper, card.play_requirements)),
            "text": _plain(_english(card.text)),
        }


def _english(text: str | dict[str, str]) -> str | None:
    return text.get("enUS") if isinstance(text, dict) else text


def _plain(text: str | None) -> str:
    """Without the markup of bold type, line breaks and numbers that Spell Damage changes."""
    return " ".join(re.sub(r"</?\w>|\[x\]|[$#]", "", text or "").replace("_", " ").replace("\\n", " ").split())
