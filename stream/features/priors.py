"""What was known of the bots and decks before a game began, frozen under the names that states use."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.stream.features.lexicon import Lexicon
from hearthcast.stream.kernels.flat import Flat

PRIORS = pa.schema({"run": pa.string(), "deck": pa.string(), "strengths": pa.list_(pa.float32())})
"""A deck's strength with each bot, in log-odds. A deck code has no run. The first row is the mean of all decks."""


class Entrant(NamedTuple):
    """A deck in the hands of a bot, for each state. Whatever is not known is zero."""

    bot: NDArray[np.int32]
    """Counted from 1."""
    bot_strength: NDArray[np.float32]
    deck_known: NDArray[np.bool_]
    deck_strength: NDArray[np.float32]
    deck_fit: NDArray[np.float32]


class Scout(Protocol):
    def entrants(self, flat: Flat, side: str) -> Entrant: ...


class Priors:
    def __init__(self, bots: Sequence[str], table: pa.Table) -> None:
        self.bots, self.table = list(bots), table
        self._bots = Lexicon({bot: number for number, bot in enumerate(bots, 1) if bot})
        decks = list(enumerate(zip(table["run"].to_pylist(), table["deck"].to_pylist(), strict=True)))
        self._named = Lexicon({(run, deck): row for row, (run, deck) in decks if deck and run is not None})
        self._coded = Lexicon({deck: row for row, (run, deck) in decks if deck and run is None})
        strengths = pc.list_flatten(table["strengths"]).to_numpy().astype(np.float64).reshape(len(table), len(bots))
        # Column 0 stands for an unknown bot, as row 0 does for an unknown deck.
        strengths = np.column_stack([strengths.mean(1), strengths])
        self._of_bots = (strengths[0] - strengths[0, 0]).astype(np.float32)
        self._of_decks = (strengths[:, 0] - strengths[0, 0]).astype(np.float32)
        self._fits = ((strengths - strengths[0]) - (strengths[:, :1] - strengths[0, 0])).astype(np.float32)

    def entrants(self, flat: Flat, side: str) -> Entrant:
        bot = np.maximum(self._bots.numbers(flat, f"{side}_bot")[0], 0)
        deck, unnamed = self._named.numbers(flat, f"{side}_deck", scope="run")
        if unnamed:
            deck = np.where(deck > 0, deck, np.maximum(self._coded.numbers(flat, f"{side}_deck")[0], 0))
        return Entrant(bot, self._of_bots.take(bot), deck > 0, self._of_decks.take(deck), self._fits[deck, bot])
