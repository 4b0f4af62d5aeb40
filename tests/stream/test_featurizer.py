import numpy as np
import pytest

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.features import tactics
from hearthcast.stream.features.catalogue import FORMULAS
from hearthcast.stream.features.featurizer import Featurizer
from tests.support import busy_state, cards_of, decoded, lines, states

HEROES = ["274", "31", "7"]
COUNTED = {
    "m_id.985": "Dire Wolf Alpha",
    "s_id.315": "Fireball",
    "pl_id.216": "Bloodfen Raptor",
    "op_id.179": "Wisp",
}


def plain_features(state, known):
    """The slow, obvious featurizer. `known` gives a card's row of the card table, or None."""
    found = {"turn": state["turn"]}
    for prefix, side in (("pl.", state["player"]), ("op.", state["opponent"])):
        board, own = side["played_cards"], {**side["hero"], **side["stats"]}
        hero = str(own["hero_card_id"])
        own["hero_card_id"] = HEROES.index(hero) if hero in HEROES else np.nan
        own["crystals_use"] = own["crystals_all"] - own["crystals_current"]
        own["cristal_turn_dif"] = own["crystals_all"] - state["turn"]
        own["cum_attack"] = sum(card["attack"] for card in board)
        own["cum_hp_cur"] = sum(card["hp_current"] for card in board)
        own["cum_attack_gain"] = sum(card["attack"] - known(card)["attack"] for card in board if known(card))
        own["cum_hp_loss"] = sum(card["hp_max"] - card["hp_current"] for card in board)
        own["num_taunt"] = sum(card["taunt"] for card in board)
        own["num_can_attack"] = sum(card["can_attack"] for card in board)
        own["cum_crystals_cost"] = sum(card["crystals_cost"] for card in board)
        own["ids_count"] = len({known(card)["name"] if known(card) else n for n, card in enumerate(board)})
        own["max_cost"] = max((card["crystals_cost"] for card in board), default=0)
        own["avg_hp_cur"] = own["cum_hp_cur"] / len(board) if board else 0
        own["nocan_cum_attack"] = sum(card["attack"] for card in board if not card["can_attack"])
        own |= {f"cost{n}": sum(min(card["crystals_cost"], 7) == n for card in board) for n in range(8)}
        found |= {prefix + name: value for name, value in own.items()}

    held = {"pl": state["player"]["played_cards"], "op": state["opponent"]["played_cards"]}
    for prefix, kind in (("m", "MINION"), ("s", "SPELL"), ("w", "WEAPON")):
        held[prefix] = cards = [card for card in state["player"]["hand"] if card["type"] == kind]
        found[f"{prefix}_num"] = len(cards)
        found[f"{prefix}_cum_crystals_cost"] = sum(card["crystals_cost"] for card in cards)
        found |= {f"{prefix}_cost{n}": sum(min(card["crystals_cost"], 7) == n for card in cards) for n in range(8)}
    for name, field in {
        "cum_attack": "attack",
        "cum_hp": "hp",
        "num_taunt": "taunt",
        "num_freezing": "freezing",
    }.items():
        found[f"m_{name}"] = sum(card[field] for card in held["m"])
    found["m_num_neutral_class"] = sum(known(card)["card_class"] == "NEUTRAL" for card in held["m"] if known(card))
    found["w_attack"] = sum(card["attack"] for card in held["w"])
    for name, card_name in COUNTED.items():
        found[name] = sum(card["name"] == card_name for card in held[name.partition("_")[0]])

    ours = found["pl.attack"] + found["pl.cum_attack"] - found["op.hp"] - found["op.cum_hp_cur"]
    theirs = found["op.attack"] + found["op.cum_attack"] - found["pl.hp"] - found["pl.cum_hp_cur"]
    return found | {
        "pls.cum_attac_hp_dif1": ours,
        "pls.cum_attac_hp_dif2": theirs,
        "pls.cum_attac_hp_dif": ours - theirs,
        "pls.cum_attac_hp_dif_by_turn": (ours - theirs) / max(state["turn"], 1),
        "pls.hp_dif": found["pl.hp"] - found["op.hp"],
        "pls.hp_dif_to_hp": (found["pl.hp"] - found["op.hp"]) / max(found["pl.hp"], 1),
    }


def plain_tactics(state):
    found, turn = {}, state["turn"]
    for prefix, name, other in (("pl.", "player", "opponent"), ("op.", "opponent", "player")):
        board, own, foe = state[name]["played_cards"], state[name]["hero"] | state[name]["stats"], state[other]
        life, foe_life = (max(hero["hp"] + hero["armor"], 0) for hero in (own, foe["hero"]))
        taunts = [card for card in foe["played_cards"] if card["taunt"] and not card["stealth"]]
        wall = sum(card["hp_current"] + 2 * card["shield"] for card in taunts)
        now = own["attack"] + sum(card["attack"] * (1 + card["windfury"]) for card in board if card["can_attack"])
        later = max(own["attack"], 2 if own["weapon_durability"] else 0)
        later += sum(card["attack"] * (1 + card["windfury"]) for card in board if not card["frozen"])
        spent, mana, waiting = (
            30 - own["deck_count"] - own["hand_count"],
            own["crystals_current"],
            state.get("active") == other,
        )
        own |= {
            "first": state.get("first", True) == (name == "player"),
            "active": state.get("active") == name,
            "mana_to_use": mana if state.get("active") == name else 0,
            "mana_wasted": mana if waiting else 0,
            "power_wasted": waiting and mana >= 2 and not own["special_skill_used"],
            "ramp": own["crystals_all"] - min(turn, 10),
            "life": life,
            "life_root": life**0.5,
            "health_lost_a_turn": (30 - own["hp"]) / max(turn, 1),
            "cards": own["hand_count"] + len(board),
            "cards_spent": spent,
            "cards_spent_a_turn": spent / max(turn, 1),
            "cards_lost": spent - len(board),
            "cards_drawn": 30 - own["deck_count"] - turn,
            "attack_root": sum(card["attack"] for card in board) ** 0.5,
            "board_worth": sum(max(card["attack"] * card["hp_current"], 0) ** 0.5 for card in board),
            "max_attack": max([0, *(card["attack"] for card in board)]),
            "max_hp": max([0, *(card["hp_current"] for card in board)]),
            "num_frail": sum(card["hp_current"] <= 1 for card in board),
            "num_harmless": sum(card["attack"] == 0 for card in board),
            "ready_attack": sum(card["attack"] for card in board if card["can_attack"]),
            "damage_now": max(now - wall, 0),
            "damage_next": max(later - wall, 0),
            "lethal_now": np.clip(max(now - wall, 0) - foe_life, -15, 3),
            "lethal_next": np.clip(max(later - wall, 0) - foe_life, -15, 5),
            "clock": np.log((foe_life + wall + 1) / (later + 2)),
            "race": max(np.roots([1, later + 1, -foe_life - wall])),
        }
        found |= {prefix + name: value for name, value in own.items()}

    mana, crystals = found["pl.crystals_current"], found["pl.crystals_all"]
    minions, spells, weapons = (
        [card for card in state["player"]["hand"] if card["type"] == kind] for kind in ("MINION", "SPELL", "WEAPON")
    )
    for prefix, cards in (("m", minions), ("s", spells)):
        found[f"{prefix}_num_playable"] = sum(card["crystals_cost"] <= mana for card in cards)
        found[f"{prefix}_num_held_back"] = sum(card["crystals_cost"] < crystals for card in cards)
    return found | {
        "m_stats_soon": sum(
            (one["attack"] + one["hp"]) / (1 + max(one["crystals_cost"] - crystals, 0)) for one in minions
        ),
        "m_cheapest": min([11, *(card["crystals_cost"] for card in minions)]),
        "m_taunt_hp": sum(card["hp"] for card in minions if card["taunt"]),
        "w_damage": sum(card["attack"] * card["durability"] for card in weapons),
        "lead.life": found["pl.life"] - found["op.life"],
    }


def test_tactics_are_what_the_plain_featurizer_gives(starter):
    names = [
        *(f"{side}.{name}" for side in ("pl", "op") for name in tactics.OF_A_SIDE),
        *tactics.OF_THE_HAND,
        "lead.life",
    ]
    some = [*states(3000), *states(200, start=-200)]
    del some[0]["active"]
    matrix, _ = Featurizer(names, starter.featurize.cards, HEROES)(decoded(lines(some)).states)
    expected = list(map(plain_tactics, some))
    for name, values in zip(names, matrix, strict=True):
        np.testing.assert_allclose(values, [one[name] for one in expected], rtol=1e-6, atol=1e-7, err_msg=name)
        assert values.std() > 0, f"the sample never varies {name}"


@pytest.fixture(scope="module")
def featurize(starter):
    featurizer = Featurizer([*FORMULAS, *COUNTED], starter.featurize.cards, HEROES)
    return lambda some, start=0: featurizer(decoded(lines(some)).states.slice(start))


def test_columns_give_what_the_plain_featurizer_gives(starter, featurize):
    table = starter.featurize.cards.table.to_pylist()
    by_name = {card["name"]: card for card in reversed(table)}
    by_id = {card["dbf_id"]: by_name[card["name"]] for card in table}
    some = states(3000)
    odd = some[-1] = busy_state() | {"turn": 0}
    odd["player"]["hero"]["hp"] = 0
    odd["player"]["played_cards"] += [{**odd["player"]["played_cards"][0], "id": 0, "name": "Nobody"}] * 2

    matrix, _ = featurize(some, start=5)
    expected = [
        plain_features(one, lambda card: by_name.get(card["name"]) or by_id.get(card["id"])) for one in some[5:]
    ]
    for name, values in zip([*FORMULAS, *COUNTED], matrix, strict=True):
        np.testing.assert_allclose(values, [one[name] for one in expected], rtol=1e-6, err_msg=name)
        assert np.nanstd(values) > 0, f"the sample never varies {name}"


@pytest.mark.parametrize("disguise", [{"id": 179}, {"name": "Un nom traduit"}])
def test_card_is_known_by_its_name_and_else_by_its_id(featurize, disguise):
    state = busy_state()
    state["player"]["hand"].append({"id": 315, "name": "Fireball", "type": "SPELL", "crystals_cost": 4})
    expected, _ = featurize([state])
    for card in cards_of(state):
        card.update(disguise)
    matrix, met = featurize([state])
    np.testing.assert_array_equal(matrix, expected)
    assert met.unknown_cards == 0


def test_unknown_cards_and_heroes_are_counted(featurize):
    state = busy_state()
    state["player"]["hand"][0].update(id="NEW_001", name="Not Yet Printed")
    state["player"]["hero"]["hero_card_id"], state["opponent"]["hero"]["hero_card_id"] = "HERO_99", 7
    assert featurize([state])[1] == (len(cards_of(state)), 1, 2, 1)


def test_unknown_feature_is_refused(starter):
    with pytest.raises(HearthcastError, match=r"pl\.luck"):
        Featurizer(["pl.luck"], starter.featurize.cards, [])
