"""Each card's effect: what a copy adds to the win rate of the decks that hold it, over an average card."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from hearthcast.schemas.decks import CLASSES
from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.decks.model import rate_columns
from hearthcast.stream.decks.strengths import Floats, Strengths
from hearthcast.stream.decks.views import rows_of
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.quality import Z

EFFECT_COLUMNS = pa.schema(
    {"dbf_id": pa.int32(), "name": pa.string(), **dict.fromkeys(("effect", "low", "high"), pa.float64())}
)

_DECKS_A_CARD, _CARDS_AT_ONCE = 6, 64


def card_effects(strengths: Strengths, decks: Holdings, cards: CardIndex, slopes: Floats) -> pa.Table:
    """The best first. The average card is that of the deck's class. `slopes` turn log-odds into win rates."""
    by_class = sparse.csr_array(
        (np.ones(decks.size), (decks.classes, np.arange(decks.size))), (len(CLASSES), decks.size)
    )
    average = by_class @ decks.copies
    average = sparse.diags_array(1 / np.maximum(average.sum(1), 1)) @ average
    holders, held, figures = decks.copies.tocsc(), decks.held, []
    for some in np.array_split(held, -(-len(held) // _CARDS_AT_ONCE)):
        holding = [holders.indices[holders.indptr[card] : holders.indptr[card + 1]] for card in some]
        samples = [rows[:: -(-len(rows) // _DECKS_A_CARD)] for rows in holding]
        sizes = list(map(len, samples))
        whole, card = decks.take(np.concatenate(samples)), some.repeat(sizes)
        removed = sparse.csr_array((np.ones(whole.size), (np.arange(whole.size), card)), whole.copies.shape)
        both = sparse.vstack([whole.copies, whole.copies - removed + average[whole.classes]], format="csr")
        views, slope = strengths.viewer(Holdings(both, np.tile(whole.classes, 2))), slopes[np.concatenate(samples)]
        for rows in np.split(np.arange(whole.size), np.cumsum(sizes)[:-1]):
            signs = np.concatenate([slope[rows], -slope[rows]]) / len(rows)
            figures.append(strengths.contrast(rows_of(views, np.concatenate([rows, rows + whole.size])), signs))
    mean, variance = np.transpose(figures)
    columns = rate_columns(mean[:, None] + np.sqrt(variance)[:, None] * [0, -Z, Z], EFFECT_COLUMNS.names[2:])
    named = cards.table.take(held)
    return pa.table({"dbf_id": named["dbf_id"], "name": named["name"], **columns}).sort_by([("effect", "descending")])
