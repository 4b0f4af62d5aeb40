"""Stand-ins for Fireplace's objects, with attribute values recorded from games that we played in it.

Each line of `positions.jsonl` has a game's values, and the state that the adapter made of the live game for its first
player. The first line was set up card by card, and the rest were met in play.
"""

import json
from pathlib import Path
from types import SimpleNamespace

POSITIONS = [json.loads(line) for line in Path(__file__).with_name("positions.jsonl").read_text().splitlines()]


def game_of(position):
    values = position["game"]
    players = [_player(one) for one in values["players"]]
    seats = {name: players[values[name]] for name in ("player1", "current_player")}
    game = SimpleNamespace(turn=values["turn"], players=players, **seats)
    for player, opponent in zip(players, reversed(players), strict=True):
        player.game, player.opponent = game, opponent
    return game


def _player(values):
    player = SimpleNamespace(**values)
    player.hero, player.weapon = _card(player.hero), player.weapon and _card(player.weapon)
    player.hero.power = SimpleNamespace(**player.hero.power)
    player.hand, player.field = list(map(_card, player.hand)), list(map(_card, player.field))
    player.deck = [None] * player.deck
    player.starting_hero, player.starting_deck = _listed(player.starting_hero), list(map(_listed, player.starting_deck))
    return player


def _card(values):
    card = SimpleNamespace(**values | {"data": SimpleNamespace(**values["data"])})
    card.data.tags = {int(tag): value for tag, value in card.data.tags.items()}
    card.can_attack = lambda: values["can_attack"]
    return card


def _listed(dbf_id):
    return SimpleNamespace(data=SimpleNamespace(dbf_id=dbf_id))
