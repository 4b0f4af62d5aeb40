"""Calibrates and blends the members' raw scores, in numpy on the host or in torch on a device."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.manifest import Member


class Mixer:
    def __init__(
        self, members: Sequence[Member], library: ModuleType = np, place: Callable[[NDArray[Any]], Any] = np.asarray
    ) -> None:
        """`place` makes one of the library's arrays."""

        def column(values: list[float]) -> Any:
            return place(np.array(values, np.float64)[:, None])

        self._exp, self._least, self._one, self._most = library.exp, library.minimum, column([1]), column([700])
        self._by_turn = any(member.min_turn is not None or member.max_turn is not None for member in members)
        self._weights = column([member.weight for member in members])
        self._slopes = column([-member.scale for member in members])
        self._shifts = column([member.shift for member in members])
        self._first = column([-np.inf if member.min_turn is None else member.min_turn for member in members])
        self._last = column([np.inf if member.max_turn is None else member.max_turn for member in members])

    def __call__(self, raw: Any, turns: Any) -> Any:
        """The weighted sum of the members' probabilities, from float64 log-odds with a row for each member."""
        shares = self._weights / (self._one + self._exp(self._least(self._slopes * raw - self._shifts, self._most)))
        if self._by_turn:
            shares *= (turns >= self._first) & (turns <= self._last)
        return self._least(shares.sum(0), self._one[0])
