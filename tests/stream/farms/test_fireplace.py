from collections import defaultdict

import pytest
from hearthstone.enums import PlayState

from hearthcast.schemas.decks import parse_code
from hearthcast.stream import HearthcastError, fireplace
from tests.stream.farms.recorded import POSITIONS, game_of
from tests.support import decoded, line, lines, sample, states


@pytest.fixture
def game():
    return game_of(POSITIONS[0])


def flags(card):
    return {name for name, value in card.items() if value is True}


def test_recorded_values_give_the_states_that_the_live_games_did_and_the_service_takes_them():
    games = [game_of(position) for position in POSITIONS]
    assert [fireplace.state(game.player1) for game in games] == [position["state"] for position in POSITIONS]
    made = [fireplace.Recording(game).state(player) for game in games for player in game.players]
    assert len(decoded(lines(made)).states) == len(made)


def test_position_that_was_set_up_card_by_card_is_read_from_the_second_seat(game):
    state = fireplace.state(game.player1.opponent)
    own, other = state["player"], state["opponent"]
    assert (game.turn, state["turn"], state["first"], state["active"]) == (19, 10, False, "opponent")
    assert "hand" not in other
    assert other["hero"] == {
        "armor": 2,
        "attack": 3,
        "hero_card_id": 7,
        "hp": 30,
        "special_skill_used": True,
        "weapon_durability": 2,
    }
    assert (other["stats"]["crystals_all"], other["stats"]["crystals_current"]) == (10, 6)
    assert [(card["name"], flags(card)) for card in other["played_cards"]] == [
        ("Water Elemental", {"freezing"}),
        ("Ogre Brute", {"forgetful"}),
        ("Kobold Geomancer", set()),
    ]
    silenced_elemental, silenced_brute, ogre = own["played_cards"]
    assert flags(silenced_elemental) == flags(silenced_brute) == set()
    assert (ogre["hp_current"], ogre["hp_max"], flags(ogre)) == (3, 7, {"frozen"})
    hand = fireplace.state(game.player1)["player"]["hand"]
    assert [(card["type"], flags(card)) for card in hand] == [
        ("WEAPON", {"forgetful"}),
        ("HERO", set()),
        ("SPELL", set()),
    ]


def test_cards_in_hand_are_written_as_in_the_games_that_the_starter_learnt_from():
    seen = defaultdict(list)
    for state in states(3000):
        for card in state["player"]["hand"]:
            seen[card["name"]].append(card)
    hands = [fireplace.state(player)["player"]["hand"] for one in POSITIONS[1:] for player in game_of(one).players]
    known = [card for hand in hands for card in hand if card["name"] in seen]
    assert {card["type"] for card in known} == {"MINION", "SPELL", "WEAPON"}
    assert [card for card in known if card not in seen[card["name"]]] == []


def test_recording_numbers_its_states_and_gives_each_seat_its_own_bot_and_deck(game):
    recording = fireplace.Recording(game, 7, run="r", bots=("face", "trade"), decks=("d017", "d072"))
    names = ("gamestate_id", "run", "game_id", "player_bot", "player_deck", "opponent_bot", "opponent_deck")
    assert [[state[name] for name in names] for state in map(recording.state, game.players)] == [
        [1, "r", 7, "face", "d017", "trade", "d072"],
        [2, "r", 7, "trade", "d072", "face", "d017"],
    ]
    dealt = {deck["name"]: parse_code(deck["code"]) for deck in sample("deck", 120)}
    assert {deck["name"]: parse_code(deck["code"]) for deck in recording.decks()} == {
        name: dealt[name] for name in ("d017", "d072")
    }
    assert decoded(lines(recording.decks())).decks["run"].to_pylist() == ["r", "r"]
    assert fireplace.Recording(game).game_id != fireplace.Recording(game).game_id


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(("ending", "winner"), [("WON", "player"), ("LOST", "opponent"), ("TIED", "draw")])
def test_result_is_the_first_players_whoever_won_the_coin(game, first, ending, winner):
    game.player1 = game.players[first]
    game.player1.playstate = PlayState[ending]
    recording = fireplace.Recording(game, bots=("0", "1"))
    (result,) = decoded(line(recording.result())).results.to_pylist()
    assert (result["winner"], result["first"], result["player_bot"]) == (winner, True, str(first))
    assert result["player_deck"] == recording.state()["player_deck"] == fireplace.deck_code(game.player1)


def test_call_at_the_wrong_time_or_for_another_game_says_so(game):
    recording = fireplace.Recording(game)
    with pytest.raises(HearthcastError, match="has not ended"):
        recording.result()
    with pytest.raises(HearthcastError, match="needs its own Recording"):
        recording.state(game_of(POSITIONS[1]).player1)
    with pytest.raises(HearthcastError, match="bots must be two names"):
        fireplace.Recording(game, bots="ab")
    game.current_player = None
    with pytest.raises(HearthcastError, match="mulligans"):
        recording.state()
    game.players[0].hero = None
    with pytest.raises(HearthcastError, match=r"call game\.start"):
        fireplace.Recording(game)
