"""Events in, scores out. A request's body is read as one message of the events topic."""

from collections.abc import Callable
from typing import Any

import msgspec
import pyarrow as pa
from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from hearthcast.schemas.events import STATE
from hearthcast.stream.api import shapes
from hearthcast.stream.api.load import BODY
from hearthcast.stream.api.requests import Running
from hearthcast.stream.decoding.arrow_input import is_arrow
from hearthcast.stream.kernels.flat import Layout
from hearthcast.stream.scoring import Scored
from hearthcast.stream.service import Service, batch_of

router = APIRouter(prefix="/v1", tags=["events"])

_FEW_BYTES, _FEW_RECORDS = 2**16, 16
_IDS = ("run", "game_id", "gamestate_id")
_NAMES = Layout(pa.schema(map(STATE.schema.field, (*_IDS, "turn"))))
_FAULT = ["record", "field", "reason", "detail"]
_BODY = {"schema": {"type": "string", "format": "binary"}}
_DESCRIPTION: dict[str, Any] = {
    "response_model": shapes.Scores,
    "responses": {422: {"model": shapes.Scores, "description": "Every record was rejected"}},
    "openapi_extra": {
        "requestBody": {
            "required": True,
            "content": {
                "application/json": {"schema": {"type": ["object", "array"]}},
                "application/x-ndjson": _BODY,
                "application/vnd.apache.arrow.stream": _BODY,
            },
        }
    },
}


class _Score(msgspec.Struct, gc=False):
    run: str
    game_id: str | None
    gamestate_id: str
    turn: int
    win_probability: msgspec.Raw


async def with_body(request: Request, work: Callable[[bytes], Response]) -> Response:
    return await run_in_threadpool(work, await request.body())


def _answer(scored: Scored, refused: pa.Table | None = None) -> Response:
    events = scored.events
    rejects = events.rejects.select([*_FAULT, "line"]).to_pylist() if len(events.rejects) else []
    if refused is not None:
        rejects += [{**reject, "line": None} for reject in refused.select(_FAULT).to_pylist()]
    records = events.state_count + len(events.results) + len(events.decks) + len(events.rejects)
    # Arrow writes text more quickly for each state, but takes as long to start as one state takes to score.
    flat = events.flat_states or _NAMES.flatten(events.states)
    probabilities = map(msgspec.Raw, scored.probabilities.astype(bytes).tolist())
    scores = list(map(_Score, *map(flat.texts, _IDS), flat.integers("turn"), probabilities))
    rejects.sort(key=lambda reject: reject["record"] or 0)
    body = msgspec.json.encode({"model": scored.model, "scores": scores, "rejects": rejects})
    return Response(body, 422 if len(rejects) == records else 200, media_type="application/json")


@router.post("/events", **_DESCRIPTION)
async def events(request: Request, service: Running) -> Response:
    """Score and store events. They are durable when the answer comes, and it is safe to send them again."""
    if service.reader:
        raise HTTPException(409, "this server stores what comes through Kafka; publish the events there")
    return await with_body(request, lambda body: _answer(*service.ingest(body, request.state.arrived_at)))


@router.post("/score", **_DESCRIPTION)
async def score(request: Request, service: Running) -> Response:
    """Score states, and store nothing."""
    return await with_body(request, lambda body: _answer(service.score(batch_of(body))))


class FewStates:
    """Answers `/v1/score` at once if it has few states: they take less time than routing and a thread would."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
        (self._route,) = (route for route in router.routes if getattr(route, "endpoint", None) is score)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body, service = scope.get(BODY, b""), self._service
        small = scope["path"] == "/v1/score" and scope["method"] == "POST" and 0 < len(body) <= _FEW_BYTES
        quick = small and not is_arrow(body) and not service.models.blend.device.triton
        if quick and len((batch := batch_of(body)).json) <= _FEW_RECORDS:
            scope["route"] = self._route
            await _answer(service.score(batch))(scope, receive, send)
        else:
            await self._app(scope, receive, send)
