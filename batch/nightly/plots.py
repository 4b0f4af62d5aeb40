"""The report's plots, as inline SVG: it needs no script, so it shows under the server's CSP and from a file."""

from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from hearthcast.batch.nightly.step import PerGame

_WIDTH, _RIGHT, _AXIS = 720, 40, 48


class Interval(NamedTuple):
    label: str
    low: float
    high: float
    margin: float
    passed: bool


def interval_plot(intervals: Sequence[Interval]) -> str:
    """A row for each, with a mark at the margin that its upper end must not pass."""
    ends = [0, *(end for one in intervals for end in (one.low, one.high, one.margin))]
    height = 30 * len(intervals) + 10
    x, axis = _axis(min(ends), max(ends), 250, height)
    marks = []
    for row, one in enumerate(intervals):
        y, tone = 30 * row + 20, "good" if one.passed else "bad"
        marks += [
            f'<text x="0" y="{y + 4}">{escape(one.label)}</text>',
            f'<path class="{tone}" stroke-width="3" d="M{x(one.low)} {y}H{x(one.high)}"/>',
            f'<circle class="{tone}" r="4" cx="{x((one.low + one.high) / 2)}" cy="{y}"/>',
            f'<path class="margin" d="M{x(one.margin)} {y - 10}v20"/>',
        ]
    return _svg("Differences in log loss, with their intervals", height, [axis, *marks])


def histogram(differences: PerGame) -> str:
    """The outermost hundredth on each side is drawn in the last bar."""
    reach, height = max(float(np.abs(np.quantile(differences, [0.01, 0.99])).max()), 1e-4), 150
    counts, edges = np.histogram(differences.clip(-reach, reach), 40, (-reach, reach))
    x, axis = _axis(-reach, reach, _RIGHT, height)
    bars = [
        f'<path class="{"good" if low + high < 0 else "bad"}" stroke-width="0" '
        f'd="M{x(low) + 1} {height}v{-(height - 10) * count / counts.max():.1f}H{x(high)}V{height}z">'
        f"<title>{count:,} games</title></path>"
        for count, low, high in zip(counts, edges, edges[1:], strict=False)
    ]
    return _svg("Games by their difference in log loss", height, [axis, *bars])


def _axis(low: float, high: float, left: int, y: int) -> tuple[Callable[[float], float], str]:
    """The place of each value, and the axis with round ticks and a line at zero."""
    span = max(high - low, 1e-4)
    step = min(size for size in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(span / 6)) if size >= span / 6)
    first, last = int(np.floor(low / step)), int(np.ceil((low + span) / step))

    def x(value: float) -> float:
        return round(float(left + (value / step - first) / (last - first) * (_WIDTH - _RIGHT - left)), 1)

    ticks = "".join(
        f'<path class="{"grid" if tick else "zero"}" d="M{x(tick * step)} 0V{y + 4}"/>'
        f'<text class="tick" x="{x(tick * step)}" y="{y + 18}">{tick * step:.4g}</text>'
        for tick in range(first, last + 1)
    )
    title = "Candidate's log loss minus the rival's; below zero is better"
    return x, f'{ticks}<text class="tick" x="{(left + _WIDTH - _RIGHT) / 2}" y="{y + 38}">{title}</text>'


def _svg(title: str, height: int, parts: Sequence[str]) -> str:
    return f'<svg role="img" aria-label="{title}" viewBox="0 0 {_WIDTH} {height + _AXIS}">{"".join(parts)}</svg>'
