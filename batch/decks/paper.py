"""The recipe of Jakubik (2018), "A Neural Network Approach to Hearthstone Win Rate Prediction"."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from hearthcast.batch.decks.evidence import Evidence
from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.process.threads import cpu_budget

CODE_UNITS, HIDDEN = 200, (300, 200, 100)
RHO = 0.9
UNPLAYED_MEAN = 0.49
EPOCHS = 5000
"""Of the main predictor. All other counts scale with it."""

_NUMBERS = ("cost", "attack", "health", "armor", "overload", "spell_damage")
_EDGE = 1e-6
_PREDICTOR_EPSILON = 1e-9
"""With Adadelta's usual 1e-6, every prediction swings by several points from one epoch to the next."""


class Encoding(NamedTuple):
    epochs: int = 10_000
    words_only: bool = False


class Variant(NamedTuple):
    encoding: Encoding = Encoding()
    epochs: int = EPOCHS
    l2: float = 0.0


VARIANTS = (Variant(), Variant(Encoding(100_000), 10_000), Variant(l2=0.01), Variant(Encoding(words_only=True)))

Layer = tuple[torch.Tensor, torch.Tensor]
"""Weights and bias."""
Report = Callable[[str], None]


def card_vectors(cards: pa.Table, words_only: bool = False) -> NDArray[np.float32]:
    """The matrix C: each card's numbers, its keywords and play requirements, and the counts of its words."""
    described: list[Counter[str]] = []
    for card in cards.to_pylist():
        described.append(Counter(re.sub(r"[^\w\s]", "", (card["text"] or "").lower()).split()))
        if not words_only:
            described[-1].update({f"={name}": card[name] for name in _NUMBERS if card[name]})
            described[-1].update(
                f"={name} {card[name]}" for name in ("type", "card_class", "rarity", "race") if card[name]
            )
            described[-1].update(f"={flag}" for flag in [*(card["keywords"] or ()), *(card["requirements"] or ())])
    columns = sorted({name for one in described for name in one})
    return np.array([[one[name] for name in columns] for one in described], np.float32)


class PaperTrainer:
    """The encoders see every deck and no result, so one set of them serves any results of those decks."""

    def __init__(self, decks: Holdings, cards: pa.Table, epochs: int, seed: int, report: Report) -> None:
        torch.set_num_threads(cpu_budget())
        self._cards = decks.held
        self._decks = torch.from_numpy(decks.copies[:, self._cards].toarray()).float()
        self._scale, self._seed, self._report = epochs / EPOCHS, seed, report
        self._encoders: dict[Encoding, Layer] = {}
        for number, encoding in enumerate(dict.fromkeys(variant.encoding for variant in VARIANTS)):
            vectors = torch.from_numpy(card_vectors(cards.take(self._cards), encoding.words_only))
            with self._epochs(encoding.epochs, f"encoder {number + 1} of 3", number) as steps:
                self._encoders[encoding] = train_encoder(self._decks, vectors, steps)

    def train(self, evidence: Evidence) -> dict[str, NDArray[Any]]:
        """The arrays of `PaperNets`."""
        wins, played = torch.zeros(2, len(self._decks), len(evidence.bots))
        wins[evidence.deck, evidence.bot] = torch.from_numpy(evidence.wins).float()
        played[evidence.deck, evidence.bot] = torch.from_numpy(evidence.played).float()
        arrays: dict[str, NDArray[Any]] = {"known": self._cards}
        for number, variant in enumerate(VARIANTS):
            encoder = self._encoders[variant.encoding]
            codes = torch.addmm(encoder[1], self._decks, encoder[0]).relu()
            with self._epochs(variant.epochs, f"predictor {number + 1} of {len(VARIANTS)}", number) as steps:
                layers = train_predictor(codes, wins, played, variant.l2, steps)
            for depth, (weights, bias) in enumerate([encoder, *layers]):
                arrays[f"{number}.{depth}.weights"], arrays[f"{number}.{depth}.bias"] = weights.numpy(), bias.numpy()
        return arrays

    @contextmanager
    def _epochs(self, full: int, name: str, number: int) -> Iterator[Iterator[int]]:
        def steps(count: int) -> Iterator[int]:
            for epoch in range(count):
                if epoch % 100 == 0:
                    self._report(f"{name}, epoch {epoch:,} of {count:,}")
                yield epoch

        torch.manual_seed(self._seed * len(VARIANTS) + number)
        # Adadelta's averages for a dead unit fade into denormal numbers, which are many times slower.
        torch.set_flush_denormal(True)
        try:
            yield steps(max(round(full * self._scale), 1))
        finally:
            torch.set_flush_denormal(False)


def train_encoder(decks: torch.Tensor, cards: torch.Tensor, epochs: Iterator[int]) -> Layer:
    """Minimises equation 1 for each card that the decks hold. Each matrix has its bias as a last row."""
    shapes = [(len(cards), CODE_UNITS), (CODE_UNITS, len(cards)), (CODE_UNITS, cards.shape[1])]
    matrices = [torch.cat([torch.nn.init.xavier_uniform_(torch.empty(one)), torch.zeros(1, one[1])]) for one in shapes]
    optimizer, targets = torch.optim.Adadelta(matrices, rho=RHO), (Target.of(decks), Target.of(cards))
    copies = float(decks.sum())
    for _ in epochs:
        for matrix, gradient in zip(matrices, encoder_gradients(matrices, *targets), strict=True):
            matrix.grad = gradient.div_(copies)
        optimizer.step()
    return matrices[0][:-1], matrices[0][-1]


class Target(NamedTuple):
    rows: torch.Tensor
    columns: torch.Tensor

    @classmethod
    def of(cls, matrix: torch.Tensor) -> "Target":
        with warnings.catch_warnings(action="ignore"):
            return cls(matrix.to_sparse_csr(), matrix.T.to_sparse_csr())


def encoder_gradients(matrices: list[torch.Tensor], decks: Target, cards: Target) -> list[torch.Tensor]:
    """Of equation 1. Worked out by hand, they need only sparse products with X and C, and take a third of the time."""
    encoder, deck_decoder, card_decoder = matrices
    by_deck, to_deck_decoder = _decode(decks.rows @ encoder[:-1] + encoder[-1], deck_decoder, decks)
    by_card, to_card_decoder = _decode(encoder[:-1] + encoder[-1], card_decoder, cards)
    to_bias = by_deck.sum(0, keepdim=True) + by_card.sum(0, keepdim=True)
    return [torch.cat([decks.columns @ by_deck + by_card, to_bias]), to_deck_decoder, to_card_decoder]


def _decode(sums: torch.Tensor, decoder: torch.Tensor, target: Target) -> tuple[torch.Tensor, torch.Tensor]:
    """The gradients of one term, by the encoder's units before their ReLU, and by the decoder."""
    codes, weights = torch.nn.functional.pad(sums.relu(), (0, 1), value=1.0), decoder[:-1].T.contiguous()
    by_codes = torch.addmm(target.rows @ weights, codes, decoder @ weights, beta=-2, alpha=2)
    by_decoder = torch.addmm((target.columns @ codes).T, codes.T @ codes, decoder, beta=-2, alpha=2)
    return by_codes.mul_(sums > 0), by_decoder


def train_predictor(
    codes: torch.Tensor, wins: torch.Tensor, played: torch.Tensor, l2: float, epochs: Iterator[int]
) -> list[Layer]:
    widths = pairwise([CODE_UNITS, *HIDDEN, wins.shape[1]])
    layers = [(torch.randn(inputs, outputs) * 0.01, torch.zeros(outputs)) for inputs, outputs in widths]
    layers[-1][1].fill_(0.5)
    optimizer = torch.optim.Adadelta(
        [part.requires_grad_() for layer in layers for part in layer], rho=RHO, eps=_PREDICTOR_EPSILON
    )
    for _ in epochs:
        outputs = codes
        for weights, bias in layers:
            outputs = torch.addmm(bias, outputs, weights).relu_()
        loss = predictor_loss(1 - (1 - outputs).relu(), wins, played)
        if l2:
            loss = loss + l2 * sum(weights.square().mean() for weights, _ in layers)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
    return [(weights.detach(), bias.detach()) for weights, bias in layers]


def predictor_loss(rates: torch.Tensor, wins: torch.Tensor, played: torch.Tensor) -> torch.Tensor:
    """Equation 4, its likelihood taken for each game, with a row for each deck and a column for each bot."""
    rates = rates.clamp(_EDGE, 1 - _EDGE)
    loss = -(wins * rates.log() + (played - wins) * (1 - rates).log()).sum() / played.sum()
    unplayed = played.sum(1) == 0
    return loss + (UNPLAYED_MEAN - rates[unplayed].mean()).square() if unplayed.any() else loss
