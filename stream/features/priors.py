"""What was known of the bots and decks before a game began, frozen under the names that states use."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.stream.features.cards import look_up

PRIORS = pa.schema({"run": pa.string(), "deck": pa.string(), "strengths": pa.list_(pa.float32())})
"""A deck's strength with each bot, in log-odds. A deck code has no run. The first row is the mean of all decks."""

_SLASH = pa.scalar("/", pa.string())


class Entrant(NamedTuple):
    """A deck in the hands of a bot, for each state. Whatever is not known is zero."""

    bot: NDArray[np.intp]
    """Counted from 1."""
    bot_strength: NDArray[np.float32]
    deck_known: NDArray[np.bool_]
    deck_strength: NDArray[np.float32]
    deck_fit: NDArray[np.float32]


class Scout(Protocol):
    def entrants(self, states: pa.Table, side: str) -> Entrant: ...


class Priors:
    def __init__(self, bots: Sequence[str], table: pa.Table) -> None:
        self.bots, self.table = list(bots), table
        self._bots = {bot: number for number, bot in enumerate(bots, 1) if bot}
        keys = names_in_runs(table["run"], table["deck"]).to_pylist()
        self._named = {key: row for row, key in enumerate(keys) if key}
        self._coded = {
            deck: row
            for row, (run, deck) in enumerate(zip(table["run"].to_pylist(), table["deck"].to_pylist(), strict=True))
            if deck and run is None
        }
        strengths = pc.list_flatten(table["strengths"]).to_numpy().astype(np.float64).reshape(len(table), len(bots))
        # Column 0 stands for an unknown bot, as row 0 does for an unknown deck.
        strengths = np.column_stack([strengths.mean(1), strengths])
        self._of_bots = (strengths[0] - strengths[0, 0]).astype(np.float32)
        self._of_decks = (strengths[:, 0] - strengths[0, 0]).astype(np.float32)
        self._fits = ((strengths - strengths[0]) - (strengths[:, :1] - strengths[0, 0])).astype(np.float32)

    def entrants(self, states: pa.Table, side: str) -> Entrant:
        bot = look_up(states[f"{side}_bot"].combine_chunks(), self._bots, 0)
        deck = look_up(names_in_runs(states["run"], states[f"{side}_deck"]), self._named, 0)
        if self._coded:
            deck = np.where(deck, deck, look_up(states[f"{side}_deck"].combine_chunks(), self._coded, 0))
        return Entrant(bot, self._of_bots[bot], deck > 0, self._of_decks[deck], self._fits[deck, bot])


def names_in_runs(runs: pa.ChunkedArray, names: pa.ChunkedArray) -> pa.StringArray:
    """One string for each pair; null where either is. The length keeps pairs apart."""
    return pc.binary_join_element_wise(pc.binary_length(runs).cast(pa.string()), runs, names, _SLASH).combine_chunks()
