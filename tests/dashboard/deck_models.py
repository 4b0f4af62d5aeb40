"""Gives a server some games, and the deck models that are trained on them."""

import json

import pyarrow.parquet as pq
from hearthstone import deckstrings

from hearthcast.batch.decks.evidence import Roster
from hearthcast.batch.decks.game_files import read_games
from hearthcast.batch.decks.games import gather_games
from hearthcast.batch.decks.training import Recipe, train_deck_model
from hearthcast.batch.nightly.job import run_nightly
from hearthcast.batch.nightly.settings import Settings
from hearthcast.batch.nightly.stores import LiveStore
from hearthcast.schemas.cards import load_cards
from hearthcast.stream.decks.lists import DeckLists
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.folders import CARDS
from hearthcast.stream.model.folder import STARTER
from hearthcast.stream.registry.kinds import DECKS
from hearthcast.stream.registry.registry import Registry
from tests.dashboard.pages import HOSTILE, result
from tests.support import lines, sample, wait_for

NEW_BOT = "newcomer"
UNSEEN = {"dbfId": 1914, "name": "Loatheb", "type": "MINION", "cost": 5, "collectible": True}


def rated(server, text, **parameters):
    return server.http.post("/v1/rate", content=text, params=parameters).json()


def with_unseen_card(code):
    cards, heroes, kind, _ = deckstrings.parse_deckstring(code)
    return deckstrings.write_deckstring([(UNSEEN["dbfId"], 1), *cards[1:]], heroes, kind)


def _events():
    """One deck and one bot have markup for a name."""
    renamed = {"d000": HOSTILE, "face": HOSTILE}
    events = [*sample("deck"), *sample("result")[::2]]
    return [{key: renamed.get(value, value) for key, value in event.items()} for event in events]


def _card_file(path):
    """Only the sample's cards and one more, as reading the whole card file takes seconds."""
    decks = [deckstrings.parse_deckstring(deck["code"]) for deck in sample("deck")]
    used = {dbf_id for cards, heroes, *_ in decks for dbf_id in [*dict(cards), *heroes]}
    cards = [card for card in pq.read_table(STARTER / CARDS).to_pylist() if card["dbf_id"] in used]
    listed = [{**card, "dbfId": card["dbf_id"], "cardClass": card["card_class"]} for card in cards]
    path.write_text(json.dumps([*listed, UNSEEN]))
    return path


class DeckModels:
    def __init__(self, server, folder):
        self._server, self._folder = server, folder
        self._cards = _card_file(folder / "cards.json")
        server.post(_events())
        run = run_nightly(LiveStore(server.url), None, Settings(cards=self._cards))
        (self.best,) = (verdict.candidate for verdict in run.verdicts if verdict.outcome == "promoted")
        server.post([result("late", "fireplace", "d001", "d002", player_bot=NEW_BOT)])
        wait_for(lambda: server.get("/v1/nightly")["runs"], "the run's record")
        self._registry = Registry(server.get("/v1/registry")["location"])

    def serve_best(self):
        if self._registry.pointer(DECKS.name).version != self.best:
            self._registry.promote(DECKS, self.best)
        self._await(self.best)

    def serve_paper(self):
        games, out = self._folder / "games.jsonl", self._folder / "paper"
        games.write_bytes(lines([*sample("deck"), *sample("result", 100)]))
        cards = CardIndex(load_cards(self._cards))
        roster = Roster(DeckLists(cards))
        train_deck_model(gather_games(read_games([games], roster), roster), cards, out, Recipe("paper", epochs=1))
        self._await(self._registry.promote_folder(DECKS, out))

    def serve_none(self):
        while self._registry.rollback(DECKS):
            pass
        self._await(None)

    def _await(self, version):
        def serving():
            return {kind["kind"]: kind["serving"] for kind in self._server.get("/v1/registry")["kinds"]}[DECKS.name]

        wait_for(lambda: serving() == version, f"the deck model {version}")
