"""Makes events of a live game of Fireplace. It only reads the game's objects, and never imports Fireplace."""

import uuid
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import Any

from hearthstone.deckstrings import write_deckstring
from hearthstone.enums import CardType, FormatType, GameTag, PlayState

from hearthcast.schemas.errors import HearthcastError

_WINNERS = {PlayState.WON: "player", PlayState.LOST: "opponent", PlayState.TIED: "draw"}
_OGRE_WARMAUL = 2022
"""It may attack the wrong enemy, but its card data lacks the tag."""


class Recording:
    """The events of one started game, which share its ids.

    `bots` and `decks` are names, in the order of `game.players`. With no `decks`, states and results give deck codes in
    their place. With no `game_id`, the game gets a random one.
    """

    def __init__(
        self,
        game: Any,
        game_id: str | int | None = None,
        *,
        run: str = "default",
        bots: Sequence[str] | None = None,
        decks: Sequence[str] | None = None,
    ) -> None:
        for option, names in (("bots", bots), ("decks", decks)):
            if names is not None and (isinstance(names, str) or len(names) != 2):
                raise HearthcastError(f"{option} must be two names, in the order of game.players")
        self.game_id = uuid.uuid4().hex if game_id is None else game_id
        self._game, self._run, self._numbers = game, run, count(1)
        self._codes = [deck_code(player) for player in game.players]
        self._bots, self._decks = bots, decks

    def decks(self) -> list[dict[str, Any]]:
        """The events that define the names given as `decks`."""
        named = zip(self._decks or (), self._codes, strict=False)
        return [{"type": "deck", "run": self._run, "name": name, "code": code} for name, code in named]

    def state(self, player: Any = None) -> dict[str, Any]:
        """As `player` sees it now; by default, the one who moved first. Each call takes the next `gamestate_id`."""
        player = self._game.player1 if player is None else player
        return {"gamestate_id": next(self._numbers), **self._context(player), **state(player)}

    def result(self) -> dict[str, Any]:
        """Of the game that has ended. It labels the states of both seats."""
        first = self._game.player1
        if first.playstate not in _WINNERS:
            raise HearthcastError(f"game {self.game_id} has not ended, so it has no result")
        return {"type": "result", **self._context(first), "first": True, "winner": _WINNERS[first.playstate]}

    def _context(self, player: Any) -> dict[str, Any]:
        if player.game is not self._game:
            raise HearthcastError(f"that player is not in game {self.game_id}; each game needs its own Recording")
        own = 0 if player is self._game.players[0] else 1
        decks = self._decks or self._codes
        context = {
            "run": self._run,
            "game_id": self.game_id,
            "player_deck": decks[own],
            "opponent_deck": decks[1 - own],
        }
        if self._bots:
            context |= {"player_bot": self._bots[own], "opponent_bot": self._bots[1 - own]}
        return context


def state(player: Any) -> dict[str, Any]:
    """The position as `player` sees it, with no ids: all that a `Scorer` needs."""
    game = _started(player).game
    if game.current_player is None:
        raise HearthcastError("the first turn has not begun; both players must choose their mulligans")
    return {
        # Fireplace counts each player's turns apart.
        "turn": (game.turn + 1) // 2,
        "first": player is game.player1,
        "active": "player" if player is game.current_player else "opponent",
        "player": {**_side(player), "hand": [_in_hand(card) for card in player.hand]},
        "opponent": _side(player.opponent),
    }


def deck_code(player: Any) -> str:
    """Of the deck that `player` began with, at any time after `game.start()`."""
    copies = Counter(card.data.dbf_id for card in _started(player).starting_deck)
    return str(write_deckstring(list(copies.items()), [player.starting_hero.data.dbf_id], FormatType.FT_WILD))


def _started(player: Any) -> Any:
    if player.hero is None:
        raise HearthcastError("the game has not started; call game.start() first")
    return player


def _side(player: Any) -> dict[str, Any]:
    hero, weapon = player.hero, player.weapon
    return {
        "hero": {
            "armor": hero.armor,
            "attack": hero.atk,
            "hero_card_id": hero.data.dbf_id,
            "hp": hero.health,
            "special_skill_used": bool(hero.power and hero.power.activations_this_turn),
            "weapon_durability": weapon.durability if weapon else 0,
        },
        "stats": {
            "crystals_all": player.max_mana,
            "crystals_current": player.mana,
            "deck_count": len(player.deck),
            "fatigue_damage": player.fatigue_counter,
            "hand_count": len(player.hand),
            "played_minions_count": len(player.field),
            "spell_dmg_bonus": player.spellpower,
        },
        "played_cards": [_on_board(minion) for minion in player.field],
    }


def _card(card: Any) -> dict[str, Any]:
    return {"id": card.data.dbf_id, "name": card.data.name, "crystals_cost": card.cost}


def _on_board(minion: Any) -> dict[str, Any]:
    return {
        **_card(minion),
        "attack": minion.atk,
        "hp_current": minion.health,
        "hp_max": minion.max_health,
        "can_attack": bool(minion.can_attack()),
        "frozen": bool(minion.frozen),
        **_keywords(minion),
    }


def _in_hand(card: Any) -> dict[str, Any]:
    held = {**_card(card), "type": CardType(card.type).name}
    if card.type == CardType.MINION:
        held |= {"attack": card.atk, "hp": card.health, **_keywords(card)}
    elif card.type == CardType.WEAPON:
        held |= {
            "attack": card.atk,
            "durability": card.durability,
            "forgetful": _printed(card, GameTag.FORGETFUL) or card.data.dbf_id == _OGRE_WARMAUL,
            "freeze": _printed(card, GameTag.FREEZE),
        }
    return held


def _keywords(minion: Any) -> dict[str, bool]:
    return {
        "charge": bool(minion.charge),
        "forgetful": _printed(minion, GameTag.FORGETFUL) and not minion.silenced,
        "freezing": _printed(minion, GameTag.FREEZE) and not minion.silenced,
        "poisonous": bool(minion.poisonous),
        "shield": bool(minion.divine_shield),
        "stealth": bool(minion.stealthed),
        "taunt": bool(minion.taunt),
        "windfury": bool(minion.windfury),
    }


def _printed(card: Any, tag: GameTag) -> bool:
    """Fireplace plays these keywords by each card's script, and keeps no live value for them."""
    return bool(card.data.tags.get(tag))
