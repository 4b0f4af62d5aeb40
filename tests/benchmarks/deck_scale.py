"""Time, memory and error of `train decks` and `rate` on made-up leagues, up to 20,000 decks and 30 million games."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.csv

from tests.leagues import League
from tests.support import COMMAND

GAMES_A_DECK, UNPLAYED = 1500, 200


def run(*arguments):
    """CPU seconds, wall seconds and peak bytes."""
    started = time.perf_counter()
    process = subprocess.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss * 1024


def measure(decks, games, folder):
    league = League.of(decks + UNPLAYED, cards=600, bots=4)
    inputs = league.write(folder)
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    with pyarrow.csv.CSVWriter(
        folder / "games.csv", league.play_at_random(decks, 1).schema, write_options=options
    ) as file:
        for start in range(0, games, 10**6):
            file.write(league.play_at_random(decks, min(10**6, games - start), start, start))
    cpu, wall, peak = run("train", "decks", *inputs, "--games", folder / "games.csv", "--out", folder / "model")
    rating = run("rate", folder / "decks.json", "--model", folder / "model", "-o", folder / "rates.csv")[0]
    rates = pyarrow.csv.read_csv(folder / "rates.csv").sort_by("bot")["win_rate"].to_numpy().reshape(5, -1)[1:].T
    rows = np.r_[: min(decks, 200), decks : decks + UNPLAYED]
    errors = np.array([rates[row] - league.rates(np.arange(decks), [row])[0] for row in rows])
    played, unplayed = (100 * np.sqrt(np.mean(part**2)) for part in (errors[:-UNPLAYED], errors[-UNPLAYED:]))
    figures = f"{cpu:.0f} | {wall:.0f} | {peak / 1e9:.2f} | {played:.2f} | {unplayed:.2f} | {rating:.1f}"
    print(f"| {decks:,} | {games:,} | {figures} |", flush=True)


if __name__ == "__main__":
    print(
        "| Decks | Games | CPU s | Wall s | Peak GB | RMSE, played | RMSE, unplayed | `rate` on all, s |\n"
        + "|---" * 8
        + "|"
    )
    for size in map(int, sys.argv[1:] or (400, 5000, 10_000, 20_000)):
        with tempfile.TemporaryDirectory() as scratch:
            measure(size, size * GAMES_A_DECK if size > 400 else 300_000, Path(scratch))
