"""The states that every rival is given, in each shape, and the check that all give them the same scores."""

import argparse
import re
from collections import deque
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hearthcast.schemas.events import STATE
from hearthcast.stream.encoding.arrow import arrow_stream
from tests.support import SAMPLE, decoded

IN_FLIGHT, ARROW_STATES = 64, 1024
SHAPES = {
    "state": "One JSON state a message",
    "game": "One game a message, as JSON Lines",
    "arrow": f"Arrow, {ARROW_STATES:,} states a message",
}
FIRST_ID = 10_000_000
TOLERANCE = 1e-4

_GAME, _STATE = (re.compile(rb'(?<="%b":) *(\d+|"[^"]*")' % name) for name in (b"game_id", b"gamestate_id"))
_TURN = re.compile(rb'"turn": *(\d+)')


def command_line(description, rounds):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("states", type=Path, nargs="?", default=SAMPLE, help="labelled states to train on")
    parser.add_argument("--rows", type=Path, help="JSON Lines of states to score, if not the same")
    parser.add_argument("--rounds", type=int, default=rounds, help="turns of each rival")
    return parser


class Message(NamedTuple):
    key: bytes | None
    value: bytes
    states: range | list[int]
    """Their numbers in the workload."""


class Workload:
    """A file's games, played again and again under new ids, 64 at a time and a state of each in turn."""

    def __init__(self, options, size):
        games, self._texts = {}, []
        with pa.input_stream(options.rows or options.states) as file:
            lines = file.read().splitlines(keepends=True)
        for line in islice((line for line in lines if b'"gamestate_id"' in line), size):
            games.setdefault(_GAME.search(line)[1], []).append(len(self._texts))
            self._texts.append(line)
        self._templates = [
            _STATE.sub(b"%(state)d", _GAME.sub(b"%(game)d", line.replace(b"%", b"%%"), 1), 1) for line in self._texts
        ]
        self.size = size
        self._sources, self._games = np.array(list(islice(_interleaved(games.values()), size))).T
        self._turns = np.array([int(_TURN.search(line)[1]) for line in self._texts])
        self._first_scores = {}

    def lines(self, count=None):
        places = zip(self._sources[:count].tolist(), self._games.tolist(), strict=False)
        for number, (source, game) in enumerate(places):
            yield self._templates[source] % {b"state": FIRST_ID + number, b"game": FIRST_ID + game}

    @cached_property
    def _table(self):
        parts = (self._texts[start : start + 4096] for start in range(0, len(self._texts), 4096))
        return pa.concat_tables(decoded(*part).states.select(STATE.schema.names) for part in parts).combine_chunks()

    def tables(self, rows, count=None):
        for start in range(0, count := count or self.size, rows):
            numbers = np.arange(start, min(start + rows, count))
            table = self._table.take(self._sources[numbers])
            for name, ids in (("gamestate_id", numbers), ("game_id", self._games[numbers])):
                field = table.field(name)
                table = table.set_column(
                    table.column_names.index(name), field, pa.array(FIRST_ID + ids).cast(field.type)
                )
            yield table

    def messages(self, shape):
        if shape == "arrow":
            return [
                Message(None, arrow_stream(table), range(part * ARROW_STATES, part * ARROW_STATES + len(table)))
                for part, table in enumerate(self.tables(ARROW_STATES))
            ]
        keys, lines = [b"%d" % (FIRST_ID + game) for game in self._games.tolist()], list(self.lines())
        if shape == "state":
            return [Message(key, lines[number], range(number, number + 1)) for number, key in enumerate(keys)]
        games = {}
        for number, key in enumerate(keys):
            games.setdefault(key, []).append(number)
        as_they_end = sorted(games.items(), key=lambda game: game[1][-1])
        return [Message(key, b"".join(lines[one] for one in states), states) for key, states in as_they_end]

    def write(self, path, count=None):
        if path.suffix == ".parquet":
            with pq.ParquetWriter(path, self._table.schema) as writer:
                for table in self.tables(2**15, count):
                    writer.write(table)
        else:
            with path.open("wb") as file:
                file.writelines(self.lines(count))
        return path

    def check(self, rival, sent, scores):
        """Each state that was sent has one score, with its game and turn, and as any rival gave with this model.

        `scores` is a table of them.
        """
        numbers, games = (scores[name].cast(pa.int64()).to_numpy() - FIRST_ID for name in ("gamestate_id", "game_id"))
        if not np.array_equal(np.sort(numbers), np.sort(sent)):
            raise AssertionError(f"{rival.name} gave {len(numbers):,} scores, not one for each of {len(sent):,} states")
        sources, found = self._sources[numbers], scores["win_probability"].to_numpy()
        if (games != self._games[numbers]).any() or (scores["turn"].to_numpy() != self._turns[sources]).any():
            raise AssertionError(f"{rival.name} gave a score the wrong game or turn")
        first = self._first_scores.setdefault(rival.model, np.full(len(self._texts), np.nan))
        new = np.isnan(first[sources])
        first[sources[new]] = found[new]
        if not (gap := np.abs(found - first[sources]).max()) <= TOLERANCE:
            raise AssertionError(f"{rival.name} differs from an earlier score of the same state, by {gap:.2g}")


def _interleaved(games):
    """Without end, a state's line and its game's number."""
    waiting = ((number, iter(game)) for number, game in enumerate(cycle(games)))
    playing = deque(islice(waiting, IN_FLIGHT))
    while True:
        number, game = playing.popleft()
        if (source := next(game, None)) is None:
            playing.appendleft(next(waiting))
        else:
            yield source, number
            playing.append((number, game))
