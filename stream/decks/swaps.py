"""The best legal changes of one card in a deck."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from hearthcast.schemas.decks import class_named
from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.decks.lists import Deck
from hearthcast.stream.decks.matchups import Entrants
from hearthcast.stream.decks.model import DeckModel, rate_columns
from hearthcast.stream.decks.strengths import Floats

SWAPS = pa.schema(
    {
        **dict.fromkeys(("remove", "add"), pa.string()),
        **dict.fromkeys(("change", "win_rate", "low", "high"), pa.float64()),
        "code": pa.string(),
    }
)

_TRIED, _RATED = 1000, 20
"""Swaps whose halves promise most are tried whole, and a few more than are wanted get rated against the field."""


def best_swaps(model: DeckModel, deck: Deck, count: int, field: Entrants | None, bot: str | None = None) -> pa.Table:
    """The best first. Cards come from those that the model was trained with, which the farm is known to have."""
    held = Holdings.of([deck], model.cards)
    removable = [card for card in deck.cards if _row(model, card) != model.cards.unknown]
    outs, ins = np.array([_row(model, card) for card in removable], np.intp), _legal_additions(model, deck, held)
    if not len(outs) or not len(ins):
        return SWAPS.empty_table()
    column = model.column_of(bot)

    def strengths(out: NDArray[np.intp] | None, added: NDArray[np.intp] | None) -> Floats:
        mean = model.believe(_changed(held, out, added)).mean
        return mean[:, column - 1] if column else mean.mean(1)

    promise = (strengths(outs, None) if held.copies.sum() > 1 else np.zeros(1))[:, None] + strengths(None, ins)
    order = np.argsort(-promise, axis=None, kind="stable")
    out, added = np.unravel_index(order[(outs[:, None] != ins).ravel()[order]][:_TRIED], promise.shape)
    if not len(out):
        return SWAPS.empty_table()
    best = np.argsort(-strengths(outs[out], ins[added]), kind="stable")[: count + _RATED]
    pairs = list(
        zip([removable[one] for one in out[best]], model.cards.table.take(ins[added[best]]).to_pylist(), strict=True)
    )
    swapped = [_swapped(model, deck, *pair) for pair in pairs]
    rates = model.rates(model.belief_of([deck, *swapped]), field)[:, column]
    columns = {
        "remove": [removed["name"] for removed, _ in pairs],
        "add": [card["name"] for _, card in pairs],
        **rate_columns(rates[1:, :1] - rates[0, 0], ["change"]),
        **rate_columns(rates[1:]),
        "code": [one.code for one in swapped],
    }
    return pa.table(columns, SWAPS).sort_by([("win_rate", "descending")]).slice(0, count)


def _row(model: DeckModel, card: dict[str, Any]) -> int:
    return model.cards.row_of_card(card["name"], card["dbf_id"])


def _legal_additions(model: DeckModel, deck: Deck, held: Holdings) -> NDArray[np.intp]:
    copies = held.copies[:, model.known].toarray()[0]
    legal = []
    for card, count in zip(model.cards.table.take(model.known).to_pylist(), copies, strict=True):
        classes = card["classes"] or [card["card_class"] or ""]
        allowed = classes == ["NEUTRAL"] or deck.hero_class in map(class_named, classes)
        legal.append(bool(card["collectible"]) and allowed and count < (1 if card["rarity"] == "LEGENDARY" else 2))
    return model.known[legal]


def _changed(deck: Holdings, out: NDArray[np.intp] | None, added: NDArray[np.intp] | None) -> Holdings:
    """A copy of the deck for each change."""
    changes = [(cards, sign) for cards, sign in ((out, -1.0), (added, 1.0)) if cards is not None]
    copied = deck.take(np.zeros(len(changes[0][0]), np.intp))
    copies = copied.copies
    for cards, sign in changes:
        copies = copies + sparse.csr_array((np.full(len(cards), sign), (np.arange(len(cards)), cards)), copies.shape)
    return Holdings(copies, copied.classes)


def _swapped(model: DeckModel, deck: Deck, removed: dict[str, Any], added: dict[str, Any]) -> Deck:
    copies = Counter({card["dbf_id"]: card["copies"] for card in deck.cards})
    copies.update({removed["dbf_id"]: -1, added["dbf_id"]: 1})
    return model.lists.from_ids(deck.hero_class, list((+copies).items()))
