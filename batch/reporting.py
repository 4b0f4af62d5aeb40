"""What training and evaluation show in a terminal: progress on standard error, quality on standard output."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from hearthcast.schemas.manifest import DeckManifest, Quality
from hearthcast.stream.process.terminal import printable

log = logging.getLogger(__name__)

Report = Callable[[int, str], None]
"""Takes the number of a round, from 0, and what is being done in it."""


@contextmanager
def progress(rounds: int) -> Iterator[Report]:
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


@contextmanager
def stages() -> Iterator[Callable[[str], None]]:
    """A spinner in a terminal; elsewhere, a log line for each stage. What follows a comma is detail."""
    console, last = Console(stderr=True), ""
    with console.status("") as spinner:

        def report(doing: str) -> None:
            nonlocal last
            spinner.update(doing)
            if (stage := doing.partition(",")[0]) != last and not console.is_terminal:
                log.info("%s", stage.capitalize())
            last = stage

        yield report


def print_deck_quality(manifest: DeckManifest) -> None:
    console, training = Console(markup=False, highlight=False), manifest.training
    source = f"{training.games:,} games" if training.source == "games" else "the rates"
    console.print(f"Model {manifest.version}: {source} of {training.played_decks:,} decks")
    if quality := manifest.evaluation:
        table = _table("Held-out decks", "RMSE", "Of the bot's mean", "Sampling noise", "In 95% interval")
        errors = (
            f"{100 * one:.2f} points" for one in (quality.error, quality.error_of_the_mean, quality.sampling_noise)
        )
        table.add_row(f"{quality.decks:,}", *errors, f"{quality.coverage:.0%}")
        console.print(table)


def print_quality(title: str, parts: Mapping[str, Quality]) -> None:
    """A row for each part, then the calibration of the first."""
    summary = _table("", "States", "AUC", "Log loss", "Brier", "Calibration error")
    for name, part in parts.items():
        figures = (part.auc, part.log_loss, part.brier, part.calibration_error)
        summary.add_row(name, f"{part.states:,}", *("-" if one is None else f"{one:.4f}" for one in figures))
    calibration = _table("Predicted", "Observed", "States")
    for one in next(iter(parts.values())).calibration:
        calibration.add_row(f"{one.predicted:.3f}", f"{one.observed:.3f}", f"{one.states:,}")
    Console(markup=False, highlight=False).print(printable(title), summary, calibration)


def _table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, justify="right" if heading else "left")
    return table
