"""A run's report."""

from collections.abc import Sequence

from hearthcast.batch.nightly.contest import Contest
from hearthcast.batch.nightly.plots import Interval, histogram, interval_plot
from hearthcast.batch.pages import page, table, tag
from hearthcast.schemas.registry import Comparison, NightlyRun

_EARLIER_RUNS = 14


def report_page(run: NightlyRun, contests: Sequence[Contest], earlier: Sequence[NightlyRun]) -> str:
    title = f"Nightly run of {run.finished_at:%Y-%m-%d %H:%M} UTC"
    ending = f"It failed after {run.seconds:.0f} s: {run.error}" if run.error else f"It took {run.seconds:.0f} s."
    parts = [tag("h1", title), tag("p", ending)]
    for contest in contests:
        parts += _section(contest)
        parts += _history(contest.verdict.kind, earlier)
    return page(title, parts)


def _section(contest: Contest) -> list[str]:
    verdict = contest.verdict
    parts = [
        tag("h2", f"Model of {verdict.kind}: {verdict.outcome}"),
        tag("p", f"{verdict.reason[:1].upper()}{verdict.reason[1:]}."),
    ]
    if not verdict.comparisons:
        return parts
    headings = ("Rival", "Games", "Candidate", "Rival's loss", "95% interval", "Margin", "Passed")
    parts += [
        table((), ((name, f"{count:,}") for name, count in verdict.counts.items())),
        tag("h3", "Log loss on held-out games"),
        table(headings, map(_row, verdict.comparisons)),
        interval_plot([_interval(_rival(one), one) for one in verdict.comparisons]),
        tag("p", "To pass, the dot must not be above zero, nor the interval beyond the dashed margin."),
    ]
    for one, differences in zip(verdict.comparisons, contest.differences, strict=True):
        parts += [tag("h3", f"Game by game, against the {one.role}"), histogram(differences)]
    return parts


def _history(kind: str, earlier: Sequence[NightlyRun]) -> list[str]:
    intervals = [
        _interval(f"{run.finished_at:%Y-%m-%d %H:%M}, {verdict.outcome}", verdict.comparisons[0])
        for run in earlier
        for verdict in run.verdicts
        if verdict.kind == kind and verdict.comparisons
    ]
    return [tag("h3", "Earlier candidates"), interval_plot(intervals[:_EARLIER_RUNS])] if intervals else []


def _rival(one: Comparison) -> str:
    return f"{one.role.capitalize()} {one.rival}"


def _interval(label: str, one: Comparison) -> Interval:
    return Interval(label, one.low, one.high, one.margin, one.passed)


def _row(one: Comparison) -> list[str]:
    losses, interval = (f"{one.candidate_loss:.4f}", f"{one.rival_loss:.4f}"), f"{one.low:+.4f} to {one.high:+.4f}"
    return [_rival(one), f"{one.games:,}", *losses, interval, f"{one.margin:g}", "Yes" if one.passed else "No"]
