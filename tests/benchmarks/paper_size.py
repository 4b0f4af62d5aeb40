"""The paper-size blend: forests of 3,599 and 3,547 trees, trained with no early stopping, and the net."""

from pathlib import Path

import numpy as np

from hearthcast.batch.states import paper
from hearthcast.batch.states.forest_training import ForestTrainer
from hearthcast.batch.states.net_training import NetTrainer
from hearthcast.batch.states.saving import Trained, save_model
from hearthcast.batch.states.training import Recipe
from hearthcast.schemas.cards import load_cards
from hearthcast.schemas.manifest import Member, Training
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.file_scoring import FileRun
from tests.benchmarks.resized import PAPER_SIZE

WORK = Path(__file__).parents[2] / "build/bench"


def paper_size_blend(states):
    """Its folder. It is trained on first use, which takes a few minutes."""
    folder = WORK / f"{states.name}-{states.stat().st_size}" / "model"
    if not folder.exists():
        train_blend(states, folder, PAPER_SIZE)
    return folder


def train_blend(states, folder, trees):
    corpus = Recipe("paper").corpus_of(FileRun([states]).decoded(), CardIndex(load_cards()))
    reference, _ = corpus.featurizer(corpus.reference)
    main, trained, everything = (
        paper.main_features(corpus),
        Trained(corpus.featurizer),
        np.ones(len(corpus.labels), bool),
    )
    for role, features in (("main", main), ("second", paper.SECOND_FEATURES)):
        # oneDAL cannot load categorical splits, so heroes are plain numbers here.
        forests = ForestTrainer(
            corpus.matrix, corpus.featurizer.names, corpus.labels, features, paper.FOREST, categories=()
        )
        text = forests.train(everything, None, 0, trees[role], lambda _: None)
        member = Member("forest", f"{role}.txt", paper.WEIGHTS[role])
        trained.add(member, text.encode(), forests.raw_scores(text, reference))
    nets, held_out = NetTrainer(corpus, main, paper.NET), corpus.games % 9 == 0
    net = nets.train(~held_out, held_out, 0, lambda _: None)
    member = Member("net", "net.safetensors", paper.WEIGHTS["net"], features=main)
    trained.add(member, net.to_bytes(), net.raw_scores(nets.inputs.tensor(reference)))
    save_model(
        folder,
        corpus,
        trained,
        Training("paper-size", len(corpus.labels), int(corpus.games.max()) + 1, 1, 1, 0),
    )
