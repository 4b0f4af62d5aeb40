"""Computes a list of named features for a table of states."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.features.catalogue import CARD_COUNTS, FORMULAS
from hearthcast.stream.features.position import Position


class Familiarity(NamedTuple):
    """How many cards and heroes some states held, and how many of those were unknown."""

    cards: int = 0
    unknown_cards: int = 0
    heroes: int = 0
    unknown_heroes: int = 0

    def plus(self, other: "Familiarity") -> "Familiarity":
        return Familiarity(*map(sum, zip(self, other, strict=True)))


class Featurizer:
    def __init__(self, names: Sequence[str], cards: CardIndex, heroes: Sequence[str]) -> None:
        self.names, self.cards, self.heroes = list(names), cards, list(heroes)
        self._hero_codes = {hero: code for code, hero in enumerate(heroes)}
        self._formulas = [(row, FORMULAS[name]) for row, name in enumerate(names) if name in FORMULAS]
        self._count_rows = {family: np.full(cards.unknown + 1, -1) for family in CARD_COUNTS}
        for row, name in enumerate(names):
            family, _, card_id = name.partition(".")
            if family in CARD_COUNTS and cards.row_of(card_id) != cards.unknown:
                self._count_rows[family][cards.row_of(card_id)] = row
            elif name not in FORMULAS:
                raise HearthcastError(f"the feature {name} is unknown; a newer Hearthcast may have it")

    def __call__(self, states: pa.Table) -> tuple[NDArray[np.float32], Familiarity]:
        """A matrix with a row for each feature and a column for each state."""
        position = Position(states, self.cards, self._hero_codes)
        matrix = np.zeros((len(self.names), len(states)), np.float32)
        for row, formula in self._formulas:
            matrix[row] = formula(position)
        for family, rows_of in self._count_rows.items():
            zone, among = CARD_COUNTS[family](position)
            rows = rows_of[zone.cards]
            counted = np.flatnonzero(rows >= 0 if among is None else (rows >= 0) & among)
            np.add.at(matrix.reshape(-1), rows[counted] * len(states) + zone.owners[counted], np.float32(1))

        zones = (position.hand, position.player.board, position.opponent.board)
        return matrix, Familiarity(
            cards=sum(len(zone.cards) for zone in zones),
            unknown_cards=sum(int(np.count_nonzero(zone.cards == self.cards.unknown)) for zone in zones),
            heroes=2 * len(states),
            unknown_heroes=sum(int(np.isnan(side.hero).sum()) for side in (position.player, position.opponent)),
        )
