"""New scores and results as server-sent events.

Each reader pages through the store at its own pace, from its own place, so a slow one holds nobody up.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from datetime import UTC
from itertools import groupby
from operator import itemgetter
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from hearthcast.stream.api.load import Room
from hearthcast.stream.api.requests import Run, Running
from hearthcast.stream.encoding.text import iso_time
from hearthcast.stream.store.database import OF_THE_RUN
from hearthcast.stream.store.store import Store

router = APIRouter(prefix="/v1", tags=["events"])

MAX_READERS = 256

_PAGE = 2000
_POLL_SECONDS, _HEARTBEAT_POLLS = 0.05, 200
_GAP = {"detail": "some scores left the window before they were read"}
_HEAD = ("run", "game_id", "model", "scored_at")


class Readers:
    """What they share: a place each, which holds at most a page or two, and a few threads."""

    def __init__(self) -> None:
        self.places, self.turns = Room(MAX_READERS, "other readers of the stream"), asyncio.Semaphore(4)


async def _place(request: Request) -> AsyncIterator[Readers]:
    with request.app.state.readers.places.share(1):
        yield request.app.state.readers


class _Reader:
    """Its place is the seq of the next score and of the next result."""

    def __init__(self, store: Store, run: str | None, score: int, game: int) -> None:
        self.store, self.run, self.score, self.game = store, run, score, game

    @property
    def behind(self) -> bool:
        return self.score < self.store.next_score or self.game < self.store.next_game

    def event(self, kind: str, data: Any) -> bytes:
        return b"id: %d-%d\nevent: %b\ndata: %b\n\n" % (
            self.score,
            self.game,
            kind.encode(),
            msgspec.json.encode(data),
        )

    def page(self) -> bytes:
        """Results wait until the scores stored before them have been sent."""
        game_end, newest_score = min(self.game + _PAGE, self.store.next_game), self.store.next_score
        with self.store.database.transaction() as sql:
            horizon, events = sql.value("SELECT horizon FROM curve_window"), []
            if self.score < horizon:
                self.score = horizon
                return self.event("gap", _GAP)
            score_end = min(self.score + _PAGE, newest_score)
            span = {"start": self.score, "stop": score_end}
            if (
                sql.value("SELECT count(*) FROM scores WHERE seq >= $start AND seq < $stop", **span)
                < score_end - self.score
            ):
                events.append(self.event("gap", _GAP))
            scores = sql.rows(
                f"""WITH page AS (FROM scores WHERE seq >= $start AND seq < $stop)
                SELECT seq, {", ".join(_HEAD)}, gamestate_id, turn, win_probability::VARCHAR::DOUBLE AS win_probability
                FROM page JOIN curves USING (opened) WHERE {OF_THE_RUN} ORDER BY seq""",
                **span,
                run=self.run,
            )
            game_end = game_end if score_end == newest_score else self.game
            results = sql.rows(
                f"SELECT * EXCLUDE (key) FROM games WHERE seq >= $start AND seq < $stop AND {OF_THE_RUN} ORDER BY seq",
                start=self.game,
                stop=game_end,
                run=self.run,
            )
        for (run, game_id, model, scored_at), group in groupby(scores, itemgetter(*_HEAD)):
            some = list(group)
            self.score = some[-1]["seq"] + 1
            head = {
                "run": run,
                "game_id": game_id,
                "model": model,
                "scored_at": iso_time(scored_at.replace(tzinfo=UTC)),
            }
            points = [{name: one[name] for name in ("gamestate_id", "turn", "win_probability")} for one in some]
            events.append(self.event("score", {**head, "scores": points}))
        self.score = score_end
        for result in results:
            self.game = result.pop("seq") + 1
            played_at = iso_time(result["played_at"].replace(tzinfo=UTC))
            events.append(self.event("result", {"type": "result", **result, "played_at": played_at}))
        self.game = game_end
        return b"".join(events)


@router.get("/stream", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}})
async def stream(
    request: Request,
    service: Running,
    readers: Annotated[Readers, Depends(_place)],
    run: Run = None,
    after: Annotated[str | None, Query(description="An event's id; `1-1` is the very start. Default: now.")] = None,
    last_event_id: Annotated[str | None, Header(description="Overrides `after`.")] = None,
) -> StreamingResponse:
    """Events named `score`, `result` and `gap`. Reconnecting with an event's id resumes just after it."""
    store = service.store
    place = re.fullmatch(r"(\d{1,18})-(\d{1,18})", last_event_id or after or f"{store.next_score}-{store.next_game}")
    if not place or int(place[1]) > store.next_score or int(place[2]) > store.next_game:
        raise HTTPException(422, "that is not the id of an event of this store")
    reader = _Reader(store, run, max(int(place[1]), 1), max(int(place[2]), 1))

    async def events() -> AsyncIterator[bytes]:
        polls = 0
        while not request.app.state.stopping.is_set():
            if polls % _HEARTBEAT_POLLS == 0:
                yield b"id: %d-%d\n\n" % (reader.score, reader.game)
            polls += 1
            if not reader.behind:
                await asyncio.sleep(_POLL_SECONDS)
                continue
            async with readers.turns:
                page = await run_in_threadpool(reader.page)
            if page:
                yield page

    return StreamingResponse(events(), media_type="text/event-stream")
