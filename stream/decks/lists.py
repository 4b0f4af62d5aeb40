"""What a deck is: its class and its canonical list, in which a reprint is its card's oldest print."""

import difflib
import hashlib
from collections import Counter, defaultdict
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from hearthstone import deckstrings, enums
from numpy.typing import NDArray

from hearthcast.schemas.decks import bare_code, class_named, parse_code
from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.features.cards import CardIndex, loosely


class Deck(NamedTuple):
    id: str
    hero_class: str
    code: str
    cards: list[dict[str, Any]]


_RENAMED = {
    592: ("Succubus", "Felstalker"),
    556: ("Illidan Stormrage", "Xavius"),
    2172: ("Mistress of Pain", "Queen of Pain"),
    42011: ("Hallucination", "Spore Hallucination"),
}
"""By dbfId. Either name is understood with a card file of any age, unless that gives it to another card."""


def _triples(name: str) -> set[str]:
    return {f" {name} "[at : at + 3] for at in range(len(name))}


class DeckLists:
    def __init__(self, cards: CardIndex) -> None:
        self._index = cards
        self._cards = cards.table.select(["dbf_id", "name", "cost", "rarity", "card_class", "type"]).to_pylist()
        self._by_name: dict[str, dict[str, Any]] = {}
        self._heroes: dict[str | None, int] = {}
        for card, collectible in zip(self._cards, cards.table["collectible"].to_pylist(), strict=True):
            if collectible:
                self._by_name.setdefault(loosely(card["name"]), card)
            if card["type"] == "HERO" and collectible:
                self._heroes.setdefault(class_named(card["card_class"] or ""), card["dbf_id"])
        for dbf_id, names in _RENAMED.items():
            if (row := cards.row_of(str(dbf_id))) != cards.unknown:
                for name in map(loosely, names):
                    if self._by_name.get(name, {"type": "HERO"})["type"] == "HERO":
                        self._by_name[name] = self._cards[row]
        self._class_of = dict(zip(*(cards.table[name].to_pylist() for name in ("dbf_id", "card_class")), strict=True))

    def from_code(self, code: str) -> Deck:
        """A card that is newer than the card table is kept by its id."""
        hero, listed = parse_code(code)
        classes = Counter(class_named(self._class_of.get(dbf_id) or "") for dbf_id, _ in listed)
        del classes[None]
        hero_class = class_named(self._class_of.get(hero) or "") or next(iter(dict(classes.most_common(1))), None)
        if hero_class is None:
            raise Fault(Reason.BAD_VALUE, f"has the hero {hero}, whose class is not in the card table", "code")
        return self._deck(hero_class, [(self._with_id(dbf_id), copies) for dbf_id, copies in listed], bare_code(code))

    def from_names(self, hero_class: str, listed: list[tuple[str, int]]) -> Deck:
        return self._deck(hero_class, [(self._named(name), copies) for name, copies in listed], None)

    def from_ids(self, hero_class: str, listed: list[tuple[int, int]]) -> Deck:
        return self._deck(hero_class, [(self._with_id(dbf_id), copies) for dbf_id, copies in listed], None)

    def _with_id(self, dbf_id: int) -> dict[str, Any]:
        row = self._index.row_of(str(dbf_id))
        return self._cards[row] if row != self._index.unknown else {"dbf_id": dbf_id, "name": f"Card {dbf_id}"}

    def _named(self, name: str) -> dict[str, Any]:
        if card := self._by_name.get(loosely(name)):
            return card
        near = [self._by_name[one]["name"] for one in self._nearest(loosely(name)[:60])]
        advice = f"did you mean {' or '.join(near)}?" if near else "--cards names another card file"
        raise Fault(Reason.BAD_VALUE, f"has {name[:60]!r}, which is no collectible card; {advice}", "cards")

    def _nearest(self, name: str) -> list[str]:
        """Comparing with every card would let a stream of bad decks hold the store up."""
        names, holders = self._by_triple
        if not (found := [holders[triple] for triple in _triples(name) if triple in holders]):
            return []
        places, shared = np.unique(np.concatenate(found), return_counts=True)
        return difflib.get_close_matches(
            name, [names[at] for at in places[np.argsort(-shared, kind="stable")[:8]]], 3, 0.75
        )

    @cached_property
    def _by_triple(self) -> tuple[list[str], dict[str, NDArray[np.intp]]]:
        """The names, shortest first, and which of them have each run of three letters."""
        names, holders = sorted(self._by_name, key=len), defaultdict(list)
        for at, name in enumerate(names):
            for triple in _triples(name):
                holders[triple].append(at)
        return names, {triple: np.array(places) for triple, places in holders.items()}

    def _deck(self, hero_class: str, listed: list[tuple[dict[str, Any], int]], code: str | None) -> Deck:
        cards: dict[int, dict[str, Any]] = {}
        for card, copies in listed:
            entry = {name: card.get(name) for name in ("dbf_id", "name", "cost", "rarity")}
            cards.setdefault(card["dbf_id"], {**entry, "copies": 0})["copies"] += copies
        counts = sorted((dbf_id, card["copies"]) for dbf_id, card in cards.items())
        if code is None and hero_class in self._heroes:
            code = deckstrings.write_deckstring(counts, [self._heroes[hero_class]], enums.FormatType.FT_WILD)
        identity = hero_class + "".join(f" {dbf_id}x{copies}" for dbf_id, copies in counts)
        by_cost = sorted(cards.values(), key=lambda card: (card["cost"] or 0, card["name"]))
        return Deck(hashlib.sha256(identity.encode()).hexdigest()[:16], hero_class, code or "", by_cost)
