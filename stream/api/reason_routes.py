"""Why a game's scores are what they are, from its sampled states."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter
from pydantic import BaseModel, Field

from hearthcast.stream.api import game_routes
from hearthcast.stream.api.requests import Reading, Run, Running
from hearthcast.stream.explanation import explain_scores, explain_swings
from hearthcast.stream.game_keys import game_keys

router = APIRouter(prefix="/v1", tags=["games"])

MAX_STATES = 512


class Reasons(BaseModel):
    gamestate_id: str
    score: str = Field(description="What takes the score away from 50%, in points for the game's `player`.")
    swing: str | None = Field(description="What changed it. Null unless the same seat saw the state before.")


class GameReasons(BaseModel):
    model: str = Field(description="The one in use now, which may not be the one that drew the curve.")
    states: list[Reasons] = Field(description=f"The last {MAX_STATES} of the curve that are in the store's sample.")


@router.get("/reasons", response_model=GameReasons)
def reasons(game_id: str, sql: Reading, service: Running, run: Run = None) -> Any:
    """What drives each score of a game, and each swing."""
    game, blend = game_routes.game(game_id, sql, service, run), service.models.blend
    opened, _ = service.store.index.find(game_keys(pa.table({name: [game[name]] for name in ("run", "game_id")})))
    states = service.store.samples.of_game(sql, int(opened[0]))
    ids = pa.array([point["gamestate_id"] for point in game["curve"][-MAX_STATES:]], pa.string())
    rows = pc.index_in(ids, states["gamestate_id"].combine_chunks())
    states, places = states.take(rows.drop_null()), np.flatnonzero(rows.is_valid())

    seats, (scores, swings) = states["first"].to_numpy(), np.full((2, len(states)), None)
    follows = np.append(False, (np.diff(places) == 1) & (seats[1:] == seats[:-1]))
    for seat in np.unique(seats):
        turned, seen = bool(seat != game["first"]), np.flatnonzero(seats == seat)
        scores[seen] = explain_scores(blend, states.take(seen), turned).to_pylist()
        if len(later := seen[follows[seen]]):
            swings[later] = explain_swings(blend, states.take(later - 1), states.take(later), turned).to_pylist()
    told = zip(states["gamestate_id"].to_pylist(), scores, swings, strict=True)
    return {"model": blend.version, "states": [dict(zip(Reasons.model_fields, one, strict=True)) for one in told]}
