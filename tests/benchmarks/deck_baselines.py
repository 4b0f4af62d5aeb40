"""What the deck model is measured against, and the folds that they share."""

import hashlib
import time
from pathlib import Path

import numpy as np

from hearthcast.batch.decks import paper
from hearthcast.batch.decks.evidence import Roster
from hearthcast.batch.decks.game_files import read_games
from hearthcast.batch.decks.games import gather_games
from hearthcast.batch.decks.rate_files import read_rates
from hearthcast.stream.decks.files import read_decks
from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.decks.paper_nets import paper_rates

FOLDS = 4
CACHE = Path("build/bench/decks")


def read_set(folder, name, lists):
    """A folder of deck files with `games.csv` or `rates.csv`, or one table of deck codes and rates."""
    path = folder / name
    if path.is_file():
        return read_rates(path, Roster(lists))
    roster = Roster(lists, read_decks(sorted(map(str, path.glob("*[dD]ecks.json"))), lists))
    if (path / "games.csv").exists():
        return gather_games(read_games([path / "games.csv"], roster), roster)
    return read_rates(path / "rates.csv", roster)


def deck_folds(evidence):
    """Each deck's fold; -1 for one that has no results."""
    played, folds = np.unique(evidence.deck), np.full(len(evidence.decks), -1)
    folds[np.random.default_rng(2018).permutation(played)] = np.arange(len(played)) % FOLDS
    return folds


def paper_predictions(evidence, cards, hidden, epochs):
    """For each of `hidden`, the rates of all decks by bot; and the CPU seconds of one whole training.

    These take up to hours, so they are kept, under a hash of the data.
    """
    decks = Holdings.of(evidence.decks, cards)
    parts = (decks.copies.toarray(), evidence.wins, np.array(hidden), np.array(epochs))
    kept = CACHE / f"paper-{hashlib.sha256(b''.join(part.tobytes() for part in parts)).hexdigest()[:16]}.npz"
    if not kept.exists():
        started = time.process_time()
        trainer, rates = paper.PaperTrainer(decks, cards.table, epochs, 0, lambda _: None), []
        for some in hidden:
            rates.append(paper_rates(trainer.train(evidence.without(some)), decks))
            seconds = time.process_time() - started if len(rates) == 1 else seconds  # noqa: F821
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(kept, rates=rates, seconds=seconds)
    with np.load(kept) as saved:
        return saved["rates"], float(saved["seconds"])
