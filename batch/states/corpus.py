"""Turns decoded events into the labelled feature matrix that a recipe trains on."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.batch.labels import Outcomes, check_labelled, game_names
from hearthcast.batch.spool import Spool
from hearthcast.batch.states.priors import Record
from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.ledger import PLAYERS
from hearthcast.stream.decoding.decoder import Events
from hearthcast.stream.features.cards import CardIndex, look_up
from hearthcast.stream.features.catalogue import CARD_COUNTS
from hearthcast.stream.features.featurizer import Featurizer
from hearthcast.stream.features.priors import Priors
from hearthcast.stream.features.reading import SIDES, ZONES, Familiarity, Reader, Reading
from hearthcast.stream.features.tactics import entrant_features

log = logging.getLogger(__name__)

MAX_HEROES, MAX_HELD = 64, 10
REFERENCE_STATES = 2048

CardRanking = Mapping[str, Sequence[str]]
"""For each family of card counts, its features from the most useful to the least."""


@dataclass(frozen=True)
class Selection:
    min_turn: int | None = None
    max_turn: int | None = None
    runs: Sequence[str] = ()

    def of(self, states: pa.Table) -> pa.Table:
        if self.min_turn is not None:
            states = states.filter(pc.greater_equal(states["turn"], self.min_turn))
        if self.max_turn is not None:
            states = states.filter(pc.less_equal(states["turn"], self.max_turn))
        return self.of_runs(states)

    def of_runs(self, events: pa.Table) -> pa.Table:
        return events.filter(pc.is_in(events["run"], pa.array(self.runs))) if self.runs else events


@dataclass(frozen=True)
class Corpus:
    featurizer: Featurizer
    matrix: NDArray[np.float32]
    labels: NDArray[np.float32]
    games: NDArray[np.intp]
    """Each state's game, numbered from 0; -1 where it names none."""
    reference: pa.Table
    """An even sample of the states. It names no game, and bots and decks only where there are priors."""
    priors: Priors | None
    """For serving. The matrix has each game's from a fit that left it out."""
    held: NDArray[np.int32] | None
    """By state, zone and place, one more than each card's row of the card table; 0 where there is none."""

    def feature(self, name: str) -> NDArray[np.float32]:
        return self.matrix[self.featurizer.names.index(name)]  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Needs:
    """What a recipe takes from the events."""

    features: Callable[[CardRanking], Sequence[str]]
    held_cards: bool = False
    priors: bool = False


def build_corpus(events: Iterable[Events], selection: Selection, cards: CardIndex, needs: Needs) -> Corpus:
    """States wait on disk, since labels and the choice of features are only known once all are read."""
    outcomes, record, read, selected = Outcomes(), Record(), 0, 0
    with closing(Spool()) as spool:
        for some in events:
            outcomes.add(some.results)
            if needs.priors:
                record.add_events(selection.of_runs(some.results), some.decks)
            states = selection.of(some.states)
            spool.append(states)
            read, selected = read + len(some.states), selected + len(states)

        def labelled() -> Iterator[tuple[pa.Table, NDArray[np.float32]]]:
            for states in spool:
                labels = outcomes.labels(states)
                if (known := ~np.isnan(labels)).any():
                    yield (states, labels) if known.all() else (states.filter(known), labels[known])

        survey = _Survey(cards)
        for states, labels in labelled():
            survey.add(states, labels)
            if needs.priors:
                record.add_states(states, labels)
        if read and not selected:
            raise HearthcastError(f"none of the {read:,} states is in the chosen turns and runs")
        check_labelled(survey.states, selected)
        priors, names = record.fit_priors(cards), list(needs.features(survey.ranking()))
        if priors:
            names += entrant_features(priors.whole.bots)
        featurizer = Featurizer(names, cards, survey.heroes(), priors)
        return _featurize(labelled(), survey.states, featurizer, priors.whole if priors else None, needs.held_cards)


class _Survey:
    """Counts heroes, and how often each card is held and how often its holder wins."""

    def __init__(self, cards: CardIndex) -> None:
        self.cards, self._read, self.states, self.wins = cards, Reader(cards), 0, 0.0
        self.hero_counts: dict[str, int] = {}
        self.card_counts = {family: np.zeros((2, cards.unknown + 1)) for family in CARD_COUNTS}

    def add(self, states: pa.Table, labels: NDArray[np.float32]) -> None:
        self.states, self.wins = self.states + len(states), self.wins + float(labels.sum())
        reading = self._read(states)
        for side in SIDES:
            for hero in reading.flat.strings(f"{side}.hero.hero_card_id").value_counts().to_pylist():
                self.hero_counts[hero["values"]] = self.hero_counts.get(hero["values"], 0) + hero["counts"]
        for family, counts in self.card_counts.items():
            zone, card_type = CARD_COUNTS[family]
            cards, held = reading.cards[zone] % counts.shape[1], reading.of_type(zone, card_type)
            counts += [np.bincount(cards, by, counts.shape[1]) for by in (held, held * labels[reading.owners(zone)])]

    def heroes(self) -> list[str]:
        return sorted(sorted(self.hero_counts, key=lambda hero: (-self.hero_counts[hero], hero))[:MAX_HEROES])

    def ranking(self) -> CardRanking:
        """Cards in hand by how common they are; cards on a board by the gain of one split on them."""
        ids, ranking = self.cards.table["dbf_id"].to_numpy(), {}
        for family, counts in self.card_counts.items():
            held, won = counts[:, :-1]
            gain = (won - held * self.wins / self.states) ** 2 / np.maximum(held, 1)
            order = np.argsort(-(gain if family in ("pl_id", "op_id") else held), kind="stable")
            ranking[family] = [f"{family}.{ids[row]}" for row in order[held[order] > 0]]
        return ranking


def _featurize(
    parts: Iterable[tuple[pa.Table, NDArray[np.float32]]],
    count: int,
    featurizer: Featurizer,
    priors: Priors | None,
    held_cards: bool,
) -> Corpus:
    held = np.zeros((count, 3, MAX_HELD), np.int32) if held_cards else None
    kept = ["turn", "player", "opponent", "first", "active", *(("run", *PLAYERS) if priors else ())]
    matrix = np.empty((len(featurizer.names), count), np.float32)
    labels, games = np.empty(count, np.float32), np.empty(count, np.intp)
    sampled = np.sort(np.random.default_rng(0).choice(count, min(count, REFERENCE_STATES), replace=False))
    game_numbers: dict[str, int] = {}
    reference, familiarity, start = [], Familiarity(), 0
    for states, some_labels in parts:
        end = start + len(states)
        reading = featurizer.read(states)
        matrix[:, start:end], labels[start:end] = featurizer.of(reading), some_labels
        if held is not None:
            _note_cards(reading, held[start:end])
        keys = game_names(states)
        for key in keys.dictionary.to_pylist():
            game_numbers.setdefault(key, len(game_numbers))
        games[start:end] = look_up(keys.dictionary_decode(), game_numbers, -1)
        rows = sampled[(sampled >= start) & (sampled < end)] - start
        reference.append(states.select(kept).take(rows))
        familiarity, start = familiarity.plus(reading.met), end
    if familiarity.unknown_cards:
        share = familiarity.unknown_cards / familiarity.cards
        log.warning("%.2g%% of the cards in play are not in the card table; --cards names another", 100 * share)
    sample = pa.concat_tables(reference).append_column("gamestate_id", pa.array(sampled).cast(pa.string()))
    return Corpus(featurizer, matrix, labels, games, sample, priors, held)


def _note_cards(reading: Reading, held: NDArray[np.int32]) -> None:
    for number, zone in enumerate(ZONES):
        cards, owners = reading.cards[zone] % (reading.table.unknown + 1), reading.owners(zone)
        places = np.arange(len(cards)) - reading.offsets(zone)[owners]
        fits = places < MAX_HELD
        held[owners[fits], number, places[fits]] = cards[fits] + 1
