"""Knows a card by its name where the card table has that name, else by its id, else as unknown."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_STRAIGHT = str.maketrans("\u2018\u2019\u02bc\u201c\u201d", "'''\"\"")


def loosely(name: str) -> str:
    """A name, whatever its letter case, spacing and curly quotes."""
    return " ".join(name.translate(_STRAIGHT).casefold().split())


class CardIndex:
    """Finds cards' rows in a card table. The row after the last stands for every unknown card."""

    def __init__(self, table: pa.Table) -> None:
        self.table, self.unknown = table, len(table)
        self.by_name: dict[str, int] = {}
        rows = [self.by_name.setdefault(name, row) for row, name in enumerate(table["name"].to_pylist())]
        self._by_loose_name = {loosely(name): row for name, row in reversed(self.by_name.items())}
        # A reprint's id leads to the row that its name does, so that both are one card.
        self._by_id = dict(zip(table["card_id"].to_pylist(), rows, strict=True))
        self._by_id.update(zip(table["dbf_id"].cast(pa.string()).to_pylist(), rows, strict=True))
        self._by_id.pop(None, None)
        self.attack = np.append(table["attack"].to_numpy(), np.nan)
        self.neutral = np.append(pc.equal(table["card_class"], "NEUTRAL").fill_null(False).to_numpy(), False)

    def row_of(self, card_id: str) -> int:
        return self._by_id.get(card_id, self.unknown)

    def row_of_card(self, name: str, dbf_id: int) -> int:
        return self.by_name[name] if name in self.by_name else self.row_of(str(dbf_id))

    def rows(self, names: pa.StringArray, ids: pa.StringArray) -> NDArray[np.intp]:
        rows = _each_once(names, self._row_of_name)
        if len(unnamed := np.flatnonzero(rows == self.unknown)):
            rows[unnamed] = look_up(ids.take(unnamed), self._by_id, self.unknown)
        return rows

    def _row_of_name(self, name: str) -> int:
        row = self.by_name.get(name)
        return self._by_loose_name.get(loosely(name), self.unknown) if row is None else row


def look_up(keys: pa.StringArray, known: dict[str, int], default: int) -> NDArray[np.intp]:
    """Each key's number."""
    return _each_once(keys, lambda key: known.get(key, default))


def _each_once(keys: pa.StringArray, number_of: Callable[[str], int]) -> NDArray[np.intp]:
    """Python sees each distinct key only once."""
    encoded = keys.dictionary_encode(null_encoding="encode")
    numbers = np.array([number_of(key) for key in encoded.dictionary.to_pylist()], np.intp)
    return numbers.take(np.asarray(encoded.indices.to_numpy()))
