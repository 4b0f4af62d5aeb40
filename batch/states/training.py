"""From events to the folder of a model of states, by either recipe."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from hearthcast.batch.reporting import Report, progress
from hearthcast.batch.states import best, paper
from hearthcast.batch.states.corpus import Corpus, Needs, Selection, build_corpus
from hearthcast.batch.states.folds import FOLDS
from hearthcast.batch.states.saving import Trained, save_model
from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.manifest import Manifest, Training
from hearthcast.stream.decoding.decoder import Events
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.model.device import CPU, Device

log = logging.getLogger(__name__)


class _Method(NamedTuple):
    needs: Needs
    train: Callable[[Corpus, int, Sequence[int], Report, Device], Trained]
    seeds: int


_METHODS = {
    "best": _Method(Needs(best.choose_features, held_cards=True, priors=True), best.train, seeds=1),
    "paper": _Method(Needs(paper.choose_features), paper.train, seeds=3),
}


@dataclass(frozen=True)
class Recipe:
    name: Literal["best", "paper"] = "best"
    folds: int = FOLDS
    seeds: int | None = None
    seed: int = 0
    selection: Selection = Selection()
    context: bool = True

    def corpus_of(self, events: Iterable[Events], cards: CardIndex) -> Corpus:
        needs = _METHODS[self.name].needs
        return build_corpus(events, self.selection, cards, needs if self.context else replace(needs, priors=False))

    def train(self, corpus: Corpus, folder: Path, device: Device = CPU) -> Manifest:
        if np.ptp(corpus.labels) == 0:
            raise HearthcastError("every state has the same label, so there is nothing to learn")
        method, states, games = _METHODS[self.name], len(corpus.labels), int(corpus.games.max()) + 1
        seeds, chosen = self.seeds or method.seeds, self.selection
        log.info("Training on %s states%s", f"{states:,}", f" of {games:,} games" if games else "")
        with progress(self.folds * seeds) as report:
            trained = method.train(corpus, self.folds, range(self.seed, self.seed + seeds), report, device)
        training = Training(
            self.name, states, games, self.folds, seeds, self.seed, chosen.min_turn, chosen.max_turn, list(chosen.runs)
        )
        return save_model(folder, corpus, trained, training)
