"""Plays the packaged games into a server, as a farm would, and shows what came of them."""

import json
import threading
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table

from hearthcast.batch.nightly.decks import train_decks
from hearthcast.batch.nightly.job import run_nightly
from hearthcast.batch.nightly.settings import Settings
from hearthcast.batch.nightly.stores import LiveStore
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.api.client import answer_of, post_events
from hearthcast.stream.registry.kinds import DECKS

GAMES = Path(__file__).with_name("games.jsonl.zst")

_LIVE_GAMES, _TABLES = 240, 12
"""How many games are played out at a pace to watch, and how many at once."""
_MOVE_SECONDS = 1
_GAMES_A_REQUEST = 100
_SWAP_SECONDS = 60
_TOP = 12
_ON_PREDICTIONS = "Predictions weigh all five bots equally; most of these games were played by two."


class _Head(msgspec.Struct):
    type: str = "state"
    run: str = ""
    game_id: int | None = None


def replay(url: str, exit_after: bool, stop: threading.Event) -> None:
    """Most games are sent at once. The last few are then played move by move, unless `exit_after`."""
    print(f"The dashboard is at {url}", flush=True)
    others, games = _read_games()
    live = [] if exit_after else [games.pop() for _ in range(_LIVE_GAMES)]
    post_events(url, b"".join(others))
    for start in range(0, len(games), _GAMES_A_REQUEST):
        if stop.is_set():
            return
        post_events(url, b"".join(line for game in games[start : start + _GAMES_A_REQUEST] for line in game))
    _learn_decks(url, stop)
    if stop.is_set():
        return
    _print_tier_list(url)
    if exit_after:
        return
    print(f"{len(live)} more games are being played now. Watch at {url}; Ctrl-C stops.", flush=True)
    for moves in _moves(live):
        if stop.wait(_MOVE_SECONDS):
            return
        post_events(url, moves)
    stop.wait()


def _read_games() -> tuple[list[bytes], list[list[bytes]]]:
    """The decks and the results that have no states; and each other game's states, with its result last."""
    games = defaultdict(list)
    others = []
    for line in pa.input_stream(GAMES).read().splitlines(keepends=True):
        head = msgspec.json.decode(line, type=_Head)
        if head.type == "state" or (head.run, head.game_id) in games:
            games[head.run, head.game_id].append(line)
        else:
            others.append(line)
    return others, list(games.values())


def _moves(games: list[list[bytes]]) -> Iterator[bytes]:
    waiting = [deque(game) for game in games]
    playing: list[deque[bytes]] = []
    while waiting or playing:
        if waiting and len(playing) < _TABLES:
            playing.append(waiting.pop())
        yield b"".join(game.popleft() for game in playing)
        playing = [game for game in playing if game]


def _get(url: str, path: str) -> Any:
    with answer_of(url, path, "ask") as answer:
        return json.load(answer)


def _learn_decks(url: str, stop: threading.Event) -> None:
    """A nightly run for decks alone, as these few states could not improve on the starter; and the server's swap."""
    run = run_nightly(LiveStore(url), None, Settings(), {DECKS: train_decks})
    if run.error:
        raise HearthcastError(f"the nightly run failed: {run.error}")
    for verdict in run.verdicts:
        print(f"Nightly run, {verdict.kind}: {verdict.outcome}: {verdict.reason}", flush=True)
    for _ in range(_SWAP_SECONDS * 10):
        if _get(url, "/v1/decks?limit=1")["items"][0]["predicted"] is not None or stop.wait(0.1):
            return
    raise HearthcastError("the server has not taken up a deck model")


def _print_tier_list(url: str) -> None:
    counts = _get(url, "/v1/summary")
    table = Table("Tier", "Deck", "Class", "Win rate", "95% interval", "Games", "Predicted", box=box.SIMPLE_HEAD)
    for deck in _get(url, f"/v1/decks?limit={_TOP}")["items"]:
        rates = f"{deck['win_rate']:.1%}", f"{deck['low']:.1%} to {deck['high']:.1%}"
        table.add_row(
            str(deck["tier"]), deck["name"], deck["class"], *rates, str(deck["games"]), f"{deck['predicted']:.1%}"
        )
    title = f"\nScored {counts['states']:,} states. The best decks, over {counts['games']:,} games:"
    Console(markup=False, highlight=False).print(title, table, _ON_PREDICTIONS)
