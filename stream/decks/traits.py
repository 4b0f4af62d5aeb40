"""What a card is like, from its numbers and its text alone, so that one never played is understood too.

Stored models depend on these formulas. A change to one is a new group, with a new name.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import linalg

Matrix = NDArray[np.float32]

GROUPS = ("kind", "curve", "body", "ramp", "keywords", "effects")

_KEYWORDS = (
    *("BATTLECRY", "TRIGGER_VISUAL", "DEATHRATTLE", "TAUNT", "AURA", "SECRET", "CHOOSE_ONE", "OVERLOAD", "STEALTH"),
    *(
        "DIVINE_SHIELD",
        "COMBO",
        "CHARGE",
        "RUSH",
        "SPELLPOWER",
        "LIFESTEAL",
        "WINDFURY",
        "FREEZE",
        "POISONOUS",
        "QUEST",
    ),
)
LEGENDARY = len(_KEYWORDS)
"""That trait's place in the group `keywords`."""
_EFFECTS = [
    re.compile(pattern)
    for pattern in (
        *(
            r"(damage to|destroy) (all|every)",
            "all (minions|characters|other)",
            "enem",
            "friendly|your (other )?minions",
        ),
        *("draw", "discover|add .* hand", "restore|armor", "destroy|transform|silence|take control", "summon|recruit"),
        *(r"\+\d", "random", r"\bif\b|whenever|for each", "cost|mana", "this turn"),
        "your hero|discard|can't|your opponent|each player",
    )
]
_TARGETED = re.compile(r"^deal \d+ damage\.|\b(a|an enemy|a friendly) (minion|character)")
_MAX_STAT, _MAX_WORDS, _MAX_BASIS = 12, 512, 384


def _amount(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    return min(int(found[1]), _MAX_STAT) if found else 0


def _traits(card: dict[str, Any]) -> dict[str, list[float]]:
    minion, spell, weapon = (card["type"] == kind for kind in ("MINION", "SPELL", "WEAPON"))
    cost, attack, health = min(card["cost"], 10), min(card["attack"], _MAX_STAT), min(card["health"], _MAX_STAT)
    text, stats = card["text"].lower(), minion * (attack + health)
    return {
        "kind": [cost, minion, spell, weapon, card["type"] == "HERO"],
        "curve": [min(cost, 7) == one for one in range(8)]
        + [minion and (min(cost, 8) + 1) // 2 == pair for pair in range(1, 5)],
        "body": [
            *(minion * attack, minion * health, stats - minion * (2 * cost + 1), stats / (cost + 1)),
            *(minion * attack / (cost + 1), weapon * attack * health, minion * math.sqrt(max(attack * health, 0))),
            *(stats * (cost <= 3), minion and not text, minion and not attack),
        ],
        # What a minion brings, less the later it comes.
        "ramp": [worth * math.exp(-cost / turns) for worth in (stats, minion * attack) for turns in (2, 4, 8)],
        "keywords": [keyword in card["keywords"] for keyword in _KEYWORDS]
        + [card["rarity"] == rarity for rarity in ("LEGENDARY", "EPIC", "FREE")]
        + [card["card_class"] == "NEUTRAL", bool(card["race"])],
        "effects": [
            *(bool(effect.search(text)) for effect in _EFFECTS),
            *(_amount(r"deal (\d+)", text), spell * _amount(r"^deal (\d+) damage(\.| to the enemy hero)", text)),
            *(spell and bool(_TARGETED.search(text)), math.log1p(len(text.split()))),
        ],
    }


_BLANK: dict[str, Any] = {"type": None, "cost": 0, "attack": 0, "health": 0, "text": "", "keywords": []}
_BLANK |= dict.fromkeys(("rarity", "card_class", "race"))


def traits_of(table: pa.Table) -> Matrix:
    """All the groups, for each card of a table."""
    traits = (_traits(card if card["type"] else _BLANK) for card in table.to_pylist())
    return np.array([[value for group in GROUPS for value in one[group]] for one in traits], np.float32)


def _words(card: dict[str, Any]) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", card["text"].lower()))


def _typed_words(card: dict[str, Any]) -> set[str]:
    """`Deal` on a spell is not `deal` on a minion."""
    return {f"{card['type']} {word}" for word in [*_words(card), ""]}


class Scaler(NamedTuple):
    """Standardises columns. One that never varied stays zero."""

    mean: Matrix
    spread: Matrix

    @classmethod
    def of(cls, matrix: Matrix) -> "Scaler":
        spread = matrix.std(0, dtype=np.float64)
        return cls(matrix.mean(0), np.where(spread > 1e-4, spread, np.inf).astype(np.float32))

    def __call__(self, matrix: Matrix, limit: float = 8) -> Matrix:
        return np.clip((matrix - self.mean) / self.spread, -limit, limit)


def squared_distances(left: Matrix, right: Matrix) -> Matrix:
    squares = np.square(left).sum(1)[:, None] + np.square(right).sum(1)
    return np.maximum(squares - 2 * (left @ right.T), 0)  # type: ignore[no-any-return]


class _Vocabulary:
    def __init__(self, texts: Sequence[set[str]]) -> None:
        counts = Counter(word for text in texts for word in sorted(text))
        common = [(word, count) for word, count in counts.most_common(_MAX_WORDS) if count > 1]
        self._columns = {word: column for column, (word, _) in enumerate(common)}
        self._rarity = np.array([math.log(len(texts) / count) for _, count in common], np.float32)

    def __call__(self, texts: Sequence[set[str]]) -> Matrix:
        vectors = np.zeros((len(texts), len(self._columns)), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            columns = [self._columns[word] for word in text if word in self._columns]
            vector[columns] = self._rarity[columns]
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
        return vectors


class CardSpace:
    """Gives any card vectors, on the scale of the known cards. Those come with the most played first."""

    def __init__(self, table: pa.Table, known: NDArray[np.intp]) -> None:
        self._table = table
        cards = self._cards(known)
        self._words, self._typed_words = (_Vocabulary(list(map(of, cards))) for of in (_words, _typed_words))
        plain = self._plain(cards)
        described = [bool(card["type"]) for card in cards]
        self._usual = {group: plain[group][described if any(described) else ...].mean(0) for group in GROUPS}
        self._scalers = {group: Scaler.of(plain[group]) for group in GROUPS}
        self._basis = {name: vectors[:_MAX_BASIS] for name, vectors in plain.items()}
        self._roots = {
            name: linalg.cholesky(likeness + 1e-3 * np.eye(len(likeness)), lower=True)
            for name, likeness in self._likeness(self._basis).items()
        }

    def vectors(self, rows: NDArray[np.intp]) -> dict[str, Matrix]:
        """The groups of traits, the words, and vectors whose products say how alike two cards are."""
        cards = self._cards(rows)
        vectors = self._plain(cards)
        for group in GROUPS:
            vectors[group][[not card["type"] for card in cards]] = self._usual[group]
        for name, likeness in self._likeness(vectors).items():
            vectors[name] = linalg.solve_triangular(self._roots[name], likeness.T, lower=True).T.astype(np.float32)
        return vectors

    def _cards(self, rows: NDArray[np.intp]) -> list[dict[str, Any]]:
        cards = self._table.take(pa.array(rows, mask=rows >= len(self._table))).to_pylist()
        return [card if card["type"] else _BLANK for card in cards]

    def _plain(self, cards: list[dict[str, Any]]) -> dict[str, Matrix]:
        traits = list(map(_traits, cards))
        vectors = {group: np.array([one[group] for one in traits], np.float32) for group in GROUPS}
        vectors["words"] = self._words(list(map(_words, cards)))
        vectors["typed_words"] = self._typed_words(list(map(_typed_words, cards)))
        return vectors

    def _likeness(self, vectors: dict[str, Matrix]) -> dict[str, Matrix]:
        def nearness(groups: Sequence[str], sharpness: float) -> Matrix:
            ours, basis = (np.hstack([self._scalers[g](of[g]) for g in groups]) for of in (vectors, self._basis))
            return np.asarray(np.exp(squared_distances(ours, basis) * np.float32(-sharpness / ours.shape[1])))

        return {
            "like_cards": nearness([group for group in GROUPS if group != "ramp"], 0.5),
            "like_texts": nearness(["kind", "body"], 1) * (vectors["words"] @ self._basis["words"].T),
        }
