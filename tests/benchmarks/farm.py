"""An endless farm: the demo's games again and again under new ids, with decks and results drawn at random."""

from datetime import datetime

import numpy as np
import pyarrow as pa
from hearthstone import deckstrings

from hearthcast.schemas.events import STATE
from hearthcast.schemas.ledger import TABLES
from tests.support import decoded, lines, sample, states

BOTS = pa.array(["random", "face", "trade"])
DAYS = 30


class Farm:
    def __init__(self, decks=10_000):
        self.rng, self.games = np.random.default_rng(0), 0
        self.names = pa.array([f"deck-{number}" for number in range(decks)])
        self._states = decoded(lines(states(None))).states.select(STATE.schema.names).combine_chunks()
        self._game_of = self._states["game_id"].dictionary_encode().chunk(0).indices.to_numpy()

    def decks(self):
        """Each is a simulated deck with a few cards from others."""
        lists = [deckstrings.parse_deckstring(deck["code"]) for deck in sample("deck", 120)]
        pool = sorted({card for cards, *_ in lists for card, _ in cards})
        for number, name in enumerate(self.names.to_pylist()):
            cards, heroes, game_format, _ = lists[number % 120]
            mixed = dict(cards[3:]) | {int(card): 2 for card in self.rng.choice(pool, 3)}
            code = deckstrings.write_deckstring(list(mixed.items()), heroes, game_format)
            yield {"type": "deck", "run": "fireplace", "name": name, "code": code}

    def ids(self, count):
        """Scattered ids of 16 digits, so that no search can profit from their order."""
        numbers = np.arange(self.games, self.games + count, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        self.games += count
        return pa.array(numbers % np.uint64(2**52) + np.uint64(2**52)).cast(pa.string())

    def results(self, ids):
        """As rows of the ledger."""

        def drawn(values):
            return values.take(self.rng.integers(len(values), size=len(ids)))

        days = self.rng.integers(DAYS, size=1).repeat(len(ids)).astype("timedelta64[D]")
        columns = {
            "game_id": ids,
            "run": pa.repeat("fireplace", len(ids)),
            "winner": drawn(pa.array(["player", "opponent"])),
            "first": pa.repeat(True, len(ids)),
            **{f"{side}_deck": drawn(self.names) for side in ("player", "opponent")},
            **{f"{side}_bot": drawn(BOTS) for side in ("player", "opponent")},
            "played_at": np.datetime64(datetime.fromisoformat("2026-12-01"), "us") + days,
            "origin": pa.repeat("farm", len(ids)),
            "record": np.arange(len(ids)) + 1,
        }
        return pa.table(columns, TABLES["results"])

    def round(self):
        """The states of 1,246 new games, and their results."""
        ids = self.ids(int(self._game_of.max()) + 1)
        table = self._states.set_column(STATE.schema.names.index("game_id"), "game_id", ids.take(self._game_of))
        return table, self.results(ids)


def as_events(results):
    rows = results.drop_columns(["origin", "record", "played_at"]).to_pylist()
    return lines({"type": "result", **row} for row in rows)
