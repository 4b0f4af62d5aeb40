"""The default recipe for states against the paper's and a tuned LightGBM, on games that none of them saw.

Usage: python -m tests.benchmarks.state_accuracy DATA SIMULATOR...

Each simulator is a folder of DATA with files of events. Models are kept in build/bench/states until you delete them.
"""

import argparse
import logging
import time
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hearthcast.batch.evaluation.bootstrap import interval, resampled
from hearthcast.batch.evaluation.labelled import quality_of_all
from hearthcast.batch.labels import game_names
from hearthcast.batch.states.training import Recipe
from hearthcast.schemas.cards import load_cards
from hearthcast.schemas.ledger import PLAYERS
from hearthcast.stream.decoding.decoder import Events
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.file_scoring import FileRun
from hearthcast.stream.game_keys import game_keys
from hearthcast.stream.model.folder import load_model
from tests.benchmarks.paper_size import WORK, paper_size_blend
from tests.benchmarks.timing import print_table, seconds_a_call, spread
from tests.benchmarks.tuned_forest import tuned_forests

ALL_BUT = {"context": (), "state": PLAYERS, "no-active": (*PLAYERS, "active")}
"""The fields that are removed, from training and testing alike."""


def without(states, fields):
    for name in fields:
        states = states.set_column(
            states.column_names.index(name), states.field(name), pa.nulls(len(states), states[name].type)
        )
    return states


class Simulator:
    """Every thirteenth deck is held out with all its games, and so is a fifth of the other games."""

    def __init__(self, folder):
        self.name, self.folder = folder.name, folder
        events = list(FileRun(sorted(folder.glob("*.jsonl*"), key=lambda path: len(path.name))).decoded())
        self.states, results, self.decks = (
            pa.concat_tables(getattr(some, kind) for some in events) for kind in ("states", "results", "decks")
        )
        hidden = pa.array(sorted(self.decks["name"].to_pylist())[::13])

        def split(events):
            decks = np.any([pc.is_in(events[side], hidden) for side in ("player_deck", "opponent_deck")], axis=0)
            games = np.array([zlib.crc32(game.encode()) % 5 == 0 for game in events["game_id"].to_pylist()])
            return [events.filter(rows) for rows in (~decks & ~games, ~decks & games, decks)]

        (self.training, self.new_games, self.new_decks), self.results = split(self.states), split(results)[0]
        self.held_out = pa.concat_tables([self.new_games, self.new_decks])

    @cache  # noqa: B019
    def model(self, recipe, fields):
        folder = WORK / "states" / self.name / f"{recipe}-{fields}"
        if not folder.exists():
            started, plan = time.process_time(), Recipe(recipe)
            events = Events(without(self.training, ALL_BUT[fields]), self.results, self.decks, None)
            plan.train(plan.corpus_of([events], CardIndex(load_cards())), folder)
            logging.info("%s took %.0f CPU-seconds", folder, time.process_time() - started)
        return load_model(folder)

    def scores(self, recipe, fields, states, shown=None):
        blend = self.model(recipe, fields)
        return labelled(states, blend.predict(blend.featurize(without(states, ALL_BUT[shown or fields]))[0]))

    def papers_scores(self, states):
        """It reads none of the optional fields, so one model serves every row."""
        return self.scores("paper", "no-active", states)

    def lightgbm_scores(self):
        kept, featurize = WORK / "states" / self.name / "lightgbm.npy", self.model("best", "state").featurize
        if not kept.exists():
            games, labels = game_names(self.training).indices.to_numpy(), self.training["decision"].to_numpy()
            forests = tuned_forests(featurize(self.training)[0], featurize.names, labels, games)
            np.save(kept, [predict(featurize(self.held_out)[0]) for predict in forests])
        found = [labelled(self.held_out, chances) for chances in np.load(kept)]
        return max(found, key=lambda scores: quality_of_all([scores]).auc)


def labelled(states, chances):
    return pa.table({"chance": chances, "label": states["decision"], "game": game_keys(states)})


def comparison(name, rival, ours):
    theirs, quality = quality_of_all([rival]), quality_of_all([ours])
    low, high = interval(resampled(ours)["auc"] - resampled(rival)["auc"])
    return [
        name,
        f"{pc.count_distinct(ours['game']).as_py():,}",
        f"{theirs.auc:.4f} / {quality.auc:.4f}",
        f"{quality.auc - theirs.auc:+.4f} ({low:+.4f} to {high:+.4f})",
        f"{theirs.log_loss:.4f} / {quality.log_loss:.4f}",
        f"{theirs.calibration_error:.4f} / {quality.calibration_error:.4f}",
    ]


def comparisons(simulator, others):
    def against_the_paper(name, states, fields="state"):
        return comparison(name, simulator.papers_scores(states), simulator.scores("best", fields, states))

    games = simulator.held_out
    yield against_the_paper("The paper", games)
    yield against_the_paper("The paper, with no `active`", games, "no-active")
    yield against_the_paper("The paper, on the games of known decks", simulator.new_games)
    yield against_the_paper("The paper, on those of held-out decks", simulator.new_decks)
    if len(second := games.filter(pc.invert(games["first"]))):
        yield against_the_paper("The paper, on second seats", second)
    for other in others:
        yield against_the_paper(f"The paper, on all of {other.name}", other.states)
    alone = simulator.scores("best", "state", games)
    yield comparison("Tuned LightGBM", simulator.lightgbm_scores(), alone)
    yield comparison("State alone, with context", alone, simulator.scores("best", "context", games))
    yield comparison(
        "State alone, with context trained but removed", alone, simulator.scores("best", "context", games, "state")
    )


def times(simulators):
    """Microseconds a state on one core, in batches of 4,096, in turn with the paper-size blend."""
    first = simulators[0]
    blends = {"Paper-size blend": load_model(paper_size_blend(first.folder / "states.jsonl.zst"))}
    blends |= {
        f"Default, {one.name}, {fields}": one.model("best", fields)
        for one in simulators
        for fields in ("state", "context")
    }
    states, found = first.new_games.slice(0, 4096).combine_chunks(), {name: [] for name in blends}
    for _ in range(9):
        for name, blend in blends.items():
            matrix, _ = blend.featurize(states)
            calls = (lambda: blend.predict(matrix), lambda: blend.featurize(states))  # noqa: B023
            found[name].append([1e6 * seconds_a_call([call]) / len(states) for call in calls])
    papers = np.array(found["Paper-size blend"])[:, 0]
    for name, runs in found.items():
        model, features = np.array(runs).T
        yield [name, spread(model), spread(model / papers, 2), spread(features)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("simulators", nargs="+")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO)
    simulators = [Simulator(options.data / name) for name in options.simulators]
    for one in simulators:
        print(f"Trained on {len(one.training):,} states of {one.name}. Each pair is the rival's, then the default's.\n")
        rows = list(comparisons(one, [other for other in simulators if other is not one]))
        print_table(("Against", "Games", "AUC", "Gain (95% interval)", "Log loss", "Calibration error"), rows)
    print_table(("Blend", "Model, µs a state", "Of the paper-size blend's", "Features, µs"), list(times(simulators)))
