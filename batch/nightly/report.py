"""A run's report: one HTML page that loads nothing else."""

from collections.abc import Iterable, Sequence
from html import escape

from hearthcast.batch.nightly.contest import Contest
from hearthcast.batch.nightly.plots import Interval, histogram, interval_plot
from hearthcast.schemas.registry import Comparison, NightlyRun

_EARLIER_RUNS = 14
_STYLE = """
:root { color-scheme: light dark; --good: #2a8f6b; --bad: #d0603a; --line: #8884; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 880px; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid var(--line); }
p { overflow-wrap: anywhere; }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; }
th, td { padding: 0.3rem 1rem 0.3rem 0; border-bottom: 1px solid var(--line); text-align: left; }
svg { width: 100%; font-size: 12px; }
text { fill: currentcolor; }
.tick { text-anchor: middle; opacity: 0.75; }
.grid { stroke: var(--line); }
.zero { stroke: currentcolor; opacity: 0.6; }
.margin { stroke: currentcolor; stroke-width: 2; stroke-dasharray: 3 2; }
.good { fill: var(--good); stroke: var(--good); }
.bad { fill: var(--bad); stroke: var(--bad); }
"""


def report_page(run: NightlyRun, contests: Sequence[Contest], earlier: Sequence[NightlyRun]) -> str:
    title = f"Nightly run of {run.finished_at:%Y-%m-%d %H:%M} UTC"
    ending = f"It failed after {run.seconds:.0f} s: {run.error}" if run.error else f"It took {run.seconds:.0f} s."
    parts = [_tag("h1", title), _tag("p", ending)]
    for contest in contests:
        parts += _section(contest)
        parts += _history(contest.verdict.kind, earlier)
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<link rel="icon" href="data:,">{_tag("title", title)}<style>{_STYLE}</style>{"".join(parts)}</html>\n'
    )


def _section(contest: Contest) -> list[str]:
    verdict = contest.verdict
    parts = [
        _tag("h2", f"Model of {verdict.kind}: {verdict.outcome}"),
        _tag("p", f"{verdict.reason[:1].upper()}{verdict.reason[1:]}."),
    ]
    if not verdict.comparisons:
        return parts
    headings = ("Rival", "Games", "Candidate", "Rival's loss", "95% interval", "Margin", "Passed")
    parts += [
        _table((), ((name, f"{count:,}") for name, count in verdict.counts.items())),
        _tag("h3", "Log loss on held-out games"),
        _table(headings, map(_row, verdict.comparisons)),
        interval_plot([_interval(_rival(one), one) for one in verdict.comparisons]),
        _tag("p", "To pass, the dot must not be above zero, nor the interval beyond the dashed margin."),
    ]
    for one, differences in zip(verdict.comparisons, contest.differences, strict=True):
        parts += [_tag("h3", f"Game by game, against the {one.role}"), histogram(differences)]
    return parts


def _history(kind: str, earlier: Sequence[NightlyRun]) -> list[str]:
    intervals = [
        _interval(f"{run.finished_at:%Y-%m-%d %H:%M}, {verdict.outcome}", verdict.comparisons[0])
        for run in earlier
        for verdict in run.verdicts
        if verdict.kind == kind and verdict.comparisons
    ]
    return [_tag("h3", "Earlier candidates"), interval_plot(intervals[:_EARLIER_RUNS])] if intervals else []


def _rival(one: Comparison) -> str:
    return f"{one.role.capitalize()} {one.rival}"


def _interval(label: str, one: Comparison) -> Interval:
    return Interval(label, one.low, one.high, one.margin, one.passed)


def _row(one: Comparison) -> list[str]:
    losses, interval = (f"{one.candidate_loss:.4f}", f"{one.rival_loss:.4f}"), f"{one.low:+.4f} to {one.high:+.4f}"
    return [_rival(one), f"{one.games:,}", *losses, interval, f"{one.margin:g}", "Yes" if one.passed else "No"]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[_tag("th", text) for text in headings], *([_tag("td", text) for text in row] for row in rows)]
    return f"<table>{''.join('<tr>' + ''.join(cells) + '</tr>' for cells in lines if cells)}</table>"


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"
