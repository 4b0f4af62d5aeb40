"""One kind's night: train a candidate, compare it with what serves, and promote it if it is no worse."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from hearthcast.batch.nightly.gate import Rival, compare, constant_rival, in_words
from hearthcast.batch.nightly.settings import Settings
from hearthcast.batch.nightly.step import Night, PerGame, TooLittleDataError, Trial
from hearthcast.schemas.registry import DataMark, Outcome, Verdict
from hearthcast.stream.registry.registry import Kind, Registry, SupersededError
from hearthcast.stream.store.database import INCLUDED, Sql

Step = Callable[[Night[Any]], Trial[Any]]


class Contest(NamedTuple):
    verdict: Verdict
    differences: tuple[PerGame, ...] = ()
    """For each comparison, the candidate's loss minus the rival's in each game."""


def hold_contest(kind: Kind[Any], step: Step, registry: Registry, sql: Sql, settings: Settings, out: Path) -> Contest:
    pointer, now = registry.pointer(kind.name), _mark(sql, sql.value("SELECT coalesce(max(seq), 0) FROM games"))
    last = pointer.trained_on
    if pointer.rolled_back and last == now:
        return Contest(Verdict(kind.name, "skipped", "no game has come since the model that was rolled back"))
    # In another store, or once a run is excluded or taken back, every game counts as new.
    seen = last.seq if last and last == _mark(sql, last.seq) else 0
    night = Night(sql, settings, out, registry.load(kind, pointer.version), seen)
    try:
        trial = step(night)
        night.require_held_out(len(trial.outcomes))
    except TooLittleDataError as lack:
        return Contest(Verdict(kind.name, "skipped", f"too little data: {lack}"))

    candidate, rivals = kind.load(out), []
    if night.incumbent:
        role: Any = "incumbent" if pointer.version else "starter"
        rivals.append(Rival(role, night.incumbent.version, trial.losses(night.incumbent)))
    if not pointer.version:
        rivals.append(constant_rival(trial.outcomes))
    losses = trial.losses(candidate)
    comparisons = [compare(losses, rival, settings.margin) for rival in rivals]

    outcome: Outcome = "promoted" if all(one.passed for one in comparisons) else "rejected"
    reason = f"{candidate.version} {', and '.join(map(in_words, comparisons))}"
    if outcome == "promoted":
        try:
            registry.promote_folder(kind, out, over=pointer, trained_on=now)
        except SupersededError as error:
            outcome, reason = "superseded", f"{reason}, but {error}"
    verdict = Verdict(kind.name, outcome, reason, candidate.version, comparisons, trial.counts)
    return Contest(verdict, tuple(losses - rival.losses for rival in rivals))


def _mark(sql: Sql, seq: int) -> DataMark:
    digest = sql.value(f"SELECT coalesce(bit_xor(key), 0) FROM games WHERE seq <= $seq AND {INCLUDED}", seq=seq)
    return DataMark(seq, digest)
