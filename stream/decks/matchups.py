"""From strengths to chances: one entrant against another, or against a field."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.decks import CLASSES
from hearthcast.stream.decks.strengths import OUTLINE, Belief, Floats

STYLED_BOTS = 8
"""Bots are numbered by their games, and only the first few have matchups of their own."""

_CHANCES_AT_ONCE = 2**18


class Entrants(NamedTuple):
    """Decks in the hands of bots."""

    strength: Floats
    variance: Floats
    style: Floats

    @classmethod
    def of(cls, belief: Belief, deck: NDArray[np.intp], bot: NDArray[np.intp]) -> "Entrants":
        strength = belief.mean[deck, bot]
        return cls(strength, belief.variance[deck, bot], entrant_style(belief.style[deck], bot, strength))

    @classmethod
    def of_all(cls, belief: Belief) -> "Entrants":
        """Each deck with each bot in turn."""
        return cls.of(belief, *np.indices(belief.mean.shape).reshape(2, -1))

    def take(self, rows: slice | NDArray[np.integer]) -> "Entrants":
        return Entrants(*(part[rows] for part in self))


STYLE_PARTS = np.repeat(np.arange(4), [len(CLASSES), STYLED_BOTS, len(OUTLINE), 1])
"""Which part of a style each of its columns is from: the class, the bot, the deck's outline, or the strength."""


def entrant_style(deck_style: Floats, bot: NDArray[np.intp], strength: Floats) -> Floats:
    classes, bots = deck_style[:, :1] == np.arange(len(CLASSES)), bot[:, None] == np.arange(STYLED_BOTS)
    return np.hstack([classes, bots, deck_style[:, 1:], strength[:, None]])


class Matchups(NamedTuple):
    """The first player's log-odds are its lead in strength, plus what the seat and the two styles add."""

    centre: Floats
    """The mean style."""
    seat: Floats
    """What the first seat is worth in each unit of either player's style, and last, to any two."""
    clash: Floats
    """What each of one player's traits of style gains against each of the other's. It is antisymmetric."""

    @classmethod
    def plain(cls) -> "Matchups":
        size = len(STYLE_PARTS)
        return cls(np.zeros(size), np.zeros(size + 1), np.zeros((size, size)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Matchups":
        return cls(*(arrays[f"matchups.{name}"] for name in cls._fields))

    def to_arrays(self) -> dict[str, Floats]:
        return {f"matchups.{name}": part for name, part in self._asdict().items()}

    def sides(self, style: Floats) -> tuple[Floats, Floats, Floats]:
        """Two entrants' styles add the product of one's first and the other's second, and both their thirds."""
        centred = style - self.centre
        return centred @ self.clash, centred, centred @ self.seat[:-1] + self.seat[-1] / 2

    def first_seat_chances(self, first: Entrants, second: Entrants) -> Floats:
        """Row by row."""
        (gains, _, seat), (_, centred, other_seat) = self.sides(first.style), self.sides(second.style)
        log_odds = first.strength - second.strength + (gains * centred).sum(1) + seat + other_seat
        return chance(log_odds, first.variance + second.variance)

    def chances(self, players: Entrants, opponents: Entrants) -> Floats:
        """Each player against each opponent, over both seats."""
        (gains, _, seat), (_, centred, other_seat) = self.sides(players.style), self.sides(opponents.style)
        # This is most of the time of rating many decks, and float32 takes a third of it.
        lead = (
            np.subtract.outer(_short(players.strength), _short(opponents.strength)) + _short(gains) @ _short(centred).T
        )
        seats = np.add.outer(_short(seat), _short(other_seat))
        variance = np.add.outer(_short(players.variance), _short(opponents.variance))
        return chance(np.stack([lead + seats, lead - seats]), variance).mean(0)


def _short(values: Floats) -> NDArray[Any]:
    return values.astype(np.float32)


def chance(log_odds: Floats, variance: Floats) -> Floats:
    """The mean of the sigmoid over a normal distribution, by the probit's approximation."""
    return 0.5 + 0.5 * np.tanh(log_odds / np.sqrt(4 + np.pi / 2 * variance))


def mean_chances(matchups: Matchups, players: Entrants, field: Entrants | None) -> Floats:
    """With no field, strengths are the log-odds of rates."""
    if field is None:
        return chance(players.strength, players.variance)
    at_once = max(_CHANCES_AT_ONCE // len(field.strength), 1)
    parts = (players.take(slice(start, start + at_once)) for start in range(0, len(players.strength), at_once))
    return np.concatenate([matchups.chances(some, field).mean(1, dtype=np.float64) for some in parts])
