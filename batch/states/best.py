"""The default recipe: for each fold a twin net and a forest that learn from hindsight; then the nets made one."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from hearthcast.batch.reporting import Report
from hearthcast.batch.states.calibration import Calibration, Opinions, calibrate
from hearthcast.batch.states.corpus import CardRanking, Corpus
from hearthcast.batch.states.folds import FOLDS, folds_by_game
from hearthcast.batch.states.forest_training import ForestTrainer, mean_of
from hearthcast.batch.states.hindsight import Hindsight
from hearthcast.batch.states.saving import Trained
from hearthcast.batch.states.sides import Matrix, Sides
from hearthcast.batch.states.torch_net import TorchInputs
from hearthcast.batch.states.twin_net import SUMS, TwinNet
from hearthcast.batch.states.twin_training import TwinTrainer
from hearthcast.schemas.manifest import Member, Quality
from hearthcast.stream.features import tactics
from hearthcast.stream.features.featurizer import Featurizer
from hearthcast.stream.model.device import CPU, Device
from hearthcast.stream.model.forests import compile_forests
from hearthcast.stream.model.kernel import raw_scores
from hearthcast.stream.quality import Tally

_OF_A_SIDE = [
    *("hero_card_id", "hp", "armor", "attack", "special_skill_used", "weapon_durability"),
    *("crystals_all", "crystals_current", "crystals_use", "deck_count", "hand_count"),
    *("played_minions_count", "cum_attack", "cum_hp_cur", "cum_hp_loss", "cum_crystals_cost", "num_can_attack"),
    *tactics.OF_A_SIDE,
]
_OF_THE_HAND = [
    *("m_num", "m_cum_attack", "m_cum_hp", "m_cum_crystals_cost", "s_num", "s_cum_crystals_cost"),
    *tactics.OF_THE_HAND,
]
_LEADS = [
    *("life", "life_root", "played_minions_count", "cum_attack", "attack_root", "cum_hp_cur", "board_worth"),
    *("cum_crystals_cost", "hand_count", "cards", "cards_spent", "cards_lost", "clock", "race"),
]
"""Only for the forests, which cannot subtract."""

FOREST = {
    "objective": "cross_entropy",
    "metric": "cross_entropy",
    "learning_rate": 0.2,
    "num_leaves": 12,
    "max_depth": 4,
    "feature_fraction": 0.3,
    "lambda_l2": 50,
    "max_bin": 31,
}
MAX_TREES, PATIENCE, MAX_FOREST_STATES = 180, 30, 400_000


def choose_features(_: CardRanking) -> list[str]:
    sides = [f"{side}.{name}" for side in ("pl", "op") for name in _OF_A_SIDE]
    return ["turn", *sides, *_OF_THE_HAND, *(f"{tactics.LEAD}.{name}" for name in _LEADS)]


def train(corpus: Corpus, folds: int, seeds: Sequence[int], report: Report, device: Device = CPU) -> Trained:
    """Train on the first `folds` of the nine folds, once for each seed. Only nets use the device."""
    fold_of, teachers, forests, opinions = folds_by_game(corpus), [], [], []
    with device.naming_faults():
        trainers = _Trainers(corpus, device)
        for number, (fold, seed) in enumerate(product(range(folds), seeds)):
            teacher, forest = trainers.train(fold_of == fold, (seed * FOLDS + fold) % 2**31, partial(report, number))
            opinions.append(trainers.opinions(teacher, forest, fold_of == fold))
            teachers.append(teacher)
            forests.append(forest)
        views = [Opinions.joined(view) for view in zip(*opinions, strict=True)]
        calibration = calibrate(Opinions.joined(views), trainers.hindsight.games * folds / FOLDS)

        def teach(matrix: Matrix, log_odds: NDArray[np.float32]) -> NDArray[np.floating]:
            return calibration.net_chances(log_odds, *trainers.circumstances(matrix))

        student = trainers.nets.student(teach, teachers, seeds[0], lambda step: report(number, f"one net, {step}"))
        net, vectors = student.served()

    cards, heroes, net_features = corpus.featurizer.cards, corpus.featurizer.heroes, trainers.nets.layout.features
    featurizer = Featurizer([*corpus.featurizer.names, *SUMS], cards, heroes, corpus.priors, vectors)
    reference, _ = featurizer(corpus.reference)
    trained, forest = Trained(featurizer, vectors, _evaluation(calibration, views)), mean_of(forests)
    member = Member("forest", "forest.txt", calibration.forest_weight, scale=calibration.forest_scale)
    trained.add(member, forest.encode(), trainers.forests.raw_scores(forest, reference))
    member = Member("net", "net.safetensors", 1 - calibration.forest_weight, net_features)
    raw = net.raw_scores(TorchInputs(net_features, featurizer.names, len(heroes)).tensor(reference))
    trained.add(member, net.to_bytes(), raw.astype(np.float64))
    return trained


def _evaluation(calibration: Calibration, views: Sequence[Opinions]) -> dict[str, Quality]:
    chances = calibration.chances(views[0])
    if len(views) > 1:
        chances["without names"] = calibration.chances(views[1])["blend"]
    return {name: Tally().add(some, views[0].label).quality() for name, some in chances.items()}


class _Trainers:
    def __init__(self, corpus: Corpus, device: Device) -> None:
        self._corpus, self._names = corpus, corpus.featurizer.names
        self.hindsight, self._sides = Hindsight(corpus), Sides(self._names)
        features = [name for name in self._names if not name.startswith(f"{tactics.LEAD}.")]
        self.nets = TwinTrainer(corpus, features, self.hindsight, device.tensors)

        rng, count = np.random.default_rng(0), len(corpus.labels)
        self._sample = np.sort(rng.permutation(count)[:MAX_FOREST_STATES])
        matrix = self._sides.hide_at_random(corpus.matrix.take(self._sample, axis=1), rng)
        self._turned = rng.random(len(self._sample)) < 0.5
        matrix[:, self._turned] = self._sides.from_the_other_side(matrix[:, self._turned])
        settings = FOREST | {"min_data_in_leaf": int(np.clip(count / 200, 20, 200))}
        self.forests = ForestTrainer(matrix, self._names, corpus.labels[self._sample], self._names, settings)

    def train(self, held_out: NDArray[np.bool_], seed: int, report: Callable[[str], None]) -> tuple[TwinNet, str]:
        teacher = self.nets.teacher(~held_out, seed, lambda step: report(f"net, {step}"))
        targets = self._corpus.labels.copy()
        for rows in self.hindsight.parts(~held_out, np.random.default_rng(0)):
            targets[rows] = self.nets.returns(teacher, self._corpus.matrix.take(rows, axis=1), rows)
        targets, held_out = targets[self._sample], held_out[self._sample]
        self.forests.relabel(np.where(self._turned, 1 - targets, targets))
        forest = self.forests.train(
            ~held_out, held_out, seed, MAX_TREES, lambda step: report(f"forest, {step}"), PATIENCE
        )
        return teacher, forest

    def opinions(self, teacher: TwinNet, forest: str, held_out: NDArray[np.bool_]) -> list[Opinions]:
        """Of the held-out states as they came and, where there are priors, without their names too."""
        rows, compiled = np.flatnonzero(held_out), compile_forests({"forest": forest}, self._names)
        matrices = [self._corpus.matrix.take(rows, axis=1)]
        if self._corpus.priors:
            matrices.append(self._sides.without_names(matrices[0]))
        return [
            Opinions(
                self.nets.log_odds(teacher, matrix, rows),
                raw_scores(compiled, matrix)[0],
                *self.circumstances(matrix),
                self._corpus.labels[rows],
            )
            for matrix in matrices
        ]

    def circumstances(self, matrix: Matrix) -> tuple[Matrix, NDArray[np.bool_]]:
        return matrix[self._names.index("turn")].copy(), np.asarray(matrix[self._sides.named].any(0))
