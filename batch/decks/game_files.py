"""Reads games from files: the AAIA'18 layout, a table with the fields of results, or events."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hearthcast.batch.decks.evidence import Roster
from hearthcast.batch.spool import Spool
from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.events import RESULT
from hearthcast.stream.decks.files import deck_of
from hearthcast.stream.decoding.files import is_parquet
from hearthcast.stream.decoding.opening import STDIN, open_stream, reading
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.decoding.sheets import Rows, Sheet

_CHALLENGE = ("game_id", "player_bot", "player_deck", "opponent_bot", "opponent_deck", "winner")
_NEEDED = ("player_deck", "opponent_deck", "winner")
_OUTCOMES = {"player_0 won": "player", "player_1 won": "opponent"}
_WINNERS = _OUTCOMES | {one: one for one in ("player", "opponent", "draw")}


def read_games(paths: Sequence[Path], roster: Roster) -> Iterator[pa.Table]:
    """Deck events among them go to the roster."""
    events = [path for path in paths if is_parquet(path) or _holds_json(path)]
    if events:
        yield from _from_events(events, roster)
    bots: dict[str, str] = {}
    for path in paths:
        if path not in events:
            yield from (_results(rows, bots) for rows in _rows_of(Sheet(path), roster))


def _holds_json(path: Path) -> bool:
    with reading(path):
        if path == STDIN:
            head = open_stream(path).peek(256)
        else:
            with open_stream(path) as stream:
                head = stream.read(256)
    return bool(re.match(rb"(\xef\xbb\xbf)?[\s\[]*\{", head))


def _from_events(paths: Sequence[Path], roster: Roster) -> Iterator[pa.Table]:
    """Results wait on disk, since a deck may be defined after its games."""
    from hearthcast.stream.file_scoring import FileRun

    files, spool = FileRun(paths), Spool()
    for events in files.decoded():
        spool.append(events.results.select(RESULT.schema.names))
        for event in events.decks.to_pylist(maps_as_pydicts="lossy"):
            try:
                roster.define(deck_of(event, roster.lists))
            except (ValueError, Fault) as error:
                raise HearthcastError(f"the deck {event['name']!r}: {error}") from None
    if files.rejected:
        raise HearthcastError(f"{files.rejected:,} records were rejected; fix them first")
    yield from spool
    spool.close()


def _rows_of(sheet: Sheet, roster: Roster) -> Iterator[Rows]:
    layout = sheet.under_header({name: [name] for name in RESULT.schema.names}, _NEEDED)
    # The challenge has no header, and those that people add are in their own language.
    if not layout and (table := sheet.headless(lambda cell: cell.lower() in _OUTCOMES or roster.knows(cell))):
        names = [*[""] * (len(table.example) == len(_CHALLENGE) + 1 and table.example[0].isdigit()), *_CHALLENGE]
        contrary = any(ours != theirs in _CHALLENGE for ours, theirs in zip(names, table.above, strict=False))
        layout = table.named(names) if len(table.example) == len(names) and not contrary else None
    if not layout:
        raise HearthcastError(
            f"{sheet.path}: games must be like `100001;A1;deck1;A2;deck2;PLAYER_0 WON`, "
            f"have a header with {', '.join(_NEEDED)}, or be JSON events from the first line on"
        )
    return sheet.rows(layout)


def _results(rows: Rows, bots: dict[str, str]) -> pa.Table:
    for name in ("player_bot", "opponent_bot"):
        if name in rows:
            rows.require_one_spelling(name, bots)
    winners = pc.index_in(pc.utf8_lower(rows["winner"]), pa.array(_WINNERS))
    rows.require("winner", winners.is_valid(), "write PLAYER_0 WON, PLAYER_1 WON, player, opponent or draw")
    nothing = pa.nulls(len(winners), pa.string())
    columns = {name: rows.ids(name) if name in rows else nothing for name in RESULT.schema.names}
    for name in ("game_id", *_NEEDED[:2]):
        if name in rows:
            rows.require(name, pc.greater(pc.binary_length(rows[name]), 0), "every game needs one")
    if "game_id" not in rows:
        columns["game_id"] = pc.binary_join_element_wise(str(rows.path), pa.array(rows.lines).cast(pa.string()), ":")
    columns["run"] = pc.if_else(pc.equal(columns["run"], ""), "default", columns["run"]).fill_null("default")
    columns["winner"] = pa.array(_WINNERS.values()).take(winners)
    columns["first"] = np.ones(len(winners), np.bool_)
    if "first" in rows:
        flags = rows.matching("first", "true|false|[01]([.,]00?)?|", "write true or false")
        columns["first"] = pc.invert(pc.match_substring_regex(flags, "^[fF0]"))
    days = columns["played_at"]
    if "played_at" in rows:
        days = pc.strptime(pc.utf8_slice_codeunits(days, 0, 10), "%Y-%m-%d", "us", error_is_null=True)
        rows.require("played_at", pc.or_(days.is_valid(), pc.equal(rows["played_at"], "")), "start it like 2027-01-31")
    columns["played_at"] = days.cast(pa.timestamp("us"))
    return pa.table(columns).cast(RESULT.schema)
