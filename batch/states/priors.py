"""Fits the deck model to a corpus's games and any other results, so that no game's priors know its own result."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.batch.decks import best
from hearthcast.batch.decks.evidence import Evidence, Roster, numbered
from hearthcast.batch.decks.games import WINNERS, gather_games
from hearthcast.batch.decks.training import busiest_bots_first, with_lacking_cards
from hearthcast.schemas.decks import CLASSES
from hearthcast.schemas.events import RESULT
from hearthcast.schemas.ledger import PLAYERS
from hearthcast.stream.decks.files import CODE, NamedDeck, deck_of
from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.decks.lists import Deck, DeckLists
from hearthcast.stream.decks.strengths import Strengths
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.features.priors import PRIORS, Entrant, Priors
from hearthcast.stream.game_keys import first_occurrences, game_keys
from hearthcast.stream.kernels.flat import Flat

log = logging.getLogger(__name__)

FOLDS, LEAST_GAMES, MAX_BOTS = 5, 100, 32

Names = dict[tuple[str | None, str | None], Deck]
"""Decks by run and name. A deck code has no run, and the deck of games that name none has neither."""


class FoldedPriors:
    """`whole` is for serving. A state of the corpus gets the priors that were fitted without its fold of games."""

    def __init__(self, results: pa.Table, names: Names, lists: DeckLists, cards: CardIndex) -> None:
        results, roster = _with_deck_ids(_with_busy_bots(results), names, lists), Roster(lists)
        numbers = {key: roster.define(NamedDeck(deck.id, deck)) for key, deck in names.items()}
        self._numbers = {key: number for key, number in numbers.items() if key[1] is not None}
        evidence, folds = busiest_bots_first(gather_games([results], roster)), _folds_of(results)
        self._cards = with_lacking_cards(cards, evidence.decks)
        self._holdings = Holdings.of(evidence.decks, self._cards)
        self.whole = self._fit(evidence)
        self._folded = [self._fit(evidence.of_only(folds != fold)) for fold in range(FOLDS)]

    def entrants(self, flat: Flat, side: str) -> Entrant:
        """A state that names no game could be of any of the results, so it is told nothing."""
        states = pa.table({name: flat.strings(name) for name in ("run", "game_id")})
        folds, named = _folds_of(states), states["game_id"].is_valid().to_numpy()
        found = zip(*(priors.entrants(flat, side) for priors in self._folded), strict=True)
        return Entrant(*(np.choose(folds, parts) * named for parts in found))

    def _fit(self, evidence: Evidence) -> Priors:
        weights, arrays, _ = best.train(evidence, self._holdings, self._cards)
        strengths = Strengths(self._cards, weights, len(evidence.bots), arrays).believe(self._holdings).mean
        rows = np.vstack([strengths[np.unique(evidence.deck)].mean(0), strengths[list(self._numbers.values())]])
        runs, names = zip((None, None), *self._numbers, strict=True)
        return Priors(evidence.bots, pa.table([runs, names, list(rows.astype(np.float32))], schema=PRIORS))


class Record:
    """Gathers the games that name a bot or a deck, from labelled states and from results."""

    def __init__(self) -> None:
        self._of_states, self._results = [RESULT.schema.empty_table()], [RESULT.schema.empty_table()]
        self._decks: list[dict[str, Any]] = []

    def add_events(self, results: pa.Table, decks: pa.Table) -> None:
        self._results.append(_naming_any(results).select(RESULT.schema.names).cast(RESULT.schema))
        self._decks += decks.to_pylist(maps_as_pydicts="lossy")

    def add_states(self, states: pa.Table, labels: NDArray[np.float32]) -> None:
        games = states.select(["game_id", "run", "first", *PLAYERS])
        games = games.append_column("winner", WINNERS.take((2 * labels).astype(np.intp)))
        games = games.append_column("played_at", pa.nulls(len(games))).filter(games["game_id"].is_valid())
        self._of_states.append(_each_once(_naming_any(games)).select(RESULT.schema.names).cast(RESULT.schema))

    def fit_priors(self, cards: CardIndex) -> FoldedPriors | None:
        """None where too few games have states that say who played."""
        if len(_each_once(games := pa.concat_tables(self._of_states))) < LEAST_GAMES:
            return None
        results, lists = _each_once(pa.concat_tables([games, *self._results])), DeckLists(cards)
        log.info("Fitting the strengths of bots and decks to %s games", f"{len(results):,}")
        return FoldedPriors(results, _listed(self._decks, lists), lists, cards)


def _each_once(results: pa.Table) -> pa.Table:
    return results.filter(first_occurrences(game_keys(results))[1])


def _naming_any(results: pa.Table) -> pa.Table:
    return results.filter(np.any([results[name].is_valid().to_numpy() for name in PLAYERS], axis=0))


def _folds_of(events: pa.Table) -> NDArray[np.int64]:
    """By bits of the key that neither sampling nor the nightly test leans on."""
    return (game_keys(events) & 0xFF) % FOLDS


def _listed(events: list[dict[str, Any]], lists: DeckLists) -> Names:
    """As in the store, a name keeps its first list."""
    names: Names = {}
    for event in events:
        try:
            names.setdefault((event["run"], event["name"]), deck_of(event, lists).deck)
        except (ValueError, Fault) as error:
            log.warning("Only its results describe the deck %r: %s", event["name"], error)
    return names


def _with_busy_bots(results: pa.Table) -> pa.Table:
    bots = pc.value_counts(pa.chunked_array([*results["player_bot"].chunks, *results["opponent_bot"].chunks]))
    busy = bots.field("values").take(np.argsort(-bots.field("counts").to_numpy(), kind="stable")[:MAX_BOTS])
    columns = ("player_bot", "opponent_bot")
    return _replaced(
        results, {name: pc.if_else(pc.is_in(results[name], busy), results[name], None) for name in columns}
    )


def _with_deck_ids(results: pa.Table, names: Names, lists: DeckLists) -> pa.Table:
    """Adds to `names`. A deck with no list gets one card that no other has, so that only its results describe it."""

    def deck(run: str | None, name: str | None) -> Deck:
        if name and CODE.fullmatch(name) and (None, name) not in names:
            with suppress(ValueError, Fault):
                names[None, name] = lists.from_code(name)
        if (run, name) in names:
            return names[run, name]
        card = {"dbf_id": -1 - len(names), "name": f"#{len(names)}", "copies": 1}
        key = (None, name) if name is None or (None, name) in names else (run, name)
        return names.setdefault(key, Deck(f"#{len(names)}", CLASSES[0], "", [card]))

    ids = {}
    for column in ("player_deck", "opponent_deck"):
        distinct, rows = numbered(results["run"].combine_chunks(), results[column].combine_chunks())
        ids[column] = pa.array([deck(*key).id for key in distinct]).take(rows)
    return _replaced(results, ids)


def _replaced(table: pa.Table, columns: Mapping[str, pa.Array]) -> pa.Table:
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})
