"""Some states as a model reads them: their columns, and the numbers that it has for their cards and heroes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.schemas.events import STATE
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.features.lexicon import UNKNOWN, Lexicon
from hearthcast.stream.features.priors import Entrant, Scout
from hearthcast.stream.kernels.flat import Flat, Layout

SIDES = ("player", "opponent")
ZONES = {"pl": "player.played_cards", "op": "opponent.played_cards", "hand": "player.hand"}
CARD_TYPES = {"MINION": 0, "SPELL": 1, "WEAPON": 2}

LAYOUT = Layout(STATE.schema)


class Familiarity(NamedTuple):
    """How many cards and heroes some states held, and how many of those were unknown."""

    cards: int = 0
    unknown_cards: int = 0
    heroes: int = 0
    unknown_heroes: int = 0

    def plus(self, other: "Familiarity") -> "Familiarity":
        return Familiarity(*map(sum, zip(self, other, strict=True)))


class Reader:
    def __init__(self, cards: CardIndex, heroes: Sequence[str] = (), scout: Scout | None = None) -> None:
        self.index, self.scout, self._names = cards, scout, Lexicon(cards.by_name)
        self._heroes = Lexicon({hero: code for code, hero in enumerate(heroes)})
        self._categories = np.append(np.arange(len(heroes)), np.nan)
        self._types, self._sides = Lexicon(CARD_TYPES), Lexicon({side: code for code, side in enumerate(SIDES)})

    def __call__(self, states: pa.Table | Flat) -> "Reading":
        flat = states if isinstance(states, Flat) else LAYOUT.flatten(states)
        cards, heroes, held, unknown_cards, unknown_heroes = {}, {}, 0, 0, 0
        for zone, path in ZONES.items():
            cards[zone], unknown = self._cards(flat, f"{path}.item.")
            held, unknown_cards = held + len(cards[zone]), unknown_cards + unknown
        for side in SIDES:
            codes, unknown = self._heroes.numbers(flat, f"{side}.hero.hero_card_id")
            heroes[side], unknown_heroes = self._categories.take(codes), unknown_heroes + unknown
        types, active = self._types.numbers(flat, "player.hand.item.type")[0], self._sides.numbers(flat, "active")[0]
        entrants = {side: self.scout.entrants(flat, side) for side in SIDES} if self.scout else {}
        met = Familiarity(held, unknown_cards, 2 * len(active), unknown_heroes)
        return Reading(flat, self.index, cards, types, heroes, active, entrants, met)

    def _cards(self, flat: Flat, prefix: str) -> tuple[NDArray[np.int32], int]:
        rows, unknown = self._names.numbers(flat, prefix + "name")
        if not unknown:
            return rows, 0
        places = np.flatnonzero(rows == UNKNOWN)
        found = self.index.rows(*(flat.strings(prefix + name).take(places) for name in ("name", "id")))
        rows[places] = np.where(found == self.index.unknown, UNKNOWN, found)
        return rows, int(np.count_nonzero(found == self.index.unknown))


class Reading(NamedTuple):
    flat: Flat
    table: CardIndex
    cards: dict[str, NDArray[np.int32]]
    """For each zone, the cards of all states, end to end: their rows in the table, where -1 is the unknown card's."""
    types: NDArray[np.int32]
    """Of the cards in hand."""
    heroes: dict[str, NDArray[np.float64]]
    active: NDArray[np.int32]
    """Which of `SIDES`."""
    entrants: dict[str, Entrant]
    met: Familiarity

    def offsets(self, zone: str) -> NDArray[np.int32]:
        """Where each state's cards start, and where the last one's end."""
        return self.flat.offsets(ZONES[zone])

    def owners(self, zone: str) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.active)), np.diff(self.offsets(zone)))

    def of_type(self, zone: str, card_type: str | None) -> NDArray[np.bool_]:
        return self.types == CARD_TYPES[card_type] if card_type else self.cards[zone] >= UNKNOWN
