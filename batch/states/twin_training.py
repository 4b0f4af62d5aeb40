"""Trains twin nets: teachers on the games, and one small student on the teachers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from hearthcast.batch.states.corpus import Corpus
from hearthcast.batch.states.hindsight import Floats, Hindsight, Rows
from hearthcast.batch.states.sides import Matrix, Sides
from hearthcast.batch.states.twin_net import Examples, Layout, Shape, TwinNet
from hearthcast.stream.process.threads import cpu_budget

HABITS = (
    *("special_skill_used", "mana_wasted", "power_wasted", "crystals_use"),
    *("hand_count", "played_minions_count", "health_lost_a_turn"),
)
"""A teacher also learns each side's mean of these over the game, which tells styles of play apart."""

TEACHER, STUDENT = Shape(96, 32, plain=False, habits=len(HABITS)), Shape(48, 16, plain=True)

_RATE, _STEPS_A_PASS = 0.01, 180
_PASSES, _PASSES_WITHOUT_GAMES, _MEMORY = 5, 2, 2
_LESSONS, _PASSES_A_LESSON, _LESSON_STATES = 4, 4, 800_000
_STATES_A_THREAD, _MAX_THREADS = 300_000, 4
_DROPOUT, _DROPOUT_GAMES = 0.2, 10_000
_QUIRK_COST, _VECTOR_COST, _VECTOR_GAMES = 1.5, 6.0, 5000
"""With few games, a net can tell each by its cards and learn its winner by heart, so card vectors are kept short."""

Penalty = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Takes the card vectors, the further outputs and the batch's rows."""


class _Descent:
    """AdamW, at a rate that rises for a tenth of the way and then falls to zero."""

    def __init__(self, net: TwinNet, states: int, passes: int, memory: float, rng: np.random.Generator) -> None:
        """Weight decay forgets a step in about `memory` passes."""
        self._net, self._rng, self._done, self._total = net, rng, 0, states * passes
        self._batch = int(np.clip(states / _STEPS_A_PASS, 32, 1024))
        decay = min(self._batch / (_RATE * memory * states), 1)
        self._optimizer = torch.optim.AdamW(net.parameters(), _RATE, weight_decay=decay, fused=True)

    def run(self, examples: Examples, targets: Tensor, penalty: Penalty | None = None) -> None:
        """One pass."""
        net, order = self._net.train(), torch.from_numpy(self._rng.permutation(len(targets))).to(targets.device)
        for rows in order.tensor_split(-(-len(order) // self._batch)):
            way = (self._done + len(rows) / 2) / self._total
            self._optimizer.param_groups[0]["lr"] = _RATE * min(way / 0.1, (1 - way) / 0.9)
            self._done += len(rows)
            log_odds, further = net(examples.take(rows), vectors := net.vectors())
            loss = functional.binary_cross_entropy_with_logits(log_odds, targets[rows])
            self._optimizer.zero_grad()
            torch.autograd.backward(loss + penalty(vectors, further, rows) if penalty else loss)
            self._optimizer.step()


class TwinTrainer:
    def __init__(self, corpus: Corpus, features: Sequence[str], hindsight: Hindsight, device: torch.device) -> None:
        self._corpus, self._hindsight, self._sides = corpus, hindsight, Sides(corpus.featurizer.names)
        # Small batches lose more to the handing out of work than they gain.
        torch.set_num_threads(min(cpu_budget(), len(corpus.labels) // _STATES_A_THREAD + 1, _MAX_THREADS))
        self.layout = Layout(corpus, features, device)
        self._habits = [corpus.featurizer.names.index(f"{side}.{name}") for side in ("pl", "op") for name in HABITS]

    def teacher(self, among: NDArray[np.bool_], seed: int, report: Callable[[str], None]) -> TwinNet:
        """The first pass learns outcomes, and each later one the returns under the net so far."""
        torch.manual_seed(seed)
        rng, states = np.random.default_rng(seed), int(among.sum())
        games = self._hindsight.games * among.mean()
        net = TwinNet(self.layout, TEACHER._replace(dropout=_DROPOUT * min(_DROPOUT_GAMES / games, 1) ** 0.5))
        # With no returns to steady them, more passes only learn games by heart.
        passes = round(np.interp(self._hindsight.linked, [0, 1], [_PASSES_WITHOUT_GAMES, _PASSES]))
        descent = _Descent(net, states, passes, _MEMORY, rng)
        for number in range(passes):
            report(f"pass {number + 1}")
            for rows in self._hindsight.parts(among, rng):
                matrix = self._corpus.matrix.take(rows, axis=1)
                targets = self.returns(net, matrix, rows) if number else self._corpus.labels[rows]
                penalty = self._penalty(net, self._habits_of(matrix, rows), games)
                descent.run(
                    self.layout.examples(self._sides.hide_at_random(matrix, rng), rows), self._tensor(targets), penalty
                )
        return net

    def student(
        self,
        teach: Callable[[Matrix, Floats], NDArray[Any]],
        teachers: Sequence[TwinNet],
        seed: int,
        report: Callable[[str], None],
    ) -> TwinNet:
        """`teach` gives the chances to learn, from the features and the teachers' mean log-odds."""
        torch.manual_seed(seed)
        rng, everything = np.random.default_rng(seed), np.ones(len(self._corpus.labels), np.bool_)
        net = TwinNet(self.layout, STUDENT)
        lessons = int(np.clip(_LESSON_STATES / len(everything), 1, _LESSONS))
        descent = _Descent(net, len(everything), lessons * _PASSES_A_LESSON, 5 * _MEMORY, rng)
        for number in range(lessons):
            report(f"lesson {number + 1}")
            for rows in self._hindsight.parts(everything, rng):
                matrix = self._sides.hide_at_random(self._corpus.matrix.take(rows, axis=1), rng)
                examples = self.layout.examples(matrix, rows)
                log_odds = torch.stack([teacher.log_odds(examples) for teacher in teachers]).mean(0)
                targets = self._tensor(teach(matrix, log_odds.numpy(force=True)))
                for _ in range(_PASSES_A_LESSON):
                    descent.run(examples, targets)
        return net

    def log_odds(self, net: TwinNet, matrix: Matrix, rows: Rows) -> Floats:
        return net.log_odds(self.layout.examples(matrix, rows)).numpy(force=True)

    def returns(self, net: TwinNet, matrix: Matrix, rows: Rows) -> Floats:
        return self._hindsight.returns(rows, expit(self.log_odds(net, matrix, rows)))

    def _habits_of(self, matrix: Matrix, rows: Rows) -> Tensor:
        means = self._tensor(self._hindsight.course_means(rows, matrix[self._habits])).T.reshape(len(rows), 2, -1)
        return (means - means.mean((0, 1))) / (means.std((0, 1)) + 1e-3)

    def _penalty(self, net: TwinNet, habits: Tensor, games: float) -> Penalty:
        vector_cost = _VECTOR_COST * max(1 - games / _VECTOR_GAMES, 0)

        def penalty(vectors: Tensor, further: Tensor, rows: Tensor) -> Tensor:
            cards = vector_cost * vectors.square().sum() + _QUIRK_COST * net.quirks.square().sum()
            return functional.mse_loss(further, habits[rows]) + cards / games

        return penalty

    def _tensor(self, values: Floats) -> Tensor:
        return torch.from_numpy(values).to(self.layout.device, torch.float32)
