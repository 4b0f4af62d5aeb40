"""Who won: a state's `decision`, or else the result event of its game."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.encoding.text import literal

log = logging.getLogger(__name__)

_WINS = {"player": 1.0, "opponent": 0.0, "draw": 0.5}


def game_names(events: pa.Table) -> pa.DictionaryArray:
    """Null where there is no game."""
    # The length keeps pairs apart.
    parts = pc.binary_length(events["run"]).cast(pa.string()), events["run"], events["game_id"]
    return pc.binary_join_element_wise(*parts, literal("/")).combine_chunks().dictionary_encode()


def check_labelled(labelled: int, states: int) -> None:
    """Fails if no state has a label, and warns if only some have."""
    if not states:
        raise HearthcastError("the files hold no states")
    if not labelled:
        raise HearthcastError("no state has a label: give each a `decision`, or add the result events of their games")
    if labelled < states:
        log.warning("Left out %s states that have no `decision` and no result", f"{states - labelled:,}")


class Outcomes:
    """The results seen so far, each as the first player's share of the win."""

    def __init__(self) -> None:
        self._first_player_won: dict[str, float] = {}

    def add(self, results: pa.Table) -> None:
        columns = (results[name].to_pylist() for name in ("winner", "first", "game_id", "run"))
        for key, winner, first, game, run in zip(game_names(results).to_pylist(), *columns, strict=True):
            won = _WINS[winner] if first else 1 - _WINS[winner]
            if self._first_player_won.setdefault(key, won) != won:
                raise HearthcastError(f"game {game!r} of run {run!r} has two results that disagree")

    def labels(self, states: pa.Table) -> NDArray[np.float32]:
        """1 where `player` won, 0 where it lost, a half for a draw, and NaN where that is not known."""
        decisions: NDArray[np.float32] = states["decision"].to_numpy().astype(np.float32)
        if not states["decision"].null_count or not self._first_player_won:
            return decisions
        keys = game_names(states)
        games = [self._first_player_won.get(key, np.nan) for key in keys.dictionary.to_pylist()]
        won = np.array([*games, np.nan], np.float32)[keys.indices.fill_null(len(games)).to_numpy()]
        return np.where(np.isnan(decisions), np.where(states["first"].to_numpy(), won, 1 - won), decisions)
