"""Reads a table of win rates: `deck,win_rate`, with `games` and `bot` if they are known."""

import logging
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.batch.decks.evidence import Evidence, Roster
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decoding.sheets import Rows, Sheet

log = logging.getLogger(__name__)

ASSUMED_GAMES = 1000

_RATE = r"(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?"
_PERCENT = "[ \u00a0\u202f]?%"
_SPELLINGS = {
    "deck": ("deck", "deck_code", "code", "deckstring", "deck_name", "deckname", "name"),
    "win_rate": ("win_rate", "winrate", "rate"),
    "games": ("games", "games_played", "total_games", "n_games", "num_games", "matches"),
    "bot": ("bot", "agent", "ai"),
}
_NO_WIN_RATE = f"^({'|'.join(_SPELLINGS['games'])}|wins|won|count|rank)$|^los[set]"
"""Headings of numbers that would pass for percentages."""


def read_rates(path: Path, roster: Roster) -> Evidence:
    """Rows for one list and bot are pooled. A deck's row for all bots gives way to its rows for each."""
    rows = _read(Sheet(path), roster)
    rates, games = _rates(rows), np.full(len(rows.lines), float(ASSUMED_GAMES))
    if "games" in rows:
        counts = rows.matching("games", r"\d{1,15}([.,]00?)?", "write a whole number, with no separator of thousands")
        games = pc.replace_substring(counts, ",", ".").cast(pa.float64()).to_numpy()
    else:
        log.info("%s has no `games` column; each rate counts as %s games", path, f"{ASSUMED_GAMES:,}")
    decks = []
    for line, name in zip(rows.lines, rows.ids("deck").to_pylist(), strict=True):
        try:
            decks.append(roster.deck(name))
        except HearthcastError as error:
            raise HearthcastError(f"{path}:{line}: {error}") from None
    if "bot" in rows:
        rows.require_one_spelling("bot", {})
    bots = rows.ids("bot").to_pylist() if "bot" in rows else [""] * len(decks)
    if "games" not in rows:
        firsts: dict[tuple[str, str], int] = {}
        given = enumerate(zip(rows["deck"].to_pylist(), bots, strict=True))
        once = [rates[firsts.setdefault(pair, row)] == rates[row] for row, pair in given]
        rows.require("deck", once, "it has another rate above; add a `bot` or a `games` column to tell them apart")
    by_bot = {deck for deck, bot in zip(decks, bots, strict=True) if bot}
    kept = [row for row, deck in enumerate(decks) if games[row] and (bots[row] or deck not in by_bot)]
    if not kept:
        raise HearthcastError(f"{path}: holds no rate that has any games")
    pairs, entrant = np.unique([(decks[row], roster.bot(bots[row])) for row in kept], axis=0, return_inverse=True)
    wins, played = (np.bincount(entrant, values[kept]).astype(np.float64) for values in (rates * games, games))
    return Evidence(roster.decks, list(roster.bots), pairs[:, 0], pairs[:, 1], wins, played)


def _read(sheet: Sheet, roster: Roster) -> Rows:
    layout = sheet.under_header(_SPELLINGS, ["deck", "win_rate"])
    if not layout and (table := sheet.headless(lambda cell: roster.knows(cell) or _is_rate(cell))):
        kinds = ["deck" if roster.knows(cell) else "number" if _is_number(cell) else "text" for cell in table.example]
        unnamed = len(table.above) != table.width
        if kinds[1:] == ["number"] and (unnamed or not re.search(_NO_WIN_RATE, table.above[1])):
            layout = table.named(["deck", "win_rate"])
        elif unnamed and kinds == ["deck", "number", "number"] and _is_rate(table.example[1]):
            layout = table.named(["deck", "win_rate", "games"])
        elif unnamed and kinds == ["text", "deck", "number"]:
            layout = table.named(["bot", "deck", "win_rate"])
    if not layout:
        raise HearthcastError(f"{sheet.path}: cannot tell its columns apart; add a header such as deck,win_rate,games")
    return sheet.whole(layout)


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(f"{_RATE}({_PERCENT})?", cell, re.IGNORECASE))


def _is_rate(cell: str) -> bool:
    return _is_number(cell) and not cell.isdigit()


def _rates(rows: Rows) -> NDArray[np.float64]:
    """A table with no % sign is in percent if it has a rate over 1. What could be either is refused."""
    cells = rows.matching("win_rate", f"{_RATE}({_PERCENT})?", "write a fraction such as 0.52, or a percentage")
    signed = np.asarray(pc.ends_with(cells, "%"))
    numbers = pc.replace_substring(pc.replace_substring_regex(cells, _PERCENT, ""), ",", ".")
    values: NDArray[np.float64] = numbers.cast(pa.float64()).to_numpy()
    rows.require("win_rate", values <= 100, "no rate is over 100%")
    if (values <= 1).all():
        rows.require(
            "win_rate",
            ~signed | (values == 0),
            "no rate is over 1%, so these may be fractions with a % sign; give all as fractions, with no sign",
        )
    if bare := (large := ~signed & (values > 1)).any():
        rows.require(
            "win_rate",
            signed | (values == 0) | (values > 1),
            f"line {rows.lines[large][0]} has a rate over 1, so this may be a fraction or a percentage; "
            "give all as fractions, or with % signs",
        )
        log.info("%s has rates over 1, so all are read as percentages", rows.path)
    return np.where(signed | bare, values / 100, values)
