"""Says in the game's words why a state has its score, or why the score moved between two states.

Both are one question: from one state to another, how much of the change does each part of the position make? The
parts are exchanged one at a time and the model scores every step, once in each order, so the shares sum to the change
whatever the model. A score is measured from its own position made even.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.schemas.events import STATE
from hearthcast.schemas.ledger import PLAYERS
from hearthcast.stream.encoding.text import concatenate, literal
from hearthcast.stream.features.position import Position, Side
from hearthcast.stream.features.program import Program
from hearthcast.stream.features.terms import Values
from hearthcast.stream.model.blend import Blend
from hearthcast.stream.scoring import Scored

Leaves = dict[str, pa.Array]
"""The columns of some states, by paths such as `player.hero.hp`."""

MAX_REASONS, LEAST_POINTS = 3, 0.5

_STATES_AT_ONCE = 512


def _of_both(*paths: str) -> tuple[str, ...]:
    return tuple(f"{side}.{path}" for side in ("player", "opponent") for path in paths)


class Figures(NamedTuple):
    """What a reason tells of a side."""

    minions: Values
    attack: Values
    health: Values
    hero_attack: Values
    durability: Values
    life: Values
    cards: Values

    @classmethod
    def of(cls, side: Side) -> "Figures":
        board = side.board.counts, side.board_attack, side.board_health
        return cls(*board, side["attack"], side["weapon_durability"], side["hp"] + side["armor"], side["hand_count"])


Sides = tuple[Figures, Figures]

_FIGURES = [*Figures.of(Position().player), *Figures.of(Position().opponent)]
_FIND_FIGURES = Program(dict(enumerate(_FIGURES)), len(_FIGURES))


def _whole(values: Values) -> pa.Array:
    return pa.array(values.astype(np.int64))


def _minions(side: Figures) -> pa.Array:
    some = concatenate(_whole(side.minions), " with ", _whole(side.attack), "/", _whole(side.health))
    return pc.if_else(pa.array(side.minions > 0), some, literal("none"))


def _weapon(side: Figures) -> pa.Array:
    stats = concatenate(_whole(side.hero_attack), "/", _whole(side.durability))
    return pc.if_else(pa.array(side.hero_attack + side.durability > 0), stats, literal("none"))


class Part(NamedTuple):
    name: str
    paths: tuple[str, ...] = ()
    describe: Callable[[Figures], pa.Array] | None = None

    def text(self, positions: Sequence[Sides], turned: bool) -> str | pa.Array:
        """Its name, and its figures in one position or two."""
        if not self.describe:
            return self.name
        sides = [at[::-1] if turned else at for at in positions]
        figures = [concatenate(self.describe(own), " against ", self.describe(foe)) for own, foe in sides]
        return concatenate(self.name, ": ", pc.binary_join_element_wise(*figures, literal(", then ")))


PARTS = (
    Part("minions", _of_both("played_cards", "stats.played_minions_count", "stats.spell_dmg_bonus"), _minions),
    Part("health", _of_both("hero.hp", "hero.armor"), lambda side: _whole(side.life)),
    Part(
        "cards in hand",
        ("player.hand", *_of_both("stats.hand_count", "stats.deck_count", "stats.fatigue_damage")),
        lambda side: _whole(side.cards),
    ),
    Part("weapons", _of_both("hero.attack", "hero.weapon_durability"), _weapon),
    Part("classes", _of_both("hero.hero_card_id")),
    Part("bots and decks", PLAYERS),
    Part(
        "mana and whose move it is",
        (
            "turn",
            "first",
            "active",
            *_of_both("stats.crystals_all", "stats.crystals_current", "hero.special_skill_used"),
        ),
    ),
)
_REST = Part("the hand, mana and whose move it is")
"""What is left of a score when the position is even."""


def with_reasons(blend: Blend, scored: Scored) -> Scored:
    return replace(scored, reasons=explain_scores(blend, scored.events.states))


def explain_scores(blend: Blend, states: pa.Table, turned: bool = False) -> pa.StringArray:
    """For each state, such as `health: 12 against 27 (-18)`, in points from 50%. `turned` tells it for the opponent."""
    found = [pa.array([], pa.string())]
    for start in range(0, len(states), _STATES_AT_ONCE):
        leaves = _leaves_of(states.slice(start, _STATES_AT_ONCE))
        even, shares = _shares(blend, _made_even(leaves), leaves)
        at = _position(blend, leaves)
        found.append(_reasons(np.vstack([shares, even - 0.5]), (*PARTS, _REST), [at], turned))
    return pa.concat_arrays(found)


def explain_swings(blend: Blend, before: pa.Table, after: pa.Table, turned: bool = False) -> pa.StringArray:
    """For each pair of states that one player saw, such as `health: 20 against 9, then 8 against 9 (-17)`."""
    ends = [_leaves_of(before), _leaves_of(after)]
    return _reasons(_shares(blend, *ends)[1], PARTS, [_position(blend, leaves) for leaves in ends], turned)


def _made_even(leaves: Leaves) -> Leaves:
    """Empty boards, no weapons, no names, the mean health, and an opponent with the player's class and counts."""
    size, even = len(leaves["turn"]), dict(leaves)
    health = sum(leaves[path].to_numpy() / 2 for path in _of_both("hero.hp", "hero.armor"))
    for path in _of_both("hero.hp"):
        even[path] = pa.array(np.ceil(health).clip(-(2**31), 2**31 - 1).astype(np.int32))
    zeros = (
        "hero.armor",
        "hero.attack",
        "hero.weapon_durability",
        "stats.played_minions_count",
        "stats.spell_dmg_bonus",
    )
    for path in _of_both(*zeros):
        even[path] = pa.array(np.zeros(size, np.int32))
    for path in _of_both("played_cards"):
        even[path] = pa.repeat(pa.scalar([], leaves[path].type), size)
    for path in ("hero.hero_card_id", "stats.hand_count", "stats.deck_count", "stats.fatigue_damage"):
        even[f"opponent.{path}"] = leaves[f"player.{path}"]
    return even | {path: pa.nulls(size, leaves[path].type) for path in PLAYERS}


def _shares(blend: Blend, before: Leaves, after: Leaves) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The score before, and a row for each part's share of the change."""

    def exchanged(parts: Sequence[Part]) -> pa.Table:
        return _table(before | {path: after[path] for part in parts for path in part.paths})

    count = len(PARTS)
    steps = [PARTS[:done] for done in range(count + 1)] + [PARTS[done:] for done in range(1, count)]
    matrix, _ = blend.featurize(pa.concat_tables(map(exchanged, steps)))
    scores = blend.predict(matrix).astype(np.float64).reshape(len(steps), -1)
    forward, backward = scores[: count + 1], scores[[count, *range(count + 1, len(steps)), 0]]
    return scores[0], (np.diff(forward, axis=0) - np.diff(backward, axis=0)) / 2


def _reasons(shares: NDArray[np.float64], parts: Sequence[Part], at: Sequence[Sides], turned: bool) -> pa.StringArray:
    """The biggest shares first, in whole points."""
    points, size = (-100 if turned else 100) * shares, shares.shape[1]
    phrases = pa.concat_arrays(
        [
            concatenate(
                part.text(at, turned), " (", pa.array(np.where(some > 0, "+", "-")), _whole(np.abs(some) + 0.5), ")"
            )
            for some, part in zip(points, parts, strict=True)
        ]
    )
    biggest = np.argsort(-np.abs(points), axis=0, kind="stable")[:MAX_REASONS].T
    told = np.abs(np.take_along_axis(points.T, biggest, 1)) >= LEAST_POINTS
    chosen = phrases.take((biggest * size + np.arange(size)[:, None])[told])
    offsets = np.append(0, told.sum(1).cumsum()).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, chosen), literal("; "))


def _leaves_of(states: pa.Table) -> Leaves:
    flat = states.select(STATE.schema.names).flatten().flatten()
    return {path: flat[path].combine_chunks() for path in flat.column_names}


def _table(leaves: Mapping[str, pa.Array]) -> pa.Table:
    def column(field: pa.Field, path: str) -> pa.Array:
        if path in leaves:
            return leaves[path]
        children = [column(child, f"{path}.{child.name}") for child in field.type]
        return pa.StructArray.from_arrays(children, fields=list(field.type))

    return pa.table([column(field, field.name) for field in STATE.schema], schema=STATE.schema)


def _position(blend: Blend, leaves: Leaves) -> Sides:
    player, opponent = np.split(_FIND_FIGURES(blend.featurize.read(_table(leaves))), 2)
    return Figures(*player), Figures(*opponent)
