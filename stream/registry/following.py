"""The models that a process serves with. Each is swapped, whole, when its pointer in the registry moves."""

import logging
import threading
import time
from collections.abc import Sequence
from typing import Any

from hearthcast.schemas.errors import DeviceFaultError, HearthcastError
from hearthcast.stream.folders import MANIFEST
from hearthcast.stream.locations import Location, Where
from hearthcast.stream.metrics import ModelMetrics
from hearthcast.stream.model.blend import Blend
from hearthcast.stream.model.device import Device
from hearthcast.stream.model.folder import STARTER
from hearthcast.stream.registry.kinds import STATES, states_on
from hearthcast.stream.registry.registry import UNSET, Kind, Registry, Versioned

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 2, 300

Source = Registry | Blend
"""A registry to follow, or one model of states for good."""


def open_source(where: Where | None, device: Device, mark: bool = False) -> Source:
    """What `--models` names; with nothing, the starter model. With `mark`, an empty folder is given a registry's id."""
    location = Location.of(where or STARTER)
    if (location / MANIFEST).exists():
        return states_on(device).load(location)
    return Registry(location, create=mark and location.exists())


class Follower[Model: Versioned]:
    """Of one kind. Only `look` changes `model`, and in one assignment."""

    def __init__(self, registry: Registry, kind: Kind[Model], metrics: ModelMetrics) -> None:
        """If the promoted model is refused, it starts with the one before, which running processes have kept."""
        self.kind, self._registry, self._metrics = kind, registry, metrics
        self.pointer = registry.pointer(kind.name)
        self.model: Model | None = None
        self.problem: str | None = None
        """Why the model may not be the promoted one."""
        self._version: str | None = None
        self._refusal: str | None = None
        self._retry_at, self._pause = 0.0, _FIRST_RETRY_SECONDS
        for counter in (metrics.swaps, metrics.refusals):
            counter.labels(kind.name)
        refusals = []
        for version in dict.fromkeys([self.pointer.version, *self.pointer.history]):
            if not (refusal := self._try(version)):
                break
            refusals.append(refusal)
        else:
            if kind.starter:
                raise HearthcastError(refusals[0])
        if refusals:
            self._refuse(refusals[0], time.monotonic())
        self._report(self._refusal)

    def look(self, now: float) -> None:
        try:
            pointer = self._registry.pointer(self.kind.name)
            if pointer == UNSET != self.pointer:
                raise HearthcastError(f"{self._registry.root} has lost its {self.kind.name}.json")
        except HearthcastError as error:
            self._report(str(error))
            return
        if pointer != self.pointer:
            self.pointer, self._refusal, self._retry_at, self._pause = pointer, None, now, _FIRST_RETRY_SECONDS
        if pointer.version != self._version and now >= self._retry_at:
            if refusal := self._try(pointer.version):
                self._refuse(refusal, now)
            else:
                self._refusal = None
                self._metrics.swaps.labels(self.kind.name).inc()
        self._report(self._refusal)

    def _try(self, version: str | None) -> str | None:
        """Serve this version, or say why not. A device's fault ends the process, as the old model is lost with it."""
        try:
            self.model, self._version = self._registry.load(self.kind, version), version
        except DeviceFaultError:
            raise
        except HearthcastError as error:
            return str(error)
        self._metrics.serving(self.kind.name, self.model.version if self.model else None)
        if version:
            log.info("Serving model %s of %s", version, self.kind.name)
        elif self.model:
            log.warning("Serving the starter model of %s until %s has one", self.kind.name, self._registry.root)
        return None

    def _refuse(self, refusal: str, now: float) -> None:
        """The fault may pass, so the folder is tried again, less and less often."""
        if not self._refusal:
            self._metrics.refusals.labels(self.kind.name).inc()
            self._refusal = f"refused {refusal}"
        self._retry_at, self._pause = now + self._pause, min(2 * self._pause, _LONGEST_RETRY_SECONDS)

    def _report(self, problem: str | None) -> None:
        """An outage is logged once, however its message varies."""
        if problem and (not self.problem or self.problem != problem == self._refusal):
            kept = f"model {self.model.version}" if self.model else "no model"
            log.error("Staying with %s of %s: %s", kept, self.kind.name, problem)
        self.problem = problem
        self._metrics.stale.labels(self.kind.name).set(bool(problem))


class Models:
    """Ask once for each batch or request, and keep the answer: the next may be another model."""

    def __init__(self, source: Source, kinds: Sequence[Kind[Any]], metrics: ModelMetrics) -> None:
        self._source, self.registry = source, source if isinstance(source, Registry) else None
        self.followers: dict[str, Follower[Any]] = {}
        if isinstance(source, Registry):
            self.followers = {kind.name: Follower(source, kind, metrics) for kind in kinds}
        else:
            metrics.serving(STATES.name, source.version)
            log.info("Scoring with model %s", source.version)

    def current[Model: Versioned](self, kind: Kind[Model]) -> Model | None:
        fixed: Any = self._source if kind is STATES else None
        return self.followers[kind.name].model if self.registry else fixed

    @property
    def blend(self) -> Blend:
        blend = self.current(STATES)
        assert blend
        return blend

    def follow(self, stop: threading.Event) -> None:
        while not stop.wait(self.registry.poll_seconds if self.registry else None):
            for follower in self.followers.values():
                if not stop.is_set():
                    follower.look(time.monotonic())
