"""Recounts what was published, in plain Python, and compares the scores, the dead letters and the store with that."""

import json
from collections import Counter

import duckdb

from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.scoring import score_batch
from tests.faults.messages import RUN, contents, played
from tests.recount import Recount
from tests.support import lines

_TOLERANCE = 1e-4


class Checker:
    """`times` says how often each message was published. `findings` stays empty if all is well."""

    def __init__(self, times, models):
        self.findings = Counter()
        self.states, self.bad, self.conflicts, self._patterns, self._others = Counter(), Counter(), Counter(), {}, []
        for number, count in sorted(times.items()):
            states, others, bad, conflicts = contents(number)
            self._others += others
            for state, game, pattern in states:
                self.states[state], self._patterns[state] = count, (game, pattern)
            self.bad.update({record["gamestate_id"]: count for record in bad})
            self.conflicts.update({str(result["game_id"]): count for result in conflicts})
        batch = Batch.of_messages([lines(played().patterns)])
        self._chances = {one.version: score_batch(one, batch).scores["win_probability"].to_pylist() for one in models}
        self.models_met = set()

    def note(self, finding, count):
        self.findings += {finding: count}

    def compare(self, what, expected, found):
        self.note(f"{what} lost", (expected - found).total())
        self.note(f"{what} doubled", (found - expected).total())

    def check_scores(self, messages):
        def rows():
            for game in (json.loads(message.value) for message in messages):
                for one in game["scores"]:
                    yield game["run"], game["game_id"], one["gamestate_id"], game["model"], one["win_probability"]

        self._check_scores("scores", self.states, rows())

    def check_letters(self, messages):
        """The store's own letters may be repeats, which their origins must then show."""
        bad, conflicts = Counter(), set()
        for letter in (json.loads(message.value) for message in messages):
            record = json.loads(letter["payload"])
            if letter["reason"] == "conflict":
                conflicts.add((record["game_id"], *letter["origin"].values()))
            else:
                bad[record["gamestate_id"]] += 1
        self.compare("dead letters", self.bad, bad)
        self.compare("the store's letters", self.conflicts, Counter(game for game, *_ in conflicts))

    def check_store(self, server):
        """Its counts, then each state's score and sample, then every figure of every deck."""
        named = Counter(state for state, (game, _) in self._patterns.items() if game is not None)
        unnamed = self.states.total() - sum(self.states[state] for state in named)
        states = ({"run": RUN, "game_id": self._patterns[state][0], "gamestate_id": state} for state in named)
        recount = Recount([*self._others, *states], self.bad.total() + self.conflicts.total(), unnamed)
        self.summary = server.get("/v1/summary")
        for name, count in recount.summary.items():
            self.note(f"the store's {name} miscounted", abs(self.summary[name] - count))

        snapshot = server.http.post("/v1/snapshots", timeout=900).raise_for_status().json()["path"]
        with duckdb.connect(snapshot, read_only=True) as copy:
            query = "SELECT run, game_id, gamestate_id, model, win_probability FROM scores JOIN curves USING (opened)"
            self._check_scores("stored scores", named, copy.execute(query).fetchall())
            sampled = copy.execute("SELECT gamestate_id::BIGINT FROM sampled_states").fetchall()
        self.compare("sampled states", named, Counter(state for (state,) in sampled))
        if not self.findings:
            recount.check(server)

    def _check_scores(self, what, expected, rows):
        found, wrong = Counter(), 0
        for run, game, state, model, chance in rows:
            found[int(state)] += 1
            its_game, pattern = self._patterns[int(state)]
            wrong += (run, game and int(game)) != (RUN, its_game)
            wrong += not abs(chance - self._chances[model][pattern]) <= _TOLERANCE
            self.models_met.add(model)
        self.compare(what, expected, found)
        self.note(f"{what} wrong", wrong)
