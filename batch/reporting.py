"""What training and evaluation show in a terminal: progress on standard error, quality on standard output."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from hearthcast.schemas.manifest import Quality

log = logging.getLogger(__name__)


@contextmanager
def progress(rounds: int) -> Iterator[Callable[[int, str], None]]:
    """A bar in a terminal; elsewhere, a log line for each round."""
    console, logged = Console(stderr=True), -1
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=rounds)

        def report(done: int, doing: str) -> None:
            nonlocal logged
            bar.update(task, completed=done, description=doing)
            if done > logged and not console.is_terminal:
                log.info("Round %d of %d", done + 1, rounds)
                logged = done

        yield report


def print_quality(title: str, parts: Mapping[str, Quality]) -> None:
    """A row for each part, then the calibration of the first."""
    summary = _table("", "States", "AUC", "Log loss", "Brier", "Calibration error")
    for name, part in parts.items():
        figures = (part.auc, part.log_loss, part.brier, part.calibration_error)
        summary.add_row(name, f"{part.states:,}", *("-" if one is None else f"{one:.4f}" for one in figures))
    calibration = _table("Predicted", "Observed", "States")
    for one in next(iter(parts.values())).calibration:
        calibration.add_row(f"{one.predicted:.3f}", f"{one.observed:.3f}", f"{one.states:,}")
    Console(markup=False, highlight=False).print(title, summary, calibration)


def _table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, justify="right" if heading else "left")
    return table
