"""From evidence to a deck model's folder, by either recipe."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import safetensors.numpy
from numpy.typing import NDArray

from hearthcast.batch.decks import best
from hearthcast.batch.decks.effects import EFFECT_COLUMNS, card_effects
from hearthcast.batch.decks.evidence import Evidence
from hearthcast.batch.decks.held_out import held_out_quality
from hearthcast.batch.folders import identity_of, parquet_bytes, write_folder
from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.manifest import DeckManifest, DeckTraining
from hearthcast.stream.decks.folder import ARRAYS, EFFECTS, load_deck_model
from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.decks.lists import Deck
from hearthcast.stream.decks.matchups import Entrants, Matchups, mean_chances
from hearthcast.stream.decks.model import believer
from hearthcast.stream.decks.strengths import Belief, Floats, Strengths
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.folders import CARDS

log = logging.getLogger(__name__)

LEAST_DECKS = 3
MAX_FIELD, _LEAST_FIELD_A_BOT = 1024, 16

_REFERENCE_DECKS = 32


@dataclass(frozen=True)
class Recipe:
    name: Literal["best", "paper"] = "best"
    epochs: int | None = None
    seed: int = 0


def train_deck_model(
    evidence: Evidence,
    cards: CardIndex,
    folder: Path,
    recipe: Recipe = Recipe(),
    report: Callable[[str], None] = lambda _: None,
) -> DeckManifest:
    played = np.unique(evidence.deck)
    if len(played) < LEAST_DECKS:
        raise HearthcastError(f"only {len(played)} decks have results; training takes at least {LEAST_DECKS}")
    evidence, given, cards = busiest_bots_first(evidence), cards, with_lacking_cards(cards, evidence.decks)
    if lacking := cards.unknown - given.unknown:
        log.warning("%d cards are not in the card table, so only their results describe them; see --cards", lacking)
    decks, bots = Holdings.of(evidence.decks, cards), len(evidence.bots)
    trained, terms, epochs = None, {}, None
    if recipe.name == "best":
        trained = best.train(evidence, decks, cards, report)
        arrays, terms = trained.arrays, dict(trained.weights)
    else:
        from hearthcast.batch.decks.paper import EPOCHS, PaperTrainer

        epochs = recipe.epochs or EPOCHS
        arrays = PaperTrainer(decks, cards.table, epochs, recipe.seed, report).train(evidence)
        arrays |= Matchups.plain().to_arrays()

    report("rating the played decks")
    belief = believer(cards, terms, bots, arrays)(decks.take(played))
    field, field_bots = _field(belief)
    arrays |= {f"field.{name}": part for name, part in field._asdict().items()} | {"field.bot": field_bots}
    arrays |= decks.take(played[:_REFERENCE_DECKS]).to_arrays("reference")
    arrays["reference.strengths"] = belief.mean[:_REFERENCE_DECKS]

    effects, quality = EFFECT_COLUMNS.empty_table(), None
    if trained:
        matchups = Matchups.from_arrays(arrays)

        def rates(entrants: Entrants) -> Floats:
            return mean_chances(matchups, entrants, None if evidence.games is None else field)

        report("measuring each card's effect")
        effects = card_effects(
            Strengths(cards, terms, bots, arrays), decks.take(played), cards, _slopes(field, belief, rates)
        )
        report("testing on held-out decks")
        quality = held_out_quality(
            evidence, trained.held_out(), belief.style[played.searchsorted(evidence.deck)], rates
        )

    files = {ARRAYS: _tensor_bytes(arrays), EFFECTS: parquet_bytes(effects), CARDS: parquet_bytes(cards.table)}
    games = int(evidence.played.sum()) if evidence.games is None else len(evidence.games)
    source: Literal["games", "rates"] = "rates" if evidence.games is None else "games"
    training = DeckTraining(recipe.name, source, decks.size, len(played), games, evidence.half_life, epochs)
    manifest = DeckManifest(
        **identity_of(files), kind="decks", training=training, evaluation=quality, bots=evidence.bots, terms=terms
    )
    write_folder(folder, manifest, files, load_deck_model)
    return manifest


def busiest_bots_first(evidence: Evidence) -> Evidence:
    games = np.bincount(evidence.bot, evidence.played)
    order = sorted(np.unique(evidence.bot), key=lambda bot: (-games[bot], evidence.bots[bot]))
    numbers = np.zeros(len(evidence.bots), np.intp)
    numbers[order] = np.arange(len(order))
    return replace(evidence, bots=[evidence.bots[bot] for bot in order], bot=numbers[evidence.bot])


def with_lacking_cards(cards: CardIndex, decks: Sequence[Deck]) -> CardIndex:
    """A card that a deck code has and the card file lacks gets a row of its own, with only its id and name."""
    listed = {card["dbf_id"]: card["name"] for deck in decks for card in deck.cards}
    lacking = [
        {"dbf_id": dbf_id, "name": name, "attack": 0}
        for dbf_id, name in sorted(listed.items())
        if cards.row_of_card(name, dbf_id) == cards.unknown
    ]
    if not lacking:
        return cards
    return CardIndex(pa.concat_tables([cards.table, pa.Table.from_pylist(lacking, cards.table.schema)]))


def _field(belief: Belief) -> tuple[Entrants, NDArray[np.intp]]:
    """Every played deck with every bot; or of many decks, for each bot, an even sample by class and strength."""
    decks, bots = belief.mean.shape
    count = min(decks, max(MAX_FIELD // bots, _LEAST_FIELD_A_BOT))
    order = np.column_stack([np.lexsort((strengths, belief.style[:, 0])) for strengths in belief.mean.T])
    places = (np.arange(count)[:, None] + (np.arange(bots) + 0.5) / bots) * decks / count
    deck = np.take_along_axis(order, places.astype(np.intp), 0).ravel()
    bot = np.tile(np.arange(bots), count)
    return Entrants.of(belief, deck, bot), bot


def _slopes(field: Entrants, belief: Belief, rates: Callable[[Entrants], Floats]) -> Floats:
    """How fast each deck's win rate grows with its strength, read off a curve drawn through the field."""
    sorted_field = field.take(field.strength.argsort())
    higher, lower = (rates(sorted_field._replace(strength=sorted_field.strength + step)) for step in (0.05, -0.05))
    return np.interp(belief.mean, sorted_field.strength, (higher - lower) / 0.1).mean(1)


def _tensor_bytes(arrays: dict[str, NDArray[Any]]) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
