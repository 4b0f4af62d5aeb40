"""Computes a list of named features for a table of states."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.features.catalogue import CARD_COUNTS
from hearthcast.stream.features.position import Position
from hearthcast.stream.features.priors import Scout
from hearthcast.stream.features.program import Program
from hearthcast.stream.features.reading import ZONES, Familiarity, Reader, Reading
from hearthcast.stream.features.tactics import FORMULAS, LEAD, OF_AN_ENTRANT
from hearthcast.stream.kernels.compiling import kernel
from hearthcast.stream.kernels.flat import Flat

_Array = NDArray[Any]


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
        self.names, self.cards, self.heroes, self.read = list(names), cards, list(heroes), Reader(cards, heroes, scout)
        if vectors is not None and len(vectors) != cards.unknown + 1:
            raise HearthcastError(f"it has {len(vectors):,} card vectors for {cards.unknown:,} cards")
        columns = (
            {name: vectors[name].to_numpy().astype(np.float32) for name in vectors.column_names} if vectors else {}
        )
        position, terms, leads = Position(), {}, []
        summed: dict[str, dict[int, NDArray[np.float32]]] = {}
        self._count_rows: dict[str, NDArray[np.intp]] = {}
        for row, name in enumerate(names):
            family, _, rest = name.partition(".")
            if name in FORMULAS and (scout or rest not in OF_AN_ENTRANT):
                terms[row] = FORMULAS[name](position)
            elif family in CARD_COUNTS and cards.row_of(rest) != cards.unknown:
                self._count_rows.setdefault(family, np.full(cards.unknown + 1, -1))[cards.row_of(rest)] = row
            elif family == LEAD and f"pl.{rest}" in names and f"op.{rest}" in names:
                leads.append((row, names.index(f"pl.{rest}"), names.index(f"op.{rest}")))
            elif (column := rest if family in ("pl", "op") else name) in columns and family in ZONES:
                summed.setdefault(family, {})[row] = columns[column]
            else:
                raise HearthcastError(f"the feature {name} is unknown; a newer Hearthcast may have it")
        self._program, self._lead_rows = Program(terms, len(names)), np.array(leads, np.uintp).reshape(-1, 3)
        self._sums = [
            (zone, np.array(list(rows), np.uintp), np.column_stack(list(rows.values())))
            for zone, rows in summed.items()
        ]

    def __call__(self, states: pa.Table | Flat) -> tuple[NDArray[np.float32], Familiarity]:
        """A matrix with a row for each feature and a column for each state."""
        reading = self.read(states)
        return self.of(reading), reading.met

    def of(self, reading: Reading) -> NDArray[np.float32]:
        matrix = self._program(reading)
        _subtract(matrix, self._lead_rows)
        for zone, rows, vectors in self._sums:
            _add_vectors(matrix, rows, reading.offsets(zone), reading.cards[zone], vectors)
        for family, rows_of in self._count_rows.items():
            zone, card_type = CARD_COUNTS[family]
            _count(matrix, rows_of, reading.offsets(zone), reading.cards[zone], reading.of_type(zone, card_type))
        return matrix


@kernel
def _subtract(matrix: _Array, rows: _Array) -> None:
    for lead in range(len(rows)):
        row, ours, theirs = rows[lead, 0], rows[lead, 1], rows[lead, 2]
        for state in range(matrix.shape[1]):
            matrix[row, state] = matrix[ours, state] - matrix[theirs, state]


@kernel
def _add_vectors(matrix: _Array, rows: _Array, offsets: _Array, cards: _Array, vectors: _Array) -> None:
    for state in range(matrix.shape[1]):
        for card in range(offsets[state], offsets[state + 1]):
            for place in range(len(rows)):
                matrix[rows[place], state] += vectors[cards[card], place]


@kernel
def _count(matrix: _Array, rows_of: _Array, offsets: _Array, cards: _Array, among: _Array) -> None:
    for state in range(matrix.shape[1]):
        for card in range(offsets[state], offsets[state + 1]):
            if among[card] and rows_of[cards[card]] >= 0:
                matrix[rows_of[cards[card]], state] += 1
