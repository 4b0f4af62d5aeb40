"""An endless series of numbered messages. Every state, result and bad record in it has a number of its own."""

import json
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hearthcast.schemas.events import STATE
from hearthcast.stream.encoding.arrow import arrow_stream
from tests.support import decoded, line, lines, whole_games

RUN = "fireplace"
STRIDE = 1000
"""State n is the (n % STRIDE)th of message n // STRIDE."""

_GAMES, _GAMES_AT_ONCE, _DECKS_AT_ONCE = 60, 16, 30
_OTHER = {"player": "opponent", "opponent": "player", "draw": "player"}


class Contents(NamedTuple):
    states: list[tuple[int, int | None, int]]
    """Each one's number, its game's, and which of the patterns it is."""
    others: list[dict]
    """Decks and results."""
    bad: list[dict]
    """What a worker must refuse."""
    conflicts: list[dict]
    """What the store must refuse."""


class _Played(NamedTuple):
    decks: list[dict]
    results: list[dict]
    patterns: list[dict]
    of_game: list[list[int]]


@cache
def played():
    """Simulated games, which are played again and again under new numbers."""
    events = whole_games(_GAMES)
    decks, results = ([event for event in events if event.get("type") == kind] for kind in ("deck", "result"))
    states = [event for event in events if "type" not in event]
    of_game = [list(rows) for _, rows in groupby(range(len(states)), lambda row: states[row]["game_id"])]
    return _Played(decks, results, states, of_game)


@cache
def _spellings():
    """Each pattern as JSON without its ids or its first brace, and all as a table."""
    bare = ({key: one[key] for key in one if key not in ("gamestate_id", "game_id")} for one in played().patterns)
    table = decoded(lines(played().patterns)).states.select(STATE.schema.names)
    return [json.dumps(state, separators=(",", ":")).encode()[1:] for state in bare], table.combine_chunks()


def is_arrow(number):
    return number % 3 == 2


def contents(number):
    """The last states of a game come in the next message, so a game spans partitions.

    The store counts a state with no game, and a reject, each time that it meets one: those show any replay.
    """
    decks, results, _, of_game = played()
    games = range(number * _GAMES_AT_ONCE, (number + 1) * _GAMES_AT_ONCE)
    earlier = range(max(games.start - _GAMES_AT_ONCE, 0), games.start)
    states = [(game, row) for game in earlier for row in of_game[game % _GAMES][-3:]]
    states += [(game, row) for game in games for row in of_game[game % _GAMES][:-3]]
    states.append((None, number % 500))
    numbered = [(number * STRIDE + place, game, row) for place, (game, row) in enumerate(states)]
    if is_arrow(number):
        return Contents(numbered, [], [], [])
    # An Arrow message holds only states, so its results come ahead of it.
    ended = range(games.start, games.stop + _GAMES_AT_ONCE * is_arrow(number + 1))
    others = [{**results[game % _GAMES], "game_id": game} for game in ended]
    conflicts = [{**others[0], "winner": _OTHER[others[0]["winner"]]}] if number % 6 == 0 else []
    if number % 3 == 1:
        others += decks[number // 3 * _DECKS_AT_ONCE :][:_DECKS_AT_ONCE]
    return Contents(numbered, others, [{"gamestate_id": f"bad-{number}", "turn": "never"}], conflicts)


def least_messages():
    """With fewer, some decks are still to come."""
    return 3 * len(played().decks) // _DECKS_AT_ONCE


def message(number):
    states, *rest = contents(number)
    texts, table = _spellings()
    if is_arrow(number):
        ids, games, rows = zip(*states, strict=True)
        table = table.take(np.array(rows))
        for name, values in (("gamestate_id", ids), ("game_id", games)):
            table = table.set_column(STATE.schema.names.index(name), name, pa.array(values))
        return arrow_stream(table)
    spelt = (b'{"gamestate_id":%d,"game_id":%b,%b\n' % (state, line(game), texts[row]) for state, game, row in states)
    return b"".join(spelt) + lines(event for events in rest for event in events)
