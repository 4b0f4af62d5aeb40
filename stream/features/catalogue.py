"""Every feature, under the name that Patekha (2017) gives it, with its meaning and its formula.

Model folders refer to features by name, so a name never changes its formula.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hearthcast.stream.features.position import Hand, Position, Side, Zone
from hearthcast.stream.features.terms import Values


class Feature(NamedTuple):
    meaning: str
    formula: Callable[[Any], Values]


def _field(name: str, meaning: str) -> Feature:
    return Feature(meaning, lambda side: side[name])


def _board_total(name: str, meaning: str) -> Feature:
    return Feature(meaning, lambda side: side.board.total(side.board[name]))


def _costing(zone: Zone, cost: int) -> Values:
    return zone["crystals_cost"] >= cost if cost == 7 else zone["crystals_cost"] == cost


def _attack_gain(side: Side) -> Values:
    return side.board.total((side.board["attack"] - side.board.printed_attack).or_zero())


def _board_costing(cost: int) -> Feature:
    return Feature(f"Minions that cost {_mana(cost)}.", lambda side: side.board.total(_costing(side.board, cost)))


def _hand_total(cards: str, name: str | None, meaning: str) -> Feature:
    def formula(hand: Hand) -> Values:
        return hand.total(getattr(hand, cards) * hand[name] if name else getattr(hand, cards))

    return Feature(meaning, formula)


def _hand_costing(cards: str, cost: int) -> Feature:
    meaning = f"{cards.capitalize()} that cost {_mana(cost)}."
    return Feature(meaning, lambda hand: hand.total(getattr(hand, cards) & _costing(hand, cost)))


def _mana(cost: int) -> str:
    return "7 or more" if cost == 7 else str(cost)


def _pressure(position: Position) -> Values:
    return position.player.pressure_on(position.opponent) - position.opponent.pressure_on(position.player)


def _health_lead(position: Position) -> Values:
    return position.player["hp"] - position.opponent["hp"]


OF_A_SIDE = {
    "hero_card_id": Feature("The hero, as a category; missing if unknown.", lambda side: side.hero),
    "crystals_all": _field("crystals_all", "Mana crystals."),
    "crystals_current": _field("crystals_current", "Mana left."),
    "hp": _field("hp", "The hero's health."),
    "armor": _field("armor", "The hero's armor."),
    "attack": _field("attack", "The hero's attack."),
    "special_skill_used": _field("special_skill_used", "1 if the hero power was used."),
    "weapon_durability": _field("weapon_durability", "The weapon's durability."),
    "deck_count": _field("deck_count", "Cards in the deck."),
    "hand_count": _field("hand_count", "Cards in hand."),
    "played_minions_count": _field("played_minions_count", "Minions on the board."),
    "crystals_use": Feature("Mana spent this turn.", lambda side: side["crystals_all"] - side["crystals_current"]),
    "cum_attack": Feature("The board's attack.", lambda side: side.board_attack),
    "cum_hp_cur": Feature("The board's health.", lambda side: side.board_health),
    "cum_attack_gain": Feature("The board's attack above its cards' own; unknown cards add 0.", _attack_gain),
    "cum_hp_loss": Feature(
        "Damage on the board's minions.",
        lambda side: side.board.total(side.board["hp_max"]) - side.board_health,
    ),
    "num_taunt": _board_total("taunt", "Minions with Taunt."),
    "num_can_attack": _board_total("can_attack", "Minions that can attack."),
    "cum_crystals_cost": _board_total("crystals_cost", "The board's mana cost."),
    "ids_count": Feature("Different cards on the board.", lambda side: side.board.distinct()),
    "max_cost": Feature("The dearest minion's cost.", lambda side: side.board.highest(side.board["crystals_cost"])),
    "avg_hp_cur": Feature(
        "The minions' mean health; 0 with none.",
        lambda side: side.board_health / np.maximum(side.board.counts, 1),
    ),
    "nocan_cum_attack": Feature(
        "Attack of the minions that cannot attack.",
        lambda side: side.board.total(side.board["attack"] * (1 - side.board["can_attack"])),
    ),
    **{f"cost{cost}": _board_costing(cost) for cost in (1, 2, 3, 4, 7)},
}

OF_THE_HAND = {
    "m_num": _hand_total("minions", None, "Minions."),
    "m_cum_attack": _hand_total("minions", "attack", "The minions' attack."),
    "m_cum_hp": _hand_total("minions", "hp", "The minions' health."),
    "m_num_taunt": _hand_total("minions", "taunt", "Minions with Taunt."),
    "m_num_freezing": _hand_total("minions", "freezing", "Minions that freeze."),
    "m_cum_crystals_cost": _hand_total("minions", "crystals_cost", "The minions' cost."),
    "m_num_neutral_class": Feature("Neutral minions.", lambda hand: hand.total(hand.minions & hand.neutral)),
    **{f"m_cost{cost}": _hand_costing("minions", cost) for cost in (5, 6, 7)},
    "s_num": _hand_total("spells", None, "Spells."),
    "s_cum_crystals_cost": _hand_total("spells", "crystals_cost", "The spells' cost; the paper's `s_cum_cost` too."),
    **{f"s_cost{cost}": _hand_costing("spells", cost) for cost in range(1, 8)},
    "w_num": _hand_total("weapons", None, "Weapons."),
    "w_attack": _hand_total("weapons", "attack", "The weapons' attack."),
    "w_cum_crystals_cost": _hand_total("weapons", "crystals_cost", "The weapons' cost."),
}

OF_THE_POSITION = {
    "turn": Feature("The round.", lambda at: at.turn),
    "pl.cristal_turn_dif": Feature(
        "The player's crystals less the turn.", lambda at: at.player["crystals_all"] - at.turn
    ),
    "op.cristal_turn_dif": Feature(
        "The opponent's crystals less the turn.", lambda at: at.opponent["crystals_all"] - at.turn
    ),
    "pls.cum_attac_hp_dif1": Feature(
        "Attack of the player's hero and board, less health of the opponent's.",
        lambda at: at.player.pressure_on(at.opponent),
    ),
    "pls.cum_attac_hp_dif2": Feature("The same, the other way.", lambda at: at.opponent.pressure_on(at.player)),
    "pls.cum_attac_hp_dif": Feature("The first of those less the second.", _pressure),
    "pls.cum_attac_hp_dif_by_turn": Feature(
        "That, divided by the turn (at least 1).", lambda at: _pressure(at) / np.maximum(at.turn, 1)
    ),
    "pls.hp_dif": Feature("The player's health less the opponent's.", _health_lead),
    "pls.hp_dif_to_hp": Feature(
        "That, divided by the player's health (at least 1).",
        lambda at: _health_lead(at) / np.maximum(at.player["hp"], 1),
    ),
}


def _of(part: str, prefix: str, features: dict[str, Feature]) -> dict[str, Callable[[Position], Values]]:
    def bound(feature: Feature) -> Callable[[Position], Values]:
        return lambda position: feature.formula(getattr(position, part))

    return {prefix + name: bound(feature) for name, feature in features.items()}


FORMULAS: dict[str, Callable[[Position], Values]] = {
    **_of("player", "pl.", OF_A_SIDE),
    **_of("opponent", "op.", OF_A_SIDE),
    **_of("hand", "", OF_THE_HAND),
    **{name: feature.formula for name, feature in OF_THE_POSITION.items()},
}

HEROES = ("pl.hero_card_id", "op.hero_card_id")

CARD_COUNTS = {"m_id": ("hand", "MINION"), "s_id": ("hand", "SPELL"), "pl_id": ("pl", None), "op_id": ("op", None)}
"""Families of features such as `s_id.315`, which counts the copies of card 315 among a zone's cards of a type."""
