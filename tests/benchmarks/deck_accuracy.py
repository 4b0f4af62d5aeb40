"""The default deck recipe against the paper's and against ridge, in the same folds by deck; and on held-out games.

python -m tests.benchmarks.deck_accuracy FOLDER SET... --cards FILE. `SET@N` gives the paper's recipe `--epochs N`.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from hearthcast.batch.decks.evidence import Evidence
from hearthcast.batch.decks.paper import EPOCHS
from hearthcast.batch.decks.training import train_deck_model
from hearthcast.batch.nightly.decks import game_losses
from hearthcast.schemas.cards import load_cards
from hearthcast.stream.decks.folder import load_deck_model
from hearthcast.stream.decks.lists import DeckLists
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.quality import Z, log_losses
from tests.benchmarks import deck_baselines as baselines


def trained(evidence, cards):
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        train_deck_model(evidence, cards, Path(folder))
        return time.process_time() - started, load_deck_model(folder)


def best_rates(model, evidence):
    """By deck, by the evidence's bots, and the rate with its interval."""
    columns = [model.manifest.bots.index(bot) + 1 for bot in evidence.bots]
    return model.rates(model.belief_of(evidence.decks), model.field())[:, columns]


def compare_decks(name, evidence, cards, epochs):
    folds = baselines.deck_folds(evidence)
    hidden = [folds == fold for fold in range(baselines.FOLDS)]
    seconds, models = zip(*(trained(baselines.without(evidence, some), cards) for some in hidden), strict=True)
    paper, paper_seconds = baselines.paper_predictions(evidence, cards, hidden, epochs)
    ridge = np.array([baselines.ridge_rates(baselines.without(evidence, some), cards) for some in hidden])
    own = folds[evidence.deck], evidence.deck, evidence.bot
    best, low, high = np.array([best_rates(model, evidence) for model in models])[own].T
    observed = evidence.wins / evidence.played
    errors = [100 * np.sqrt(np.mean((rates - observed) ** 2)) for rates in (best, paper[own], ridge[own])]
    noise = Z**2 * best * (1 - best) / evidence.played
    reach = np.sqrt((np.where(observed < best, low, high) - best) ** 2 + noise)
    print(
        f"| {name} | {len(np.unique(evidence.deck)):,} | {' | '.join(f'{error:.2f}' for error in errors)} "
        f"| {errors[0] / errors[1]:.2f} | {np.mean(abs(observed - best) <= reach):.1%} | {epochs:,} "
        f"| {seconds[0]:.1f} | {paper_seconds:,.0f} |",
        flush=True,
    )


def compare_games(name, evidence, cards):
    """Bradley-Terry gets the penalty that does best on the held-out games themselves."""
    held_out = np.random.default_rng(2018).random(len(evidence.games)) < 0.1
    train, test = (
        Evidence.of_games(evidence.decks, evidence.bots, evidence.deck, evidence.bot, evidence.games.take(rows))
        for rows in (~held_out, held_out)
    )
    ours = game_losses(trained(train, cards)[1], test)
    chances = baselines.bradley_terry_chances(evidence, train.games, test.games)
    theirs = min((log_losses(some, test.games.won) for some in chances), key=np.mean)
    gain, reach = (theirs - ours).mean(), Z * (theirs - ours).std() / np.sqrt(len(ours))
    print(
        f"\n{name}: log loss on {len(ours):,} held-out games is {ours.mean():.4f}, against {theirs.mean():.4f} for "
        f"Bradley-Terry; the gain is {gain - reach:.4f} to {gain + reach:.4f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--cards", type=Path)
    arguments = parser.parse_args()
    cards = CardIndex(load_cards(arguments.cards))
    sets = {
        given: baselines.read_set(arguments.folder, given.partition("@")[0], DeckLists(cards))
        for given in arguments.sets
    }
    print("| Set | Decks | Best | Paper | Ridge | Best / paper | Covered | Paper's epochs | Best, s | Paper, s |")
    print("|---" * 10 + "|")
    for given, evidence in sets.items():
        name, _, epochs = given.partition("@")
        compare_decks(name, evidence, cards, int(epochs or EPOCHS))
    for given, evidence in sets.items():
        if evidence.games:
            compare_games(given.partition("@")[0], evidence, cards)


if __name__ == "__main__":
    main()
