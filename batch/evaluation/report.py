"""The report of `evaluate`."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from hearthcast.batch.evaluation.bootstrap import DRAWS, FIGURES, interval, resampled
from hearthcast.batch.evaluation.labelled import HEROES, quality_of_all
from hearthcast.batch.pages import page, table, tag
from hearthcast.schemas.manifest import Quality
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.model.blend import Blend

LAST_TURN, MAX_HEROES, LEAST_GAMES = 20, 12, 5

_MARGIN = 44


class _Measured(NamedTuple):
    games: int
    quality: Quality
    intervals: dict[str, tuple[float, float] | None]

    @classmethod
    def of(cls, labelled: pa.Table) -> "_Measured":
        games = pc.count_distinct(labelled["game"]).as_py() + labelled["game"].null_count
        draws = resampled(labelled) if games >= LEAST_GAMES else {}
        return cls(games, quality_of_all([labelled]), {name: interval(some) for name, some in draws.items()})

    def text(self, figure: str) -> str:
        value, ends = getattr(self.quality, figure), self.intervals.get(figure)
        return "-" if value is None else f"{value:.3f}" + (f" ({ends[0]:.3f} to {ends[1]:.3f})" if ends else "")

    def row(self, name: str) -> list[str]:
        return [name, f"{self.quality.states:,}", f"{self.games:,}", *map(self.text, FIGURES)]


def report_page(blend: Blend, labelled: pa.Table, files: Sequence[Path]) -> str:
    title, whole, headings = f"Model {blend.version}", _Measured.of(labelled), ("States", "Games", *FIGURES.values())
    turns = dict(_by(labelled, labelled["turn"].to_numpy().clip(0, LAST_TURN)))
    seats = [one.row("Moved first" if first else "Moved second") for first, one in _by(labelled, labelled["first"])]
    method = f"In brackets are 95% intervals, from {DRAWS} bootstrap draws of whole games."
    if unnamed := labelled["game"].null_count:
        method += f" {unnamed:,} states have no game_id and count as a game each, which makes the intervals too narrow."
    by_turn = [(turn, one.quality.auc, one.intervals.get("auc")) for turn, one in turns.items() if one.quality.auc]
    calibration = [(one.predicted, one.observed, None) for one in whole.quality.calibration]
    parts = [
        tag("h1", title),
        tag("p", f"On {', '.join(file.name for file in files)}. {method}"),
        _wide(table(("", *headings), [whole.row("All"), *seats[::-1]])),
        tag("h2", "ROC and calibration"),
        '<div class="pair">',
        _plot("Share of losing states above a score", "Share of winning states", _roc(labelled), dots=False),
        _plot("Predicted", "Observed", calibration),
        "</div>",
        tag("h2", "By turn"),
        _plot("Turn", "AUC", by_turn, width=840, last=LAST_TURN),
        _wide(
            table(("Turn", *headings), [one.row(f"{turn}{'+' * (turn == LAST_TURN)}") for turn, one in turns.items()])
        ),
        tag("h2", "AUC by hero pair"),
        tag("p", "The player's hero is on the left, and the opponent's above."),
        _wide(_hero_pairs(labelled, blend.featurize.cards)),
    ]
    return page(title, parts)


def _by(labelled: pa.Table, keys: ArrayLike) -> Iterator[tuple[int, _Measured]]:
    keys = np.asarray(keys)
    return ((int(key), _Measured.of(labelled.filter(keys == key))) for key in np.unique(keys))


def _hero_pairs(labelled: pa.Table, cards: CardIndex) -> str:
    def name(hero: str) -> str:
        card = cards.table.slice(cards.row_of(hero), 1).to_pylist()
        return f"{card[0]['card_class'].title()} ({hero})" if card and card[0]["type"] == "HERO" else hero

    counts = pc.value_counts(
        pa.chunked_array([chunk for side in HEROES for chunk in labelled[side].chunks])
    ).to_pylist()
    heroes = sorted((one["values"] for one in sorted(counts, key=lambda one: -one["counts"])[:MAX_HEROES]), key=name)
    ours, theirs = (
        pc.index_in(labelled[side], pa.array(heroes)).fill_null(-(MAX_HEROES**2)).to_numpy() for side in HEROES
    )
    cells = {pair: one.text("auc") for pair, one in _by(labelled, np.maximum(ours * len(heroes) + theirs, -1))}
    rows = [
        [name(hero), *(cells.get(row * len(heroes) + column, "-") for column in range(len(heroes)))]
        for row, hero in enumerate(heroes)
    ]
    return table(["", *map(name, heroes)], rows)


Spot = tuple[float, float, tuple[float, float] | None]
"""Its place, and any interval of its height."""


def _roc(labelled: pa.Table) -> list[Spot]:
    chances, labels = labelled["chance"].to_numpy(), labelled["label"].to_numpy().astype(np.float64)
    shares = [np.histogram(-chances, 200, (-1, 0), weights=weights)[0].cumsum() for weights in (1 - labels, labels)]
    if not all(share[-1] for share in shares):
        return []
    return [(0, 0, None), *((x, y, None) for x, y in zip(*(share / share[-1] for share in shares), strict=True))]


def _plot(across: str, up: str, spots: Sequence[Spot], width: int = 420, last: int = 1, dots: bool = True) -> str:
    """Heights run from 0 to 1, and places from 0 to `last`. Where that is 1 too, the diagonal is drawn."""
    height = 360

    def x(value: float) -> str:
        return f"{_MARGIN + value / last * (width - _MARGIN - 12):.1f}"

    def y(value: float) -> str:
        return f"{(1 - value) * (height - _MARGIN - 8) + 8:.1f}"

    marks = [f'<path class="margin" d="M{x(0)} {y(0)}L{x(1)} {y(1)}"/>'] if last == 1 else []
    for tick in np.linspace(0, 1, 6):
        marks += [
            f'<path class="grid" d="M{x(tick * last)} {y(0)}V{y(1)}M{x(0)} {y(tick)}H{x(last)}"/>',
            f'<text class="tick" x="{x(tick * last)}" y="{height - 28}">{tick * last:g}</text>',
            f'<text class="tick" x="30" y="{y(tick)}" dy="4">{tick:g}</text>',
        ]
    marks += [
        f'<text class="tick" x="{x(last / 2)}" y="{height - 8}">{escape(across)}</text>',
        f'<text class="tick" transform="translate(10 {y(0.5)}) rotate(-90)">{escape(up)}</text>',
        f'<polyline class="curve" points="{" ".join(f"{x(place)},{y(value)}" for place, value, _ in spots)}"/>',
    ]
    for place, value, ends in spots if dots else ():
        marks.append(f'<circle class="good" r="3" cx="{x(place)}" cy="{y(value)}"/>')
        if ends:
            marks.append(f'<path class="good" d="M{x(place)} {y(ends[0])}V{y(ends[1])}"/>')
    label = escape(f"{up} by {across.lower()}")
    return f'<svg role="img" aria-label="{label}" viewBox="0 0 {width} {height}">{"".join(marks)}</svg>'


def _wide(part: str) -> str:
    return f'<div class="wide">{part}</div>'
