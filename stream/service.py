"""What `serve` runs: the store, the models, and the two ways in that lead to the same append."""

import shutil
import threading
import time
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from hearthcast.schemas.ledger import all_scores
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.decoder import decode
from hearthcast.stream.encoding.ledger import ledger_tables
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.kafka.ledger_reader import LedgerReader
from hearthcast.stream.kafka.letter_sender import LetterSender
from hearthcast.stream.kafka.settings import KafkaSettings
from hearthcast.stream.metrics import StoreMetrics
from hearthcast.stream.model.blend import Blend
from hearthcast.stream.model.device import CPU, Device
from hearthcast.stream.model.folder import starter_cards
from hearthcast.stream.process.memory import release_freed_memory
from hearthcast.stream.process.probes import Health
from hearthcast.stream.process.schedule import Schedule
from hearthcast.stream.process.stopping import Loop
from hearthcast.stream.registry.following import Models, Source
from hearthcast.stream.registry.kinds import DECKS, states_on
from hearthcast.stream.registry.runs import Runs
from hearthcast.stream.scoring import Scored, score_batch
from hearthcast.stream.store.database import Database
from hearthcast.stream.store.drift import DriftMeter
from hearthcast.stream.store.live_quality import live_quality
from hearthcast.stream.store.offsets import Offsets
from hearthcast.stream.store.pulse import BEAT_SECONDS, Pulse
from hearthcast.stream.store.snapshots import Snapshots
from hearthcast.stream.store.store import Appended, Retention, Store

MAX_REQUEST_RECORDS = 250_000

_UPKEEP_SECONDS = 10


def batch_of(body: bytes) -> Batch:
    return Batch.of_messages([body], MAX_REQUEST_RECORDS)


class Service:
    def __init__(
        self,
        database: Database,
        source: Source,
        retention: Retention,
        cards: CardIndex | None = None,
        kafka: KafkaSettings | None = None,
        schedule: Schedule | None = None,
        device: Device = CPU,
    ) -> None:
        self.metrics, self.pulse = StoreMetrics(self._refresh_metrics), Pulse()
        self.metrics.watch(device)
        self.models, self.schedule = Models(source, [states_on(device), DECKS], self.metrics.models), schedule
        # The event loop scores small requests itself, and would answer no probe while the decoder's kernels compile.
        decode(batch_of(b"{}"))
        self.runs = Runs(self.models.registry) if self.models.registry else None
        # A deck's identity rests on the card table, so that must not follow promotions.
        cards = cards or (source.featurize.cards if isinstance(source, Blend) else starter_cards())
        self.store = Store(database, cards, retention)
        self.snapshots, self.drift = Snapshots(database, self.store.samples), DriftMeter(database, self.store.samples)
        self._health = [Health()]
        self.reader = self.letters = None
        if kafka:
            self._health.append(Health())
            self.reader = LedgerReader(kafka, database, self.append, self._health[-1])
            self.letters = LetterSender(kafka, self.store)

    @property
    def live(self) -> bool:
        return all(health.live for health in self._health)

    @property
    def ready(self) -> bool:
        return all(health.ready for health in self._health)

    @property
    def lag(self) -> int:
        return self.reader.lag if self.reader else 0

    def loops(self) -> list[Loop]:
        optional = [part.run for part in (self.reader, self.letters, self.runs, self.schedule) if part]
        return [self._keep_up, self._beat, self.models.follow, *optional]

    def score(self, batch: Batch) -> Scored:
        scored = score_batch(self.models.blend, batch)
        self.metrics.count(scored)
        return scored

    def ingest(self, message: bytes, published_at: float) -> tuple[Scored, pa.Table]:
        """The scores, and the rejects that are the store's own."""
        scored = self.score(batch_of(message))
        return scored, self.append(ledger_tables(scored, lambda _: "http", np.array([published_at]))).refused

    def append(self, ledger: Mapping[str, pa.Table], offsets: Offsets | None = None) -> Appended:
        with self.metrics.commits.time(), self.metrics.failures.labels("append").count_exceptions():
            appended = self.store.append(ledger, offsets)
        waits = time.time() - all_scores(ledger)["published_at"].cast(pa.int64()).to_numpy() / 1e6
        self.metrics.count_stored(appended, waits)
        self.pulse.count(appended, waits)
        return appended

    def _keep_up(self, stop: threading.Event) -> None:
        while True:
            self._health[0].report(ready=True)
            if stop.wait(min(_UPKEEP_SECONDS, self.store.retention.window.total_seconds() / 2)):
                return
            failures = self.store.upkeep(caught_up=not self.reader or self.reader.caught_up)
            self.metrics.failures.labels("upkeep").inc(failures)
            release_freed_memory()

    def _beat(self, stop: threading.Event) -> None:
        while not stop.wait(BEAT_SECONDS):
            self.pulse.beat(self.lag)

    def _refresh_metrics(self) -> None:
        blend = self.models.blend
        self.metrics.nightly.set(self.runs.newest_first if self.runs else [])
        with self.store.database.transaction() as sql:
            self.metrics.unsent_letters.set(sql.value("SELECT count(*) FROM unsent_letters"))
            quality = {version: found.overall for version, found in live_quality(sql, None, blend.version).items()}
        disk = shutil.disk_usage(self.store.database.folder)
        self.metrics.disk_free.set(disk.free)
        self.metrics.disk_size.set(disk.total)
        drift = [feature["psi"] for feature in self.drift.measure(blend)["features"]]
        self.metrics.set_figures(self.lag, self.store.database.size(), quality, max(drift, default=None))
