"""Puts the deck model's predictions beside the store's figures. With no model, or a bot it lacks, they are null."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hearthcast.schemas.decks import CLASSES
from hearthcast.stream.decks.lists import Deck
from hearthcast.stream.decks.model import DeckModel, rate_columns
from hearthcast.stream.decks.strengths import Floats
from hearthcast.stream.store.database import Sql

PREDICTED = ("predicted", "predicted_low", "predicted_high")
EFFECT = ("effect", "effect_low", "effect_high")


def predicted_rates(sql: Sql, model: DeckModel | None, ids: Sequence[str], bots: Sequence[str | None]) -> pa.Table:
    """A row for each deck with each of `bots`, among which None is all bots."""
    figures = np.full((len(ids), len(bots), 3), np.nan)
    if model and ids:
        rates = model.rates(model.belief_of(_stored(sql, ids)), model.field())
        for column, bot in enumerate(bots):
            if _knows(model, bot):
                figures[:, column] = rates[:, model.column_of(bot)]
    return pa.table(rate_columns(figures.reshape(-1, 3), PREDICTED))


def with_predicted_rates(sql: Sql, model: DeckModel | None, decks: pa.Table, bot: str | None) -> pa.Table:
    return _beside(decks, predicted_rates(sql, model, decks["deck"].to_pylist(), [bot]))


def with_predicted_matchups(sql: Sql, model: DeckModel | None, rows: pa.Table, by: str, bot: str | None) -> pa.Table:
    predicted: Floats = np.full(len(rows), np.nan)
    if model and len(rows) and _knows(model, bot):
        names = list(CLASSES) if by == "class" else sorted({*rows["player"].to_pylist(), *rows["opponent"].to_pylist()})
        chances = model.class_matchups(bot) if by == "class" else model.deck_matchups(_stored(sql, names), bot)
        predicted = chances[
            tuple(pc.index_in(rows[side], pa.array(names)).to_numpy() for side in ("player", "opponent"))
        ]
    return _beside(rows, pa.table(rate_columns(predicted[:, None], PREDICTED[:1])))


def with_effects(model: DeckModel | None, cards: pa.Table) -> pa.Table:
    if not model:
        return _beside(cards, pa.table(rate_columns(np.full((len(cards), 3), np.nan), EFFECT)))
    rows = np.fromiter(map(model.cards.row_of_card, cards["name"].to_pylist(), cards["dbf_id"].to_pylist()), np.intp)
    ids = model.cards.table["dbf_id"].take(pa.array(rows, mask=rows == model.cards.unknown))
    effects = model.effects.take(pc.index_in(ids, model.effects["dbf_id"].combine_chunks()))
    return _beside(cards, effects.select(["effect", "low", "high"]).rename_columns(EFFECT))


def _knows(model: DeckModel, bot: str | None) -> bool:
    return bot is None or bot in model.bots


def _stored(sql: Sql, ids: Sequence[str]) -> list[Deck]:
    wanted = pa.table({"id": ids, "place": np.arange(len(ids))})
    rows = sql.rows("SELECT id, class, code, cards FROM wanted JOIN decks USING (id) ORDER BY place", wanted=wanted)
    return [Deck(*row.values()) for row in rows]


def _beside(left: pa.Table, right: pa.Table) -> pa.Table:
    return pa.table([*left.columns, *right.columns], [*left.column_names, *right.column_names])
