"""Made-up leagues, whose true win rates are known."""

import json
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit

from hearthcast.batch.decks.evidence import Roster
from hearthcast.batch.decks.games import gather_games
from hearthcast.schemas.cards import load_cards
from hearthcast.schemas.events import RESULT
from hearthcast.stream.decks.files import deck_of
from hearthcast.stream.decks.lists import DeckLists
from hearthcast.stream.features.cards import CardIndex

HEROES = ("Druid", "Hunter", "Mage")
POWERS = ("Taunt", "Charge", "Battlecry: Draw a card.", "Deathrattle: Summon a 1/1 Wisp.", "")


def made_up_cards(count, seed=0):
    """As HearthstoneJSON. The first half are neutral, and every tenth is legendary."""
    random, cards = np.random.default_rng(seed), []
    for number in range(count):
        cost, hero = int(random.integers(1, 9)), "Neutral" if number < count // 2 else HEROES[number % len(HEROES)]
        card = {"dbfId": 100 + number, "id": f"C{number}", "name": f"Warden's Card {number}", "cost": cost}
        card |= {"cardClass": hero.upper(), "rarity": "COMMON" if number % 10 else "LEGENDARY", "collectible": True}
        if number % 4:
            attack, health = (int(stat) for stat in np.maximum(cost + random.integers(-2, 3, 2), 1))
            card |= {"type": "MINION", "attack": attack, "health": health, "text": POWERS[number % len(POWERS)]}
        else:
            card |= {
                "type": "SPELL",
                "text": f"Deal ${cost + 1} damage.",
                "playRequirements": {"REQ_TARGET_TO_PLAY": 0},
            }
        cards.append(card)
    heroes = [{"dbfId": at + 1, "name": name, "cardClass": name.upper()} for at, name in enumerate(HEROES)]
    return cards + [hero | {"type": "HERO", "collectible": True} for hero in heroes]


@dataclass
class League:
    """A card is worth its stats for its cost, and some luck. Each class beats the next, and the first seat helps."""

    cards: list
    worth: np.ndarray
    copies: np.ndarray
    hero: np.ndarray
    strength: np.ndarray
    bots: list

    SEAT, CLASH = 0.2, 0.5

    @classmethod
    def of(cls, decks, cards=80, bots=2, seed=0):
        random, table = np.random.default_rng(seed), made_up_cards(cards)
        stats = np.array(
            [one.get("attack", one["cost"]) + one.get("health", one["cost"]) - 2 * one["cost"] for one in table[:cards]]
        )
        worth = 0.04 * stats + random.normal(0, 0.03, cards)
        hero, copies = np.arange(decks) % len(HEROES), np.zeros((decks, cards), np.int8)
        pools = [
            [
                at
                for at, one in enumerate(table[:cards])
                if one["cardClass"] in ("NEUTRAL", name.upper())
                for _ in range(1 + bool(at % 10))
            ]
            for name in HEROES
        ]
        for row, its_hero in zip(copies, hero, strict=True):
            row += np.bincount(random.choice(pools[its_hero], 30, replace=False), minlength=cards).astype(np.int8)
        strength = (copies @ worth + random.normal(0, 0.1, decks))[:, None] + np.linspace(0.4, -0.4, bots)
        return cls(table, worth, copies, hero, strength, [f"bot{number}" for number in range(bots)])

    def chance(self, first, first_bot, second, second_bot):
        clash = np.array([0, self.CLASH, -self.CLASH])[(self.hero[second] - self.hero[first]) % len(HEROES)]
        return expit(self.strength[first, first_bot] - self.strength[second, second_bot] + clash + self.SEAT)

    def rates(self, field, decks=None):
        """By deck and bot, against some decks with every bot, in both seats."""
        decks, bots = np.arange(len(self.hero)) if decks is None else decks, np.arange(len(self.bots))
        ours, theirs = np.ix_(decks, bots, field, bots)[:2], np.ix_(decks, bots, field, bots)[2:]
        return ((self.chance(*ours, *theirs) + 1 - self.chance(*theirs, *ours)) / 2).mean((2, 3))

    def deck(self, number):
        cards = {self.cards[at]["name"]: int(self.copies[number, at]) for at in np.flatnonzero(self.copies[number])}
        return {"type": "deck", "name": f"d{number}", "hero": HEROES[self.hero[number]], "cards": cards}

    def play(self, first, second, seed=0, first_id=0):
        """Results as a table, with bots at random."""
        random = np.random.default_rng(seed)
        bots = random.integers(len(self.bots), size=(2, len(first)))
        won = random.random(len(first)) < self.chance(first, bots[0], second, bots[1])
        names = pa.array([f"d{number}" for number in range(len(self.hero))])
        return pa.table(
            {
                "game_id": np.arange(len(first)) + first_id,
                "player_bot": pa.array(self.bots).take(bots[0]),
                "player_deck": names.take(first),
                "opponent_bot": pa.array(self.bots).take(bots[1]),
                "opponent_deck": names.take(second),
                "winner": pc.if_else(won, "player", "opponent"),
            }
        )

    def play_at_random(self, among, games, seed=0, first_id=0):
        return self.play(*np.random.default_rng(seed + 1).choice(among, (2, games)), seed, first_id)

    def evidence(self, *games, days=None):
        """As `train decks` would gather it. `days` says how long ago each table of games was played."""
        roster = Roster(
            lists := DeckLists(self.index), [deck_of(self.deck(one), lists) for one in range(len(self.hero))]
        )
        results = [
            pa.table(
                {
                    **dict(zip(table.column_names, table.columns, strict=True)),
                    "run": pa.repeat(f"run{number}", len(table)),
                    "first": pa.repeat(True, len(table)),
                    "played_at": pa.repeat(datetime.now(UTC) - timedelta(days[number] if days else 0), len(table)),
                }
            )
            for number, table in enumerate(games)
        ]
        return gather_games([table.select(RESULT.schema.names).cast(RESULT.schema) for table in results], roster)

    @cached_property
    def index(self):
        with tempfile.TemporaryDirectory() as folder:
            return CardIndex(load_cards(self.write(Path(folder))[1]))

    def write(self, folder):
        (folder / "cards.json").write_text(json.dumps(self.cards))
        (folder / "decks.json").write_text("\n".join(json.dumps(self.deck(one)) for one in range(len(self.hero))))
        return ["--cards", folder / "cards.json", "--decks", folder / "decks.json"]
