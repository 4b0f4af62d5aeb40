"""What every answer gets: safe headers, and the stopwatch."""

import time
from functools import cache

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    # The charts write style attributes, and draw their own images.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Cache-Control": "private, no-cache",
    "X-Content-Type-Options": "nosniff",
}
_RAW_HEADERS = {name.lower().encode(): value.encode() for name, value in _HEADERS.items()}


class Stamps:
    def __init__(self, app: ASGIApp, durations: Histogram) -> None:
        self._app, self._durations = app, cache(durations.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        started = time.perf_counter()

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = (header for header in message.get("headers", ()) if header[0] not in _RAW_HEADERS)
                message["headers"] = [*own, *_RAW_HEADERS.items()]
                route = getattr(scope.get("route"), "path_format", "other")
                self._durations(route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, stamped)
