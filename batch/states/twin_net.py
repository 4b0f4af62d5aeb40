"""A net that rates both sides with the same weights, and reads cards as sets of learnt vectors.

Its log-odds are the player's rating less the opponent's, so what it learns in one seat holds in the other. Only the
hand, which one side alone shows, has weights for each. Once trained, it is written out as a plain `TorchNet`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from hearthcast.batch.states.corpus import Corpus
from hearthcast.batch.states.sides import Matrix, Sides, mirrored, of_the_hand
from hearthcast.batch.states.torch_net import TorchInputs, TorchNet
from hearthcast.stream.decks.traits import Scaler, traits_of
from hearthcast.stream.features.catalogue import HEROES

CARD_WIDTH = 8
VECTORS = [f"{zone}.{number}" for zone in ("board", "hand") for number in range(CARD_WIDTH)]
SUMS = [f"{zone}.{number}" for zone in ("pl.board", "op.board", "hand") for number in range(CARD_WIDTH)]
"""The features that sum those vectors over each zone."""

_MOMENT_STATES, _LEAST_VARIANCE = 2**16, 0.1
_TRAIT_UNITS = 16


class Examples(NamedTuple):
    inputs: Tensor
    held: Tensor

    def take(self, rows: Tensor | slice) -> "Examples":
        return Examples(self.inputs[rows], self.held[rows])


class Layout:
    """What all the nets of a corpus share: their inputs, the scale of each, and the traits of cards."""

    def __init__(self, corpus: Corpus, features: Sequence[str], device: torch.device) -> None:
        assert corpus.held is not None
        heroes, self._held, self.device = len(corpus.featurizer.heroes), corpus.held, device
        self.features, self._inputs = [*SUMS, *features], TorchInputs(features, corpus.featurizer.names, heroes)
        columns = [name for name in self.features if name not in HEROES]
        columns += [f"{name}={code}" for name in features if name in HEROES for code in range(heroes)]
        self.mirror = torch.tensor([columns.index(mirrored(name)) for name in columns], device=device)
        self.hand = torch.tensor([of_the_hand(name) for name in columns], device=device)

        def from_both_sides(matrix: Matrix) -> Tensor:
            inputs = self._inputs.tensor(matrix).to(device)
            return torch.cat([inputs, inputs[:, self.mirror[len(SUMS) :] - len(SUMS)]])

        sample = corpus.matrix[:, :: len(corpus.labels) // _MOMENT_STATES + 1].copy()
        variance, self.mean = torch.var_mean(from_both_sides(sample), 0)
        # Nothing is learnt of an input that never varies, so it must count for nothing when it does.
        varies = (
            from_both_sides(Sides(corpus.featurizer.names).hide_at_random(sample, np.random.default_rng(0))).var(0) > 0
        )
        self.spread = torch.where(varies, (variance + _LEAST_VARIANCE).sqrt(), torch.inf)

        # Place 0 is for no card.
        self.seen = np.union1d(np.flatnonzero(np.bincount(corpus.held.ravel())), [0])
        self._place = np.zeros(corpus.featurizer.cards.unknown + 2, np.int32)
        self._place[self.seen] = np.arange(len(self.seen))
        traits = traits_of(corpus.featurizer.cards.table)
        known = self.seen[(self.seen > 0) & (self.seen <= len(traits))] - 1
        scaled = Scaler.of(traits[known] if len(known) else traits)(traits, 4)
        self.traits = torch.from_numpy(np.pad(scaled, ((1, 1), (0, 0)))).to(device)
        """Of no card, of each card, and of an unknown one, which is taken for the mean."""

    def examples(self, matrix: Matrix, rows: NDArray[np.intp]) -> Examples:
        inputs = self._inputs.tensor(matrix).to(self.device).contiguous().sub_(self.mean).div_(self.spread)
        return Examples(inputs, torch.from_numpy(self._place[self._held[rows]]).to(self.device))


class Shape(NamedTuple):
    first: int
    second: int
    """Units for each side."""
    plain: bool
    """Whether it keeps to what a `TorchNet` can hold."""
    dropout: float = 0.0
    habits: int = 0
    """Further outputs for each side."""


class TwinNet(nn.Module):
    def __init__(self, layout: Layout, shape: Shape) -> None:
        super().__init__()
        self._layout, self._shape, width = layout, shape, len(layout.mirror)
        self._seen_traits = layout.traits[layout.seen]
        self.describe = nn.Sequential(
            nn.Linear(layout.traits.shape[1], _TRAIT_UNITS), nn.ReLU(), nn.Linear(_TRAIT_UNITS, len(VECTORS))
        )
        self.quirks = nn.Parameter(torch.zeros(len(layout.seen), len(VECTORS)))
        """What each card that was seen does beyond what its traits say."""
        self.first, self.facing_hand = nn.Linear(width, shape.first), nn.Linear(width, shape.first, bias=False)
        self.second, self.last = nn.Linear(shape.first, shape.second), nn.Linear(shape.second, 1 + shape.habits)
        self.to(layout.device)

    def vectors(self) -> Tensor:
        """Of the cards that were seen, after a row of zeros."""
        return functional.pad((self.describe(self._seen_traits) + self.quirks)[1:], (0, 0, 1, 0))

    def forward(self, examples: Examples, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Log-odds, and each side's further outputs."""
        held, activate = examples.held, functional.relu if self._shape.plain else functional.silu
        on_board, in_hand = (half.contiguous() for half in vectors.chunk(2, 1))
        boards = functional.embedding_bag(held[:, :2].flatten(0, 1), on_board, mode="sum", padding_idx=0)
        hand = functional.embedding_bag(held[:, 2], in_hand, mode="sum", padding_idx=0)
        weight, bias = self._first_layer()
        sums = torch.cat([boards.view(len(held), -1), hand], 1)
        units = functional.linear(examples.inputs, weight[:, len(SUMS) :], bias).addmm_(sums, weight[:, : len(SUMS)].T)
        units = activate(units.view(len(held), 2, -1))
        if self.training and self._shape.dropout:
            units = units * torch.rand_like(units).ge_(self._shape.dropout).div_(1 - self._shape.dropout)
        outputs = self.last(activate(self.second(units)))
        return outputs[:, 0, 0] - outputs[:, 1, 0], outputs[..., 1:]

    @torch.no_grad()
    def log_odds(self, examples: Examples) -> Tensor:
        vectors, steps = self.eval().vectors(), range(0, len(examples.held), 4096)
        return torch.cat([self(examples.take(slice(start, start + 4096)), vectors)[0] for start in steps])

    @torch.no_grad()
    def served(self) -> tuple[TorchNet, pa.Table]:
        """The same function of the unscaled features, and the vectors of all cards."""
        assert self._shape.plain
        layout, (weight, bias) = self._layout, self._first_layer()
        weight[:, len(SUMS) :] /= layout.spread
        rating = self.last.weight[:1]
        layers = [
            (weight, bias - weight[:, len(SUMS) :] @ layout.mean),
            (torch.block_diag(self.second.weight, self.second.weight), self.second.bias.repeat(2)),  # type: ignore[no-untyped-call]
            (torch.block_diag(rating, rating).flip(0), weight.new_zeros(2)),  # type: ignore[no-untyped-call]
        ]
        net = TorchNet([one.shape[1] for one, _ in layers])
        for layer, (weight, bias) in zip(net.layers, layers, strict=True):
            layer.load_state_dict({"weight": weight, "bias": bias})
        vectors = self.describe(layout.traits)
        vectors[layout.seen] += self.quirks
        return net.eval(), pa.table(list(vectors[1:].T.numpy(force=True)), VECTORS)

    def _first_layer(self) -> tuple[Tensor, Tensor]:
        """The player's units, then the opponent's."""
        facing = torch.where(self._layout.hand, self.facing_hand.weight, self.first.weight[:, self._layout.mirror])
        return torch.cat([self.first.weight, facing]), self.first.bias.repeat(2)
