"""What can be done to a feature matrix without changing who wins: hide what events may omit, or change sides."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hearthcast.stream.features.tactics import LEAD, OF_AN_ENTRANT

Matrix = NDArray[np.float32]

NEED_ACTIVE = ("active", "mana_to_use", "mana_wasted", "power_wasted")

_WITHOUT_ACTIVE, _WITHOUT_NAMES, _WITHOUT_ONE_NAME = 0.25, 0.5, 0.15


def mirrored(name: str) -> str:
    side, dot, rest = name.partition(".")
    return {"pl": "op", "op": "pl"}.get(side, side) + dot + rest


def of_the_hand(name: str) -> bool:
    return name != "turn" and name.partition(".")[0] not in ("pl", "op", LEAD)


class Sides:
    """Every feature is zero when the field that it needs is absent, so to hide a field is to zero some rows."""

    def __init__(self, names: Sequence[str]) -> None:
        def rows(features: Sequence[str], sides: Sequence[str] = ("pl", "op")) -> list[int]:
            return [names.index(name) for side in sides for one in features if (name := f"{side}.{one}") in names]

        self._active, self.named = rows(NEED_ACTIVE), rows(list(OF_AN_ENTRANT))
        self._each_name = [
            rows([name for name in OF_AN_ENTRANT if name.startswith(field) or name == "deck_fit"], [side])
            for side in ("pl", "op")
            for field in ("bot", "deck")
        ]
        self._mirror = [names.index(mirrored(name)) for name in names]
        signs = [np.nan if of_the_hand(name) else -1 if name.startswith(f"{LEAD}.") else 1 for name in names]
        self._signs = np.array(signs, np.float32)[:, None]

    def hide_at_random(self, matrix: Matrix, rng: np.random.Generator) -> Matrix:
        """In place. A model that learns from this scores well with or without each optional field."""
        groups = [(self._active, _WITHOUT_ACTIVE), (self.named, _WITHOUT_NAMES)]
        for rows, share in groups + [(rows, _WITHOUT_ONE_NAME) for rows in self._each_name]:
            matrix[rows] *= rng.random(matrix.shape[1], np.float32) >= share
        return matrix

    def without_names(self, matrix: Matrix) -> Matrix:
        matrix = matrix.copy()
        matrix[self.named] = 0
        return matrix

    def from_the_other_side(self, matrix: Matrix) -> Matrix:
        """That side's hand is not known."""
        return matrix[self._mirror] * self._signs
