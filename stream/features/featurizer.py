"""Computes a list of named features for a table of states."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.features.catalogue import CARD_COUNTS
from hearthcast.stream.features.position import Position
from hearthcast.stream.features.priors import Scout
from hearthcast.stream.features.tactics import FORMULAS, LEAD, OF_AN_ENTRANT


class Familiarity(NamedTuple):
    """How many cards and heroes some states held, and how many of those were unknown."""

    cards: int = 0
    unknown_cards: int = 0
    heroes: int = 0
    unknown_heroes: int = 0

    def plus(self, other: "Familiarity") -> "Familiarity":
        return Familiarity(*map(sum, zip(self, other, strict=True)))


class Featurizer:
    def __init__(
        self,
        names: Sequence[str],
        cards: CardIndex,
        heroes: Sequence[str],
        scout: Scout | None = None,
        vectors: pa.Table | None = None,
    ) -> None:
        """`vectors` has a row for each card and one for the unknown. Its column `board.0` gives `pl.board.0`."""
        self.names, self.cards, self.heroes, self._scout = list(names), cards, list(heroes), scout
        self._hero_codes = {hero: code for code, hero in enumerate(heroes)}
        self._formulas, self._leads, self._sums = [], [], []
        self._count_rows: dict[str, NDArray[np.intp]] = {}
        for row, name in enumerate(names):
            family, _, rest = name.partition(".")
            if name in FORMULAS and (scout or rest not in OF_AN_ENTRANT):
                self._formulas.append((row, FORMULAS[name]))
            elif family in CARD_COUNTS and cards.row_of(rest) != cards.unknown:
                self._count_rows.setdefault(family, np.full(cards.unknown + 1, -1))[cards.row_of(rest)] = row
            elif family == LEAD and f"pl.{rest}" in names and f"op.{rest}" in names:
                self._leads.append((row, names.index(f"pl.{rest}"), names.index(f"op.{rest}")))
            elif vectors is not None and (column := rest if family != "hand" else name) in vectors.column_names:
                self._sums.append((row, family, vectors[column].to_numpy().astype(np.float64)))
            else:
                raise HearthcastError(f"the feature {name} is unknown; a newer Hearthcast may have it")

    def __call__(self, states: pa.Table) -> tuple[NDArray[np.float32], Familiarity]:
        """A matrix with a row for each feature and a column for each state."""
        position = Position(states, self.cards, self._hero_codes, self._scout)
        matrix = np.zeros((len(self.names), len(states)), np.float32)
        for row, formula in self._formulas:
            matrix[row] = formula(position)
        for row, ours, theirs in self._leads:
            np.subtract(matrix[ours], matrix[theirs], out=matrix[row])
        for row, family, values in self._sums:
            zone = position.zones[family]
            matrix[row] = zone.total(values[zone.cards])
        for family, rows_of in self._count_rows.items():
            zone, among = CARD_COUNTS[family](position)
            rows = rows_of[zone.cards]
            counted = np.flatnonzero(rows >= 0 if among is None else (rows >= 0) & among)
            np.add.at(matrix.reshape(-1), rows[counted] * len(states) + zone.owners[counted], np.float32(1))

        zones = position.zones.values()
        return matrix, Familiarity(
            cards=sum(len(zone.cards) for zone in zones),
            unknown_cards=sum(int(np.count_nonzero(zone.cards == self.cards.unknown)) for zone in zones),
            heroes=2 * len(states),
            unknown_heroes=sum(int(np.isnan(side.hero).sum()) for side in (position.player, position.opponent)),
        )
