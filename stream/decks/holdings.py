"""Decks as numbers: how many copies of each card each one holds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hearthcast.schemas.decks import CLASSES
from hearthcast.stream.decks.lists import Deck
from hearthcast.stream.features.cards import CardIndex

_PARTS = ("copies", "cards", "starts", "classes")


class Holdings(NamedTuple):
    copies: sparse.csr_array
    """A column for each row of the card table, and a last one for all cards that it lacks."""
    classes: NDArray[np.intp]

    @classmethod
    def of(cls, decks: Sequence[Deck], cards: CardIndex) -> "Holdings":
        rows = [row for row, deck in enumerate(decks) for _ in deck.cards]
        columns = [cards.row_of_card(card["name"], card["dbf_id"]) for deck in decks for card in deck.cards]
        copies = np.array([card["copies"] for deck in decks for card in deck.cards], np.float64)
        matrix = sparse.csr_array((copies, (rows, columns)), shape=(len(decks), cards.unknown + 1))
        return cls(matrix, np.array([CLASSES.index(deck.hero_class) for deck in decks], np.intp))

    @property
    def size(self) -> int:
        return len(self.classes)

    @property
    def held(self) -> NDArray[np.intp]:
        """The cards that any of the decks holds."""
        return np.unique(self.copies.indices).astype(np.intp)

    def take(self, rows: NDArray[np.intp] | slice) -> "Holdings":
        return Holdings(self.copies[rows], self.classes[rows])

    def in_parts(self, size: int) -> Iterator["Holdings"]:
        return (self.take(slice(start, start + size)) for start in range(0, self.size, size))

    def keys(self) -> NDArray[np.int64]:
        """A hash of each deck, which is the same for equal lists."""
        terms = _scrambled(self.copies.indices + len(CLASSES)) * self.copies.data.astype(np.uint64)
        return (np.add.reduceat(terms, self.copies.indptr[:-1]) + _scrambled(self.classes)).view(np.int64)

    def to_arrays(self, name: str) -> dict[str, NDArray[Any]]:
        parts = self.copies.data, self.copies.indices, self.copies.indptr, self.classes
        return {f"{name}.{part}": values.astype(np.int32) for part, values in zip(_PARTS, parts, strict=True)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], name: str, cards: CardIndex) -> "Holdings":
        copies, columns, starts, classes = (arrays[f"{name}.{part}"] for part in _PARTS)
        matrix = sparse.csr_array((copies.astype(np.float64), columns, starts), (len(classes), cards.unknown + 1))
        matrix.check_format()
        return cls(matrix, classes.astype(np.intp))


def _scrambled(numbers: NDArray[Any]) -> NDArray[np.uint64]:
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray((bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB))
