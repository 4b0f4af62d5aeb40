"""A nightly run, from its snapshot to its report."""

import logging
import time
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from hearthcast.batch.nightly.contest import Contest, Step, hold_contest
from hearthcast.batch.nightly.decks import train_decks
from hearthcast.batch.nightly.report import report_page
from hearthcast.batch.nightly.scratch import scratch_folder
from hearthcast.batch.nightly.settings import Settings
from hearthcast.batch.nightly.states import train_states
from hearthcast.batch.nightly.stores import LiveStore, StoppedStore
from hearthcast.batch.snapshots import reading
from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.registry import NightlyRun, Verdict
from hearthcast.stream.registry.kinds import DECKS, STATES
from hearthcast.stream.registry.pruning import prune
from hearthcast.stream.registry.registry import Kind, Registry
from hearthcast.stream.registry.runs import Runs

log = logging.getLogger(__name__)

STEPS: Mapping[Kind[Any], Step] = {STATES: train_states, DECKS: train_decks}


def run_nightly(
    store: LiveStore | StoppedStore, models: str | None, settings: Settings, steps: Mapping[Kind[Any], Step] = STEPS
) -> NightlyRun:
    """Once the registry is open, a failure is recorded there too. One kind's failure does not stop the next."""
    started, contests, errors = time.monotonic(), list[Contest](), []
    with closing(store):
        registry = store.registry(models)
        try:
            with scratch_folder() as scratch:
                log.info("Taking a snapshot")
                with reading(store.snapshot(scratch), scratch) as sql:
                    for kind, step in steps.items():
                        try:
                            contests.append(hold_contest(kind, step, registry, sql, settings, scratch / kind.name))
                        except Exception as error:  # noqa: BLE001
                            contests.append(Contest(Verdict(kind.name, "failed", _cause(error))))
                            errors.append(f"{kind.name}: {contests[-1].verdict.reason}")
            prune(registry)
        except Exception as error:  # noqa: BLE001
            errors.append(_cause(error))
    now, verdicts = datetime.now(UTC), [contest.verdict for contest in contests]
    run = NightlyRun(f"{now:%Y%m%dT%H%M%S%f}Z", now, time.monotonic() - started, verdicts, "; ".join(errors) or None)
    _record(registry, run, contests)
    return run


def _cause(error: Exception) -> str:
    if isinstance(error, HearthcastError | OSError):
        return str(error)
    log.error("Unexpected failure", exc_info=error)
    return repr(error)


def _record(registry: Registry, run: NightlyRun, contests: list[Contest]) -> None:
    runs = Runs(registry)
    try:
        runs.add(run, report_page(run, contests, runs.newest_first))
        runs.prune()
    except HearthcastError as error:
        raise HearthcastError(f"{run.error}; and {error}" if run.error else error) from None
    log.info("The report is at %s", runs.report(run.name))
