"""The `hearthcast` command, with each step of its commits wrapped. Only the launcher's processes import this."""

import functools
import json
import os
import sys

from hearthcast.stream.process.threads import keep_idle_threads_still

keep_idle_threads_still()

# ruff: noqa: E402
import torch
from kafka import KafkaProducer

import hearthcast.batch.nightly.job
import hearthcast.stream.api.server
import hearthcast.stream.kafka.worker  # noqa: F401
from hearthcast.batch.nightly.stores import LiveStore
from hearthcast.stream import cli, locations, service
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.kafka import consumer, letter_sender, transactions
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.registry import lock
from hearthcast.stream.scoring import Started, score_batch
from hearthcast.stream.store import samples, snapshots, store
from tests.faults.steps import TIMEOUT_SECONDS
from tests.support import lines, states

AFTER = {
    "scored": (Started, "collect"),
    "sent": (KafkaProducer, "send"),
    "flushed": (KafkaProducer, "flush"),
    "offsets_sent": (transactions.TransactionalProducer, "_send_offsets"),
    "committed": (transactions.TransactionalProducer, "_end"),
    "scores_added": (store, "add_scores"),
    "sample_written": (samples.Samples, "add"),
    "games_added": (store, "add_games"),
    "offsets_saved": (store, "save_offsets"),
    "appended": (store.Store, "append"),
    "samples_merged": (samples.Samples, "merge_small_files"),
    "letters_sent": (letter_sender.LetterSender, "_send"),
    "snapshot_copied": (snapshots.Snapshots, "_copy_with_states"),
    "snapshot_taken": (LiveStore, "snapshot"),
    "lock_held": (lock, "_is_alone"),
    "model_uploading": (locations, "_write_durably"),
    "pointer_written": (locations, "_write_durably"),
}
"""Each step is over when this function returns."""
_ONLY_IF = {
    "model_uploading": lambda _, path, __: path.parent.parent.name == "states" and not path.name.startswith("."),
    "pointer_written": lambda _, path, __: path.name == "states.json",
}

torch.set_num_threads(1)
score_batch(load_model(), Batch.of_messages([lines(states(2))]))


def run(arguments, log, sabotage):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    os.dup2(os.open(log.with_suffix(".out"), os.O_WRONLY | os.O_CREAT), 1)
    consumer.SESSION_TIMEOUT_MS = transactions.TRANSACTION_TIMEOUT_MS = TIMEOUT_SECONDS * 1000
    lock.LEASE_SECONDS, service._UPKEEP_SECONDS = 20, 2
    if sabotage:
        _SABOTAGE[sabotage]()
    for step, (owner, name) in AFTER.items():
        _after(owner, name, functools.partial(_strike, log.with_suffix(f".{step}"), _ONLY_IF.get(step)))
    _after(store.Store, "append", functools.partial(_note_offsets, log.parent / "stored.json"))
    sys.argv = ["hearthcast", *arguments]
    cli.main()


def _after(owner, name, then):
    step = getattr(owner, name)

    def wrapper(*arguments, **options):
        result = step(*arguments, **options)
        then(*arguments)
        return result

    setattr(owner, name, wrapper)


def _strike(armed, only_if, *arguments):
    if armed.exists() and (not only_if or only_if(*arguments)):
        number = int(armed.read_text())
        armed.unlink()
        os.kill(os.getpid(), number)


def _note_offsets(path, _, __, offsets):
    """So that a test can tell when the store has read all there is."""
    if offsets:
        (draft := path.with_suffix(".draft")).write_text(json.dumps(offsets.next_offsets))
        draft.replace(path)


def _commit_outputs_before_offsets():
    send_offsets = transactions.TransactionalProducer._send_offsets

    def send_them_apart(self, taken):
        self._end()
        self._producer.begin_transaction()
        send_offsets(self, taken)

    transactions.TransactionalProducer._send_offsets = send_them_apart


def _save_offsets_before_rows():
    append = store.Store.append
    store.Store.append = lambda self, ledger, offsets: append(self, {}, offsets) and append(self, ledger, offsets)


_SABOTAGE = {"outputs before offsets": _commit_outputs_before_offsets, "offsets before rows": _save_offsets_before_rows}
"""Ways to break the guarantee on purpose."""
