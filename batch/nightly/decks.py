"""The nightly step for the deck model: the default recipe, on all games whose decks are known."""

import logging

import numpy as np

from hearthcast.batch.decks.evidence import Evidence, Roster
from hearthcast.batch.decks.games import gather_games
from hearthcast.batch.decks.snapshot import WITH_DECKS, define_stored_decks, stored_games
from hearthcast.batch.decks.training import LEAST_DECKS, train_deck_model
from hearthcast.batch.nightly.step import Night, PerGame, TooLittleDataError, Trial
from hearthcast.batch.reporting import stages
from hearthcast.schemas.cards import load_cards, with_newer
from hearthcast.stream.decks.lists import DeckLists
from hearthcast.stream.decks.model import DeckModel
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.game_keys import HELD_OUT
from hearthcast.stream.quality import log_losses

log = logging.getLogger(__name__)

RECENT_GAMES = 20_000


def train_decks(night: Night[DeckModel]) -> Trial[DeckModel]:
    sql, settings = night.sql, night.settings
    recent = max(RECENT_GAMES, settings.min_held_out)
    tests = sql.table(f"FROM ({WITH_DECKS}) WHERE {HELD_OUT} ORDER BY played_at DESC, seq DESC LIMIT {recent}")
    night.require_held_out(len(tests))
    usable, new = sql.rows(
        f"SELECT count(*), count(*) FILTER (seq > $seen) FROM ({WITH_DECKS}) WHERE NOT ({HELD_OUT})", seen=night.seen
    )[0].values()
    # An old game is new to training once its deck's list has come.
    new = max(new, usable - night.incumbent.manifest.training.games) if night.incumbent else new
    if not new:
        raise TooLittleDataError("no new game to train on names two known decks")

    table = load_cards(settings.cards)
    if night.incumbent and not settings.cards:
        table = with_newer(night.incumbent.cards.table.filter(night.incumbent.cards.table["type"].is_valid()), table)
    cards = CardIndex(table)
    roster = Roster(DeckLists(cards))
    define_stored_decks(sql, roster)
    evidence = gather_games(stored_games(sql, f"NOT ({HELD_OUT})"), roster, settings.half_life)
    if (played := len(np.unique(evidence.deck))) < LEAST_DECKS:
        raise TooLittleDataError(f"{played} decks have games, and it takes {LEAST_DECKS}")
    with stages() as report:
        training = train_deck_model(evidence, cards, night.out, report=report).training

    held_out = gather_games([tests], roster)
    assert held_out.games
    counts = {"Games trained on": training.games, "New among them": new, "Decks played": played}
    return Trial(held_out.games.won.astype(np.float64), lambda model: game_losses(model, held_out), counts)


def game_losses(model: DeckModel, evidence: Evidence) -> PerGame:
    games = evidence.games
    assert games
    used, deck = np.unique(evidence.deck, return_inverse=True)
    entrants = model.entrants([evidence.decks[one] for one in used], deck, [evidence.bots[one] for one in evidence.bot])
    return log_losses(
        model.matchups.first_seat_chances(entrants.take(games.first), entrants.take(games.second)), games.won
    )
