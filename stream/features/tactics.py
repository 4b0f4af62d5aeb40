"""The default recipe's features: who threatens what, how each side has played, and who is playing.

Model folders refer to features by name, so a name never changes its formula.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hearthcast.stream.features.catalogue import FORMULAS as PAPERS
from hearthcast.stream.features.catalogue import Feature
from hearthcast.stream.features.position import Position, Side
from hearthcast.stream.features.terms import Values

NAMED_BOTS = 8
"""The busiest bots have a feature each."""


class Duel(NamedTuple):
    """A position as one side sees it."""

    own: Side
    foe: Side
    turn: Values


def _root(values: Values) -> Values:
    return np.sqrt(np.maximum(values, 0))


def _board(formula: Callable[..., Values]) -> Callable[[Duel], Values]:
    return lambda at: at.own.board.total(formula(at.own.board))


def _spent(at: Duel) -> Values:
    return 30 - at.own["deck_count"] - at.own["hand_count"]


def _now(at: Duel) -> Values:
    return np.maximum(at.own.damage_now - at.foe.wall, 0)


def _next(at: Duel) -> Values:
    return np.maximum(at.own.damage_next - at.foe.wall, 0)


def _race(at: Duel) -> Values:
    """Solves t * (t + damage + 1) = what there is to get through."""
    pace = at.own.damage_next + 1
    return (_root(pace * pace + 4 * (at.foe.life + at.foe.wall)) - pace) / 2


OF_A_SIDE = {
    "first": Feature("1 if it moved first.", lambda at: at.own.first),
    "active": Feature("1 if `active` says that it is to move.", lambda at: at.own.active),
    "mana_to_use": Feature("Mana left, if it is to move.", lambda at: at.own.active * at.own["crystals_current"]),
    "mana_wasted": Feature("Mana left, if the other is.", lambda at: at.foe.active * at.own["crystals_current"]),
    "power_wasted": Feature(
        "1 if the other is to move, and it left two mana and its hero power unused.",
        lambda at: at.foe.active * (at.own["crystals_current"] >= 2) * (1 - at.own["special_skill_used"]),
    ),
    "ramp": Feature("Crystals beyond the turn's own.", lambda at: at.own["crystals_all"] - np.minimum(at.turn, 10)),
    "fatigue_damage": Feature("The fatigue counter.", lambda at: at.own["fatigue_damage"]),
    "spell_dmg_bonus": Feature("Spell Damage.", lambda at: at.own["spell_dmg_bonus"]),
    "life": Feature("The hero's health and armor, and at least 0.", lambda at: at.own.life),
    "life_root": Feature("Its square root.", lambda at: _root(at.own.life)),
    "health_lost_a_turn": Feature(
        "30 less the hero's health, divided by the turn.", lambda at: (30 - at.own["hp"]) / np.maximum(at.turn, 1)
    ),
    "cards": Feature("Cards in hand and on the board.", lambda at: at.own["hand_count"] + at.own.board.counts),
    "cards_spent": Feature("30 less the cards in deck and hand.", _spent),
    "cards_spent_a_turn": Feature("That, divided by the turn.", lambda at: _spent(at) / np.maximum(at.turn, 1)),
    "cards_lost": Feature("Cards spent, less the minions on the board.", lambda at: _spent(at) - at.own.board.counts),
    "cards_drawn": Feature("30 less the deck and the turn.", lambda at: 30 - at.own["deck_count"] - at.turn),
    "attack_root": Feature("The square root of the board's attack.", lambda at: _root(at.own.board_attack)),
    "board_worth": Feature(
        "The sum over minions of the square root of attack times health.",
        _board(lambda board: _root(board["attack"] * board["hp_current"])),
    ),
    "max_attack": Feature("The highest attack of a minion.", lambda at: at.own.board.highest(at.own.board["attack"])),
    "max_hp": Feature("The highest health.", lambda at: at.own.board.highest(at.own.board["hp_current"])),
    "num_frail": Feature("Minions with at most 1 health.", _board(lambda board: board["hp_current"] <= 1)),
    "num_harmless": Feature("Minions with no attack.", _board(lambda board: board["attack"] <= 0)),
    "ready_attack": Feature(
        "Attack of the minions that can attack.", _board(lambda board: board["attack"] * board["can_attack"])
    ),
    "damage_now": Feature("What its hero and ready minions can deal beyond the other's Taunts.", _now),
    "damage_next": Feature("The same on its next turn.", _next),
    "lethal_now": Feature(
        "`damage_now` less the other's life, from -15 to 3.", lambda at: (_now(at) - at.foe.life).clip(-15, 3)
    ),
    "lethal_next": Feature(
        "`damage_next` less the other's life, from -15 to 5.", lambda at: (_next(at) - at.foe.life).clip(-15, 5)
    ),
    "clock": Feature(
        "The logarithm of the turns that it needs to get through the other's Taunts and life.",
        lambda at: np.log((at.foe.life + at.foe.wall + 1) / (np.maximum(at.own.damage_next, 0) + 2)),
    ),
    "race": Feature("Those turns, if its damage grows by 2 with each.", _race),
}


def _cost_over(at: Position, mana: str) -> Values:
    return at.hand["crystals_cost"] - at.hand.spread(at.player[mana])


def _playable(cards: str) -> Feature:
    return Feature(
        f"{cards.capitalize()} that the mana left can pay for.",
        lambda at: at.hand.total(getattr(at.hand, cards) & (_cost_over(at, "crystals_current") <= 0)),
    )


def _held_back(cards: str) -> Feature:
    return Feature(
        f"{cards.capitalize()} that cost less than all the crystals.",
        lambda at: at.hand.total(getattr(at.hand, cards) & (_cost_over(at, "crystals_all") < 0)),
    )


def _stats_soon(at: Position) -> Values:
    stats = at.hand.minions * (at.hand["attack"] + at.hand["hp"])
    return at.hand.total(stats / (1 + np.maximum(_cost_over(at, "crystals_all"), 0)))


OF_THE_HAND = {
    "m_num_playable": _playable("minions"),
    "s_num_playable": _playable("spells"),
    "m_num_held_back": _held_back("minions"),
    "s_num_held_back": _held_back("spells"),
    "m_stats_soon": Feature(
        "The minions' attack and health, each over one more than the crystals it lacks.", _stats_soon
    ),
    "m_cheapest": Feature(
        "The cheapest minion's cost; 11 with none.",
        lambda at: 11 - at.hand.highest(at.hand.minions * (11 - at.hand["crystals_cost"])),
    ),
    "m_taunt_hp": Feature(
        "Health of the minions with Taunt.", lambda at: at.hand.total(at.hand["taunt"] * at.hand["hp"])
    ),
    "w_damage": Feature(
        "The weapons' attack times durability.",
        lambda at: at.hand.total(at.hand.weapons * at.hand["attack"] * at.hand["durability"]),
    ),
}


def _is_bot(number: int) -> Feature:
    return Feature(f"1 if its bot is number {number} in the model's `bots`.", lambda at: at.own.entrant.bot == number)


OF_AN_ENTRANT = {
    "bot_strength": Feature("The bot's strength with the mean deck.", lambda at: at.own.entrant.bot_strength),
    "deck_known": Feature("1 if the model knows the deck.", lambda at: at.own.entrant.deck_known),
    "deck_strength": Feature("The deck's strength with the mean bot.", lambda at: at.own.entrant.deck_strength),
    "deck_fit": Feature("What the two add together, beyond those.", lambda at: at.own.entrant.deck_fit),
    **{f"bot{number}": _is_bot(number) for number in range(1, NAMED_BOTS + 1)},
}

Formula = Callable[[Position], Values]


def _of_each_side(features: dict[str, Feature]) -> dict[str, Formula]:
    def bound(feature: Feature, own: str, foe: str) -> Formula:
        return lambda at: feature.formula(Duel(getattr(at, own), getattr(at, foe), at.turn))

    sides = {"pl.": ("player", "opponent"), "op.": ("opponent", "player")}
    return {prefix + name: bound(one, *order) for prefix, order in sides.items() for name, one in features.items()}


FORMULAS: dict[str, Formula] = {
    **PAPERS,
    **_of_each_side(OF_A_SIDE | OF_AN_ENTRANT),
    **{name: feature.formula for name, feature in OF_THE_HAND.items()},
}

LEAD = "lead"
"""`lead.life` is `pl.life` less `op.life`, and likewise for any feature of a side."""


def entrant_features(bots: Sequence[str]) -> list[str]:
    """Those of a model whose priors know these bots."""
    absent = {f"bot{number}" for number in range(1, NAMED_BOTS + 1) if not any(bots[number - 1 : number])}
    return [f"{side}.{name}" for side in ("pl", "op") for name in OF_AN_ENTRANT if name not in absent]
