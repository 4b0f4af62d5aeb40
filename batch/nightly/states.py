"""The nightly step for the state blend: the default recipe, on the newest sampled games that have results."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.batch.labels import Outcomes
from hearthcast.batch.nightly.step import Night, PerGame, TooLittleDataError, Trial
from hearthcast.batch.states.training import Recipe
from hearthcast.schemas.cards import load_cards
from hearthcast.schemas.events import RESULT, STATE
from hearthcast.stream.decoding.decoder import Events
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.game_keys import HELD_OUT
from hearthcast.stream.model.blend import Blend
from hearthcast.stream.model.device import CPU, Device
from hearthcast.stream.quality import log_losses
from hearthcast.stream.store.database import INCLUDED, Sql

RECENT_GAMES, PRIOR_GAMES = 5000, 500_000

_LEAST_GAMES = 100
_PAGE = 2**15
_NOTHING = pa.table({})
_LABELLED = f"""
    SELECT run, game_id, winner, first, seq, played_at, states, {HELD_OUT} AS held_out
    FROM games JOIN (SELECT run, game_id, count(*) AS states FROM sampled_states GROUP BY ALL) USING (run, game_id)
    WHERE {INCLUDED}"""
_NEWEST_FIRST = "ORDER BY played_at DESC, seq DESC"


def train_states(night: Night[Blend], device: Device = CPU) -> Trial[Blend]:
    sql, settings = night.sql, night.settings
    games = sql.table(
        f"""SELECT *, sum(states) OVER ()::BIGINT AS all_states FROM ({_LABELLED}) WHERE NOT held_out
        QUALIFY sum(states) OVER ({_NEWEST_FIRST}) <= $most""",
        most=settings.max_states,
    )
    new = _count_new(night, games)
    recent = max(RECENT_GAMES, settings.min_held_out)
    held_out = _HeldOut(sql, sql.table(f"FROM ({_LABELLED}) WHERE held_out {_NEWEST_FIRST} LIMIT {recent}"))
    night.require_held_out(len(held_out.games))

    recipe = Recipe(folds=settings.folds, seeds=settings.seeds)
    corpus = recipe.corpus_of(_events(sql, games), _cards(night))
    if np.ptp(corpus.labels) == 0:
        raise TooLittleDataError("every sampled state has the same outcome")
    recipe.train(corpus, night.out, device)
    counts = {"Games trained on": len(games), "New among them": new, "States trained on": len(corpus.labels)}
    return Trial(held_out.outcomes(), held_out.losses, counts)


def _cards(night: Night[Blend]) -> CardIndex:
    """The incumbent's, unless others are named or its table lacks the cards' text."""
    assert night.incumbent
    cards = night.incumbent.featurize.cards
    return (
        CardIndex(load_cards(night.settings.cards))
        if night.settings.cards or "text" not in cards.table.column_names
        else cards
    )


def _events(sql: Sql, games: pa.Table) -> Iterator[Events]:
    """The games' states, and for the priors, the decks and the newest results of any games that are not held out."""
    results = sql.table(
        f"""SELECT {", ".join(RESULT.schema.names)} FROM games WHERE seq IN (
            (SELECT seq FROM games WHERE {INCLUDED} AND NOT {HELD_OUT} {_NEWEST_FIRST} LIMIT {PRIOR_GAMES})
            UNION ALL SELECT seq FROM chosen
        ) ORDER BY seq""",
        chosen=games,
    )
    decks = sql.table(f"SELECT run, name, code FROM deck_names JOIN decks USING (deck) WHERE {INCLUDED} ORDER BY ALL")
    yield Events(STATE.schema.empty_table(), results, decks, _NOTHING)
    for states, _ in _states_of(sql, games):
        yield Events(states, results.slice(0, 0), decks.slice(0, 0), _NOTHING)


def _count_new(night: Night[Blend], games: pa.Table) -> int:
    """Where `--max-states` has room for fewer games than are asked for, it is enough that all are new."""
    new, least = int((games["seq"].to_numpy() > night.seen).sum()), night.settings.min_new_games
    if len(games) and games["states"].to_numpy().sum() < games["all_states"][0].as_py():
        least = min(least, len(games))
    if new < least:
        raise TooLittleDataError(
            f"{new:,} new games to train on have sampled states and a result, and it takes {least:,} (--min-new-games)"
        )
    if len(games) < _LEAST_GAMES:
        raise TooLittleDataError(f"{len(games):,} games to train on, and it takes {_LEAST_GAMES}")
    return new


def _states_of(sql: Sql, games: pa.Table) -> Iterator[tuple[pa.Table, pa.ChunkedArray]]:
    """The games' states in the order of their arrival, a page at a time, each with its game's row."""
    places = sql.table(
        "SELECT s.rowid AS place, game FROM sampled_states s JOIN chosen USING (run, game_id) ORDER BY place",
        chosen=games.select(["run", "game_id"]).append_column("game", pa.array(np.arange(len(games)))),
    )
    rows, start = places["place"].to_numpy(), 0
    while start < len(rows):
        end = int(rows.searchsorted(rows[start] + _PAGE))
        page = sql.table(f"FROM sampled_states WHERE rowid BETWEEN {rows[start]} AND {rows[end - 1]}")
        yield page.take(rows[start:end] - rows[start]).cast(STATE.schema), places["game"][start:end]
        start = end


class _HeldOut:
    """A game's figure is the mean over its states."""

    def __init__(self, sql: Sql, games: pa.Table) -> None:
        self._sql, self.games, self._results = sql, games, Outcomes()
        self._results.add(games)

    def outcomes(self) -> PerGame:
        return self._means(self._results.labels)

    def losses(self, blend: Blend) -> PerGame:
        return self._means(
            lambda states: log_losses(blend.predict(blend.featurize(states)[0]), self._results.labels(states))
        )

    def _means(self, measure: Callable[[pa.Table], NDArray[Any]]) -> PerGame:
        sums = np.zeros(len(self.games))
        for states, games in _states_of(self._sql, self.games):
            sums += np.bincount(games.to_numpy(), measure(states), len(sums))
        return np.asarray(sums / self.games["states"].to_numpy())
