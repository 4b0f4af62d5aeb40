"""Bounds what requests can take of threads and memory. What does not fit gets 429, and waits at its sender.

A request's body is read whole before it takes a turn, and the turn ends when its answer is ready. So no turn ever
waits for the network.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hearthcast.stream.api.gate import READING_METHODS
from hearthcast.stream.api.refusals import BODY_CAME, Overloaded, Refusal, has_body
from hearthcast.stream.process.threads import cpu_budget

BODY = "hearthcast.body"
"""In a request's scope, until its answer is ready."""

_MIB = 2**20
_SLICE = 2**18


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 32 * _MIB
    all_body_bytes: int = 256 * _MIB
    """Of bodies that are coming, waiting or being worked on. Slow ones may hold half."""
    all_answer_bytes: int = 256 * _MIB
    """Of large answers that their readers have yet to take."""
    waiting: int = 256
    """Requests in each lane."""
    scoring_turns: int = field(default_factory=lambda: min(cpu_budget() + 2, 20))
    slow_seconds: float = 5
    """A body is slow once it has been coming for so long, and given up if it pauses for so long."""
    reader_seconds: float = 30
    """For which the reader of a large answer may take none of it."""


class Room:
    """An amount of something, of which requests hold shares."""

    def __init__(self, size: int, what: str) -> None:
        self.free, self.what = size, what

    @contextmanager
    def share(self, size: int = 0, overdraw: bool = False) -> Iterator["_Share"]:
        share = _Share(self)
        try:
            share.grow_to(size, overdraw)
            yield share
        finally:
            self.free += share.size


@dataclass
class _Share:
    room: Room
    size: int = 0

    def grow_to(self, size: int, overdraw: bool = False) -> None:
        if size - self.size > self.room.free and not overdraw:
            raise Overloaded(self.room.what)
        self.room.free -= size - self.size
        self.size = size


class _Lane:
    """Requests of one kind, which wait only for each other."""

    def __init__(self, turns: int, waiting: int, what: str) -> None:
        self._turns, self._places = asyncio.Semaphore(turns), Room(turns + waiting, what)

    async def enter(self, until: ExitStack) -> None:
        until.enter_context(self._places.share(1))
        await self._turns.acquire()
        until.callback(self._turns.release)


class Load:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits = app, limits
        self._bodies = Room(limits.all_body_bytes, "other uploads")
        self._slow_bodies = Room(limits.all_body_bytes // 2, "other slow uploads")
        self._answers = Room(limits.all_answer_bytes, "other large answers")
        # With the event stream's, the turns are fewer than Starlette's 40 threads.
        self._scoring = _Lane(limits.scoring_turns, limits.waiting, "other uploads")
        self._reading = _Lane(8, limits.waiting, "other readers")
        self._changing = _Lane(4, limits.waiting, "other changes")
        self._scraping = _Lane(2, limits.waiting, "other scrapes")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["state"]["arrived_at"] = time.time()
        if scope["method"] in READING_METHODS and scope["path"] in ("/livez", "/readyz"):
            await self._app(scope, receive, send)
            return
        try:
            await self._serve(scope, receive, send)
        except Refusal as refusal:
            # Its traceback would hold on to the body.
            await refusal.with_traceback(None)(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        head: Message = {}

        async def answer(message: Message) -> None:
            """The head waits for the body, whose size may yet turn the answer into a refusal."""
            nonlocal head
            work.close()
            if message["type"] == "http.response.start":
                head = message
            elif head and not message.get("more_body") and len(message.get("body", b"")) > _SLICE:
                try:
                    with self._share_for_answer(scope, len(message["body"])):
                        await self._send_large(head, message["body"], send)
                except Refusal as refusal:
                    await refusal(scope, receive, send)
            else:
                for part in filter(None, (head, message)):
                    await send(part)
                head = {}

        with ExitStack() as work:
            if scope["method"] in READING_METHODS:
                lane = self._scraping if scope["path"] == "/metrics" else self._reading
            elif has_body(scope):
                share = work.enter_context(self._bodies.share())
                scope[BODY] = await self._body(scope, receive, share)
                work.callback(scope.pop, BODY)
                lane, receive = self._scoring, _replaying(scope[BODY], receive)
            else:
                lane = self._changing
            await lane.enter(work)
            await self._app(scope, receive, answer)

    async def _body(self, scope: Scope, receive: Receive, share: _Share) -> bytes:
        limits, headers, clock = self._limits, Headers(scope=scope), asyncio.get_running_loop().time
        if headers.get("content-encoding", "identity") != "identity":
            raise Refusal(415, "send the body uncompressed")
        self._check_size(int(headers.get("content-length", 0)))
        body, slow_from = bytearray(), clock() + limits.slow_seconds
        with self._slow_bodies.share() as slow_share, suppress(TimeoutError):
            async with asyncio.timeout_at(slow_from) as pause:
                while (message := await receive())["type"] == "http.request":
                    scope[BODY_CAME] = not message["more_body"]
                    body += message["body"]
                    self._check_size(len(body))
                    share.grow_to(len(body))
                    if scope[BODY_CAME]:
                        return bytes(body)
                    if clock() > slow_from:
                        slow_share.grow_to(len(body))
                    pause.reschedule(clock() + limits.slow_seconds)
        raise Refusal(408, "the body stopped coming; nothing of it was stored")

    def _check_size(self, size: int) -> None:
        if size > self._limits.body_bytes:
            raise Refusal(413, f"the body is over {self._limits.body_bytes // _MIB} MiB; send it in parts")

    def _share_for_answer(self, scope: Scope, size: int) -> AbstractContextManager[_Share]:
        """A write has been done by now, so its answer is never refused. It holds back later uploads instead."""
        if scope["method"] in READING_METHODS:
            return self._answers.share(min(size, self._limits.all_answer_bytes))
        return self._bodies.share(size, overdraw=True)

    async def _send_large(self, head: Message, body: bytes, send: Send) -> None:
        """In slices, each of which waits for the reader. An answer that is left unfinished loses its connection."""
        with suppress(TimeoutError):
            slices = (body[start : start + _SLICE] for start in range(0, len(body), _SLICE))
            messages = ({"type": "http.response.body", "body": part, "more_body": True} for part in slices)
            for message in chain([head], messages, [{"type": "http.response.body"}]):
                async with asyncio.timeout(self._limits.reader_seconds):
                    await send(message)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again
