"""Sample games, and ways to drive the product as its users do."""

import csv
import io
import json
import re
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import pyarrow as pa

from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.decoder import PLACE, decode

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "batch/demo/games.jsonl.zst"
PAPER_MODEL = ROOT / "tests/batch/stored/states-format-1"
COMMAND = str(Path(sys.executable).with_name("hearthcast"))


@cache
def _sample_lines():
    lines = pa.input_stream(SAMPLE).read().splitlines()
    return {
        "deck": [line for line in lines if line.startswith(b'{"type":"deck"')],
        "result": [line for line in lines if line.startswith(b'{"type":"result"')],
        "state": [line for line in lines if not line.startswith(b'{"type"')],
    }


def sample(kind, count=None, start=0):
    """Fresh copies of some simulated events."""
    return [json.loads(line) for line in _sample_lines()[kind][start:][:count]]


def states(count, start=0):
    return sample("state", count, start)


def whole_games(count, start=0):
    """All decks of the Fireplace run, then some of its games: each one's states, and its result."""
    results = [result for result in sample("result") if result["run"] == "fireplace"][start:][:count]
    wanted = {b'"game_id":%d,' % result["game_id"]: result for result in results}
    played = {key: [] for key in wanted}
    for text in _sample_lines()["state"]:
        if (key := re.search(rb'"game_id":\d+,', text)[0]) in played:
            played[key].append(json.loads(text))
    return [*sample("deck", 120), *(event for key, result in wanted.items() for event in [*played[key], result])]


def busy_state():
    """A state with minions on both boards, and a minion first in its hand."""
    for state in states(500):
        hand, boards = (
            state["player"]["hand"],
            [state[side]["played_cards"] for side in ("player", "opponent")],
        )
        if all(boards) and hand and hand[0]["type"] == "MINION":
            return state
    raise AssertionError("the sample has no such state")


def cards_of(state):
    return [*state["player"]["hand"], *state["player"]["played_cards"], *state["opponent"]["played_cards"]]


def line(event):
    return json.dumps(event).encode()


def lines(events):
    return b"".join(line(event) + b"\n" for event in events)


def table_of(events):
    """Events as Arrow would guess them, which is not Hearthcast's own schema."""
    return pa.Table.from_struct_array(pa.array(events))


def decoded(*messages):
    return decode(Batch.of_messages(messages))


def rows(table):
    return table.drop_columns(list(PLACE)).to_pylist()


def hearthcast(*arguments, status=0, **options):
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, timeout=600, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return result
