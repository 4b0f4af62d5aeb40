"""A state as the game sees it: two sides, their boards and the hand. Formulas are written in these terms."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from hearthcast.stream.features.priors import Entrant
from hearthcast.stream.features.reading import CARD_TYPES, LAYOUT, SIDES, ZONES
from hearthcast.stream.features.terms import Op, Term, Values, constant, given


def _column(path: str, zone: str | None = None) -> Values:
    """An optional field that is absent reads as zero."""
    return Term(Op.FLAGS if pa.types.is_boolean(LAYOUT.types[path]) else Op.NUMBERS, zone, detail=path)


class Zone:
    """The cards of one board or hand."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.cards = given(lambda read: read.cards[name], name)
        self.printed_attack = given(lambda read: read.table.attack.take(read.cards[name]), name)
        """NaN for an unknown card."""
        self.neutral = given(lambda read: read.table.neutral.take(read.cards[name]), name)
        self.counts = self.total(constant(1, name))

    def __getitem__(self, field: str) -> Values:
        return _column(f"{ZONES[self._name]}.item.{field}", self._name)

    def total(self, values: Values) -> Values:
        """A value for each card, summed for each state."""
        return Term(Op.TOTAL, None, values)

    def highest(self, values: Values) -> Values:
        """At least zero."""
        return Term(Op.HIGHEST, None, values)

    def spread(self, values: Values) -> Values:
        """A value for each state, given to each of its cards."""
        return Term(Op.SPREAD, self._name, values)

    def distinct(self) -> Values:
        """How many different cards each state has. No two unknown cards count as the same."""
        return self.counts - self.total(Term(Op.REPEATED, self._name, self.cards) & (self.cards >= 0))


class Hand(Zone):
    def __init__(self) -> None:
        super().__init__("hand")
        types = given(lambda read: read.types, "hand")
        self.minions, self.spells, self.weapons = (types == code for code in CARD_TYPES.values())


_ACTIVE = given(lambda read: read.active)


class Side:
    def __init__(self, name: str, board: str) -> None:
        self._name, self.board = name, Zone(board)
        self.hero = given(lambda read: read.heroes[name])
        self.first = _column("first") == (name == "player")
        self.active = np.equal(_ACTIVE, SIDES.index(name))
        self.entrant = Entrant(*map(self._of_entrant, Entrant._fields))

    def __getitem__(self, field: str) -> Values:
        part = "hero" if f"{self._name}.hero.{field}" in LAYOUT.types else "stats"
        return _column(f"{self._name}.{part}.{field}")

    def _of_entrant(self, field: str) -> Values:
        return given(lambda read: getattr(read.entrants[self._name], field))

    @cached_property
    def board_attack(self) -> Values:
        return self.board.total(self.board["attack"])

    @cached_property
    def board_health(self) -> Values:
        return self.board.total(self.board["hp_current"])

    @cached_property
    def life(self) -> Values:
        return np.maximum(self["hp"] + self["armor"], 0)

    @cached_property
    def wall(self) -> Values:
        """The damage that its Taunts take before the hero can be attacked."""
        board = self.board
        health = np.maximum(board["hp_current"], 0) + 2 * board["shield"]
        return board.total(board["taunt"] * (1 - board["stealth"]) * health)

    @cached_property
    def damage_now(self) -> Values:
        return self._damage(self.board["can_attack"]) + self["attack"]

    @cached_property
    def damage_next(self) -> Values:
        """Simulators show no attack for a sheathed weapon, so it counts as 2."""
        weapon = np.maximum(self["attack"], 2 * (self["weapon_durability"] > 0))
        return self._damage(1 - self.board["frozen"]) + weapon

    def _damage(self, attacking: Values) -> Values:
        return self.board.total(attacking * np.maximum(self.board["attack"], 0) * (1 + self.board["windfury"]))

    def pressure_on(self, other: "Side") -> Values:
        """All of this side's attack, less all of the other's health."""
        return self["attack"] + self.board_attack - other["hp"] - other.board_health


class Position:
    def __init__(self) -> None:
        self.turn = _column("turn")
        self.player, self.opponent, self.hand = Side("player", "pl"), Side("opponent", "op"), Hand()
