"""What the deck model is measured against, and the folds that they share."""

import hashlib
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeCV

from hearthcast.batch.decks import paper
from hearthcast.batch.decks.evidence import Roster
from hearthcast.batch.decks.game_files import read_games
from hearthcast.batch.decks.games import gather_games
from hearthcast.batch.decks.rate_files import read_rates
from hearthcast.schemas.decks import CLASSES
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


def without(evidence, hidden):
    """As if some decks had never been played."""
    kept, games = ~hidden[evidence.deck], evidence.games
    if games is None:
        return replace(evidence, **{name: getattr(evidence, name)[kept] for name in ("deck", "bot", "wins", "played")})
    return evidence.of_only(kept[games.first] & kept[games.second])


def paper_predictions(evidence, cards, hidden, epochs):
    """For each of `hidden`, the rates of all decks by bot; and the CPU seconds of one whole training.

    These take up to hours, so they are kept, under a hash of the data.
    """
    decks = Holdings.of(evidence.decks, cards)
    parts = (decks.copies.toarray(), evidence.wins, np.array(hidden), np.array(epochs))
    kept = CACHE / f"paper-{hashlib.sha256(b''.join(part.tobytes() for part in parts)).hexdigest()[:16]}.npz"
    if not kept.exists():
        started = time.process_time()
        trainer, rates, ends = paper.PaperTrainer(decks, cards.table, epochs, 0, lambda _: None), [], []
        for some in hidden:
            rates.append(paper_rates(trainer.train(without(evidence, some)), decks))
            ends.append(time.process_time())
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(kept, rates=rates, seconds=ends[0] - started)
    with np.load(kept) as saved:
        return saved["rates"], float(saved["seconds"])


def ridge_rates(evidence, cards):
    """For each bot, on card counts and class, weighted by how sure each rate is, with the best penalty left one out."""
    decks = Holdings.of(evidence.decks, cards)
    inputs = np.hstack([decks.copies[:, decks.held].toarray(), 4 * np.eye(len(CLASSES))[decks.classes]])
    columns = []
    for bot in range(len(evidence.bots)):
        deck, wins, played = (part[evidence.bot == bot] for part in (evidence.deck, evidence.wins, evidence.played))
        weights = 1 / (0.25 / played + 0.03**2)
        ridge = RidgeCV(np.logspace(-1, 3, 17)).fit(inputs[deck], wins / played, weights / weights.mean())
        columns.append(ridge.predict(inputs).clip(0, 1))
    return np.column_stack(columns)


def bradley_terry_chances(evidence, train, test):
    """A strength for each bot, deck, and deck with bot, and one for the seat; for each of several penalties."""
    members = sparse.hstack(
        [
            sparse.eye(len(evidence.deck)),
            sparse.eye(len(evidence.decks), format="csr")[evidence.deck],
            sparse.eye(len(evidence.bots), format="csr")[evidence.bot],
        ],
        format="csr",
    )
    leads = [members[games.first] - members[games.second] for games in (train, test)]
    for penalty in (0.3, 1, 3, 10):
        fit = LogisticRegression(C=1 / penalty, max_iter=1000, tol=1e-6).fit(leads[0], train.won > 0.5)
        yield fit.predict_proba(leads[1])[:, 1]
