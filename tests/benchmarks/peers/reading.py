"""From JSON or Arrow to the ids of some states, and their features."""

import gc

import numpy as np

from tests.benchmarks.peers.libraries import library

orjson = library("orjson")

_PARSED = 64
"""States that are held as Python objects at once, which keeps them in the cache."""

ID_COLUMNS = ("run", "game_id", "gamestate_id", "turn")


def settle():
    """Parsed JSON has no cycles, and looking for them would take longer than parsing."""
    gc.collect()
    gc.disable()


def read_json(model, lines):
    """The run, game, id and turn of each state, and the matrix."""
    ids, parts = [], []
    for start in range(0, len(lines), _PARSED):
        states = list(map(orjson.loads, lines[start : start + _PARSED]))
        ids += [
            (one.get("run", "default"), str(one["game_id"]), str(one["gamestate_id"]), one["turn"]) for one in states
        ]
        parts.append(model.features.of_objects(states))
        states.clear()
    return ids, np.concatenate(parts, 1)


def ids_of(table):
    return zip(*(table[name].to_numpy(zero_copy_only=False).tolist() for name in ID_COLUMNS), strict=True)
