"""Fills in the AAIA'18 challenge's submission: a line for each bot and deck, with its rate in percent."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decks.files import NamedDeck, loose_id
from hearthcast.stream.decks.matchups import Entrants
from hearthcast.stream.decks.model import DeckModel
from hearthcast.stream.decoding.sheets import Sheet
from hearthcast.stream.encoding.text import concatenate, csv_strings, whole_text

log = logging.getLogger(__name__)


def filled_template(path: Path, model: DeckModel, decks: Sequence[NamedDeck], field: Entrants | None) -> bytes:
    """In the template's order, and as the challenge wants it: with semicolons and no header."""
    numbers: dict[str, int] = {}
    for number, one in enumerate(decks):
        if decks[numbers.setdefault(one.name, number)].deck.id != one.deck.id:
            raise HearthcastError(f"the deck name {one.name!r} is given to two different lists")
    sheet, known = Sheet(path), set(map(loose_id, numbers))
    table = sheet.headless(lambda cell: loose_id(cell) in known or bool(re.fullmatch(r"\d+[.,]\d+", cell)))
    if not table or len(table.example) not in (2, 3):
        raise HearthcastError(f"{path}: a template's lines must be like `A1;deck115853;50.0`, and name the decks given")
    rows = sheet.whole(table.named(["bot", "deck"]))
    names, bots = _as_known(rows["deck"].to_pylist(), numbers), _as_known(rows["bot"].to_pylist(), model.bots)
    rows.require("deck", [name in numbers for name in names], "no deck given has that name")
    if unknown := sorted(set(bots) - set(model.bots)):
        log.warning("The model has no games of %s; their lines get the rate over all bots", ", ".join(unknown))
    columns = [model.column_of(None if bot in unknown else bot) for bot in bots]
    rates = model.rates(model.belief_of([one.deck for one in decks]), field)[
        [numbers[name] for name in names], columns, 0
    ]
    percent = pa.array(np.round(100 * rates, 3))
    return whole_text(concatenate(csv_strings(pa.array(bots)), ";", csv_strings(pa.array(names)), ";", percent, "\n"))


def _as_known(cells: list[str], known: Iterable[str]) -> list[str]:
    """Each cell as the known name that it spells, if there is just one."""
    alike = defaultdict(list)
    for name in known:
        alike[loose_id(name)].append(name)
    return [found[0] if len(found := alike[loose_id(cell)]) == 1 else cell for cell in cells]
