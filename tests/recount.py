"""An independent recount of events, in plain Python, and its comparison with what a server reports."""

from collections import Counter, defaultdict

from hearthstone import deckstrings

HEROES = {274: "Druid", 31: "Hunter", 637: "Mage", 671: "Paladin", 813: "Priest", 930: "Rogue"}
HEROES |= {1066: "Shaman", 893: "Warlock", 7: "Warrior"}


class Recount:
    """Takes simulated events, whose decks are all given by code."""

    def __init__(self, events, rejected=0, unnamed=0):
        self.rejected, self.unnamed = rejected, unnamed
        self.codes, self.results, self.states = {}, {}, set()
        for event in events:
            run = event.get("run", "default")
            if event.get("type") == "deck":
                self.codes[run, event["name"]] = event["code"]
            elif event.get("type") == "result":
                self.results.setdefault((run, str(event["game_id"])), event)
            else:
                self.states.add((run, str(event["game_id"]), str(event["gamestate_id"])))
        self.classes = {code: HEROES[deckstrings.parse_deckstring(code)[1][0]] for code in self.codes.values()}

    @property
    def summary(self):
        counts = {"states": len(self.states) + self.unnamed, "games": len(self.results), "decks": len(self.classes)}
        return {**counts, "rejected": self.rejected, "waiting_games": 0}

    def outcomes(self, key):
        """Wins, losses and draws, grouped by a function of each side of each game. None leaves a side out."""
        counts = defaultdict(Counter)
        for (run, _), result in self.results.items():
            for us, them in (("player", "opponent"), ("opponent", "player")):
                deck, other = (self.codes[run, result[f"{side}_deck"]] for side in (us, them))
                side = {"run": run, "deck": deck, "opponent": other, "bot": result[f"{us}_bot"]}
                side |= {"class": self.classes[deck], "opponent_class": self.classes[other]}
                side |= {
                    "first": result.get("first", True) == (us == "player"),
                    "day": result.get("played_at", "")[:10],
                }
                counts[key(side)][{us: "wins", them: "losses", "draw": "draws"}[result["winner"]]] += 1
        return {name: (one["wins"], one["losses"], one["draws"]) for name, one in counts.items() if name is not None}

    def check(self, server):
        assert server.get("/v1/summary") == self.summary
        decks = server.items("/v1/decks", min_games=1)
        codes = {deck["deck"]: deck["code"] for deck in decks}
        assert tallies(decks, "code") == self.outcomes(lambda side: side["deck"])
        assert tallies(server.items("/v1/matchups"), "player", "opponent") == self.outcomes(
            lambda side: (side["class"], side["opponent_class"])
        )
        by_deck = tallies(server.items("/v1/matchups", by="deck", top=200), "player", "opponent")
        assert {(codes[us], codes[them]): tally for (us, them), tally in by_deck.items()} == self.outcomes(
            lambda side: (side["deck"], side["opponent"])
        )
        for part, column in (("by_bot", "bot"), ("by_seat", "first"), ("by_opponent_class", "opponent_class")):
            expected = self.outcomes(lambda side, column=column: (side["deck"], side[column]))
            for deck in decks[::10]:
                found = tallies(server.get(f"/v1/decks/{deck['deck']}")[part], column)
                assert found == {value: tally for (code, value), tally in expected.items() if code == deck["code"]}
        games = server.items("/v1/games")
        assert sorted((game["run"], game["game_id"], game["winner"]) for game in games) == sorted(
            (*key, result["winner"]) for key, result in self.results.items()
        )
        joined = sum((run, game) in self.results for run, game, _ in self.states)
        assert sum(model["live"]["states"] for model in server.items("/v1/models") if model["live"]) == joined
        assert server.get("/v1/health")["sampled_states"] == len(self.states)


def tallies(items, *names):
    return {
        item[names[0]] if len(names) == 1 else tuple(item[name] for name in names): (
            item["wins"],
            item["losses"],
            item["draws"],
        )
        for item in items
    }
