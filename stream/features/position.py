"""A table of states as the game sees it: two sides, their boards and the hand, each a set of arrays."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.stream.features.cards import CardIndex, look_up
from hearthcast.stream.features.priors import Entrant, Scout

Values = NDArray[Any]

_TYPES = {"MINION": 0, "SPELL": 1, "WEAPON": 2}


class Fields:
    """The fields of some struct columns, each converted when first used. Numbers come as floats."""

    def __init__(self, *structs: pa.StructArray) -> None:
        self._struct_of = {name: struct for struct in structs for name in struct.type.names}
        self._converted: dict[str, Values] = {}

    def arrow(self, name: str) -> pa.Array:
        return self._struct_of[name].field(name)

    def __getitem__(self, name: str) -> Values:
        """An optional field that is absent reads as zero."""
        if name not in self._converted:
            column = self.arrow(name)
            if column.null_count:
                column = column.fill_null(False if pa.types.is_boolean(column.type) else 0)
            self._converted[name] = column.to_numpy(zero_copy_only=False).astype(np.float64)
        return self._converted[name]


class Zone(Fields):
    """The cards of one board or hand, of all states, end to end."""

    def __init__(self, lists: pa.ListArray, index: CardIndex) -> None:
        super().__init__(lists.flatten())
        self.index, self.states = index, len(lists)
        self.counts: Values = np.diff(lists.offsets.to_numpy())
        self.owners = np.repeat(np.arange(self.states), self.counts)
        self.cards = index.rows(self.arrow("name"), self.arrow("id"))

    def total(self, values: Values) -> Values:
        """A value for each card, summed for each state."""
        return np.bincount(self.owners, values, self.states)

    def highest(self, values: Values) -> Values:
        highest = np.zeros(self.states)
        np.maximum.at(highest, self.owners, values)
        return highest

    def distinct(self) -> Values:
        """How many different cards each state has. No two unknown cards count as the same."""
        pairs = np.sort(self.owners * (self.index.unknown + 1) + self.cards)
        repeats = pairs[1:][pairs[1:] == pairs[:-1]]
        owners, cards = np.divmod(repeats, self.index.unknown + 1)
        return self.counts - np.bincount(owners[cards != self.index.unknown], minlength=self.states)


class Hand(Zone):
    def __init__(self, lists: pa.ListArray, index: CardIndex) -> None:
        super().__init__(lists, index)
        types = look_up(self.arrow("type"), _TYPES, -1)
        self.minions, self.spells, self.weapons = (types == code for code in _TYPES.values())


class Side(Fields):
    def __init__(
        self, states: pa.Table, name: str, index: CardIndex, heroes: dict[str, int], scout: Scout | None
    ) -> None:
        side = _whole(states[name])
        super().__init__(side.field("hero"), side.field("stats"))
        self._states, self._name, self._scout = states, name, scout
        self.board = Zone(side.field("played_cards"), index)
        codes = look_up(self.arrow("hero_card_id"), heroes, -1)
        self.hero = np.where(codes < 0, np.nan, codes)

    @cached_property
    def board_attack(self) -> Values:
        return self.board.total(self.board["attack"])

    @cached_property
    def board_health(self) -> Values:
        return self.board.total(self.board["hp_current"])

    @cached_property
    def first(self) -> Values:
        return np.equal(self._states["first"].to_numpy(), self._name == "player")

    @cached_property
    def active(self) -> Values:
        return look_up(_whole(self._states["active"]), {self._name: 1}, 0)

    @cached_property
    def entrant(self) -> Entrant:
        assert self._scout
        return self._scout.entrants(self._states, self._name)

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
        return self._damage(self.board["can_attack"]) + self["attack"]  # type: ignore[no-any-return]

    @cached_property
    def damage_next(self) -> Values:
        """Simulators show no attack for a sheathed weapon, so it counts as 2."""
        weapon = np.maximum(self["attack"], 2 * (self["weapon_durability"] > 0))
        return self._damage(1 - self.board["frozen"]) + weapon  # type: ignore[no-any-return]

    def _damage(self, attacking: Values) -> Values:
        return self.board.total(attacking * np.maximum(self.board["attack"], 0) * (1 + self.board["windfury"]))

    def pressure_on(self, other: "Side") -> Values:
        """All of this side's attack, less all of the other's health."""
        return np.asarray(self["attack"] + self.board_attack - other["hp"] - other.board_health)


class Position:
    def __init__(self, states: pa.Table, index: CardIndex, heroes: dict[str, int], scout: Scout | None = None) -> None:
        states = states.combine_chunks()
        self.turn: Values = states["turn"].to_numpy().astype(np.float64)
        self.player, self.opponent = (Side(states, name, index, heroes, scout) for name in ("player", "opponent"))
        self.hand = Hand(_whole(states["player"]).field("hand"), index)
        self.zones = {"pl": self.player.board, "op": self.opponent.board, "hand": self.hand}


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
