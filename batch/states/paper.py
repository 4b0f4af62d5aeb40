"""The recipe of Patekha (2017), "Application of machine learning to help AI to play Hearthstone"."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from hearthcast.batch.reporting import Report
from hearthcast.batch.states.corpus import CardRanking, Corpus
from hearthcast.batch.states.folds import assign_folds
from hearthcast.batch.states.forest_training import ForestTrainer
from hearthcast.batch.states.net_training import NetSettings, NetTrainer
from hearthcast.batch.states.saving import Trained
from hearthcast.schemas.manifest import Member
from hearthcast.stream.features.catalogue import HEROES
from hearthcast.stream.model.blend import mix
from hearthcast.stream.model.device import CPU, Device
from hearthcast.stream.model.forests import compile_forests
from hearthcast.stream.model.kernel import raw_scores
from hearthcast.stream.quality import Tally


def _both_sides(names: str) -> list[str]:
    return [f"{side}.{name}" for side in ("pl", "op") for name in names.split()]


_IN_BOTH_LISTS = [
    *_both_sides("hero_card_id crystals_all hp armor attack special_skill_used deck_count hand_count"),
    *_both_sides("played_minions_count cum_attack_gain cum_hp_loss crystals_use cristal_turn_dif"),
    *("turn", "pls.cum_attac_hp_dif", "pls.cum_attac_hp_dif1", "pls.cum_attac_hp_dif2", "pls.hp_dif_to_hp"),
    *("m_cum_attack", "m_cum_hp", "m_num_neutral_class", "s_cum_crystals_cost"),
]
MAIN_FEATURES = [
    *_IN_BOTH_LISTS,
    *_both_sides("crystals_current weapon_durability cum_attack cum_hp_cur num_taunt num_can_attack"),
    *_both_sides("cum_crystals_cost ids_count"),
    *("pls.hp_dif", "m_num", "m_num_taunt", "m_num_freezing", "m_cum_crystals_cost", "s_num"),
    *("w_attack", "w_num", "w_cum_crystals_cost"),
]
MAIN_CARD_COUNTS = {"m_id": 30, "s_id": 44, "pl_id": 3, "op_id": 3}
SECOND_FEATURES = [
    *_IN_BOTH_LISTS,
    *_both_sides("max_cost avg_hp_cur nocan_cum_attack cost7"),
    *("pls.cum_attac_hp_dif_by_turn", "op.cost1", "op.cost2", "op.cost3", "op.cost4"),
    *("m_cost5", "m_cost6", "m_cost7", *(f"s_cost{cost}" for cost in range(1, 8))),
]
_ONLY_SECOND = [name for name in SECOND_FEATURES if name not in MAIN_FEATURES]

FOREST = {
    "learning_rate": 0.03,
    "num_leaves": 12,
    "max_depth": 4,
    "feature_fraction": 0.8,
    "bagging_fraction": 0.75,
    "bagging_freq": 1,
}
MAX_TREES = 10_000
# The paper's batch of 32,768 is an 88th of eight folds of its 3.25 million states.
NET = NetSettings(
    hidden=(192, 192),
    dropout=0.5,
    learning_rate=0.07,
    momentum=0.9,
    batches_an_epoch=88,
    min_batch=128,
    max_epochs=200,
)
WEIGHTS = {"main": 0.3, "second": 0.3, "net": 0.4}
EARLY_TURNS = 2

_MIN_EARLY_STATES = 20


def choose_features(ranking: CardRanking) -> list[str]:
    """The main list first, so that LightGBM can read it from the matrix with no copy."""
    cards = [name for family, count in MAIN_CARD_COUNTS.items() for name in ranking[family][:count]]
    return [*MAIN_FEATURES, *cards, *_ONLY_SECOND]


def main_features(corpus: Corpus) -> list[str]:
    return corpus.featurizer.names[: -len(_ONLY_SECOND)]


@dataclass
class _Part:
    """A trained member, with its raw scores of the held-out states and of the reference states."""

    member: Member
    data: bytes
    held_out: NDArray[np.float64] = field(repr=False)
    reference: NDArray[np.float64] = field(repr=False)


def train(corpus: Corpus, folds: int, seeds: Sequence[int], report: Report, device: Device = CPU) -> Trained:
    """Train every model on the first `folds` of the nine folds, once for each seed. Only nets use the device."""
    fold_of = assign_folds(corpus.feature(HEROES[0]), corpus.feature(HEROES[1]), corpus.games)
    trainers = _Trainers(corpus, device)
    trained = Trained(corpus.featurizer)
    out_of_fold: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(len(fold_of)))
    for number, (fold, seed) in enumerate(product(range(folds), seeds)):
        held_out = fold_of == fold
        roles = trainers.train(held_out, seed, f"f{fold}-s{seed}", lambda doing: report(number, doing))  # noqa: B023
        for role, parts in roles.items():
            raw = np.array([part.held_out for part in parts])
            probabilities = mix([part.member for part in parts], raw, corpus.feature("turn")[held_out]) / len(seeds)
            out_of_fold[role][held_out] += probabilities
            for part in parts:
                weight = WEIGHTS[role] / (folds * len(seeds))
                trained.add(replace(part.member, weight=weight), part.data, part.reference)
    blend = sum(WEIGHTS[role] * probabilities for role, probabilities in out_of_fold.items())
    tested = fold_of < folds
    for name, probabilities in {"blend": np.asarray(blend), **out_of_fold}.items():
        trained.evaluation[name] = Tally().add(probabilities[tested], corpus.labels[tested]).quality()
    return trained


class _Trainers:
    def __init__(self, corpus: Corpus, device: Device) -> None:
        self.corpus = corpus
        self.reference, _ = corpus.featurizer(corpus.reference)
        self.main = ForestTrainer(corpus.matrix, corpus.featurizer.names, corpus.labels, main_features(corpus), FOREST)
        self.second = ForestTrainer(corpus.matrix, corpus.featurizer.names, corpus.labels, SECOND_FEATURES, FOREST)
        self.net = NetTrainer(corpus, main_features(corpus), NET, device)

    def train(
        self, held_out: NDArray[np.bool_], seed: int, suffix: str, report: Callable[[str], None]
    ) -> dict[str, list[_Part]]:
        """One fold's models, by role. Each has a weight of 1 within its role."""

        def forest(name: str, trainer: ForestTrainer, among: NDArray[np.bool_]) -> _Part:
            text = trainer.train(
                ~held_out & among,
                held_out & among,
                seed,
                MAX_TREES,
                lambda step: report(f"{name} forest, {step}"),
            )
            compiled = compile_forests({name: text}, self.corpus.featurizer.names)
            raw = raw_scores(compiled, self.corpus.matrix.compress(held_out, axis=1))[0]
            member = Member("forest", f"{name}-{suffix}.txt", 1)
            return _Part(member, text.encode(), raw, trainer.raw_scores(text, self.reference))

        everything, early = np.ones_like(held_out), self.corpus.feature("turn") <= EARLY_TURNS
        main = [forest("main", self.main, everything)]
        if min((early & held_out).sum(), (early & ~held_out).sum()) >= _MIN_EARLY_STATES:
            main.append(forest("early", self.main, early))
            _insert_early(*main, among=early[held_out])
        second = forest("second", self.second, everything)

        net = self.net.train(~held_out, held_out, seed, lambda step: report(f"net, {step}"))
        member = Member("net", f"net-{suffix}.safetensors", 1, features=main_features(self.corpus))
        raw = self.net.raw_scores(net, np.flatnonzero(held_out)).astype(np.float64)
        reference = net.raw_scores(self.net.inputs.tensor(self.reference)).astype(np.float64)
        return {"main": main, "second": [second], "net": [_Part(member, net.to_bytes(), raw, reference)]}


def _insert_early(main: _Part, early: _Part, *, among: NDArray[np.bool_]) -> None:
    """Put the early forest in the main one's place on its turns, scaled to the same mean and spread."""
    target, source = main.held_out[among], early.held_out[among]
    scale = float(target.std() / source.std()) if source.std() > 1e-3 else 1.0
    shift = float(target.mean() - scale * source.mean())
    early.member = replace(early.member, max_turn=EARLY_TURNS, scale=scale, shift=shift)
    main.member = replace(main.member, min_turn=EARLY_TURNS + 1)
