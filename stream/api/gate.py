"""What every request passes through: checks of who is asking, safe headers, and the stopwatch."""

import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from prometheus_client import Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = {"127.0.0.1", "localhost", "::1"}
_OPEN_PATHS = ("/livez", "/readyz", "/metrics")
_HEADERS = {
    # The charts write style attributes, and draw their own images.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    """A web page that the operator happens to visit must not reach the server through their browser.

    A browser names the page's origin when it writes, and the page's own host if that has been made to
    resolve to this machine.
    """

    def __init__(self, app: ASGIApp, origins: Sequence[str], durations: Histogram) -> None:
        self._app, self._durations = app, durations
        self._hosts = _LOOPBACK | {urlsplit(origin).hostname for origin in origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        started = time.perf_counter()

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                route = getattr(scope.get("route"), "path_format", "other")
                self._durations.labels(route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        refusal = self._refusal(scope)
        await (JSONResponse({"detail": refusal}, 403) if refusal else self._app)(scope, receive, stamped)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        name = host.rpartition(":")[0] if host.rpartition(":")[2].isdigit() else host
        if name.strip("[]").lower() not in self._hosts and scope["path"] not in _OPEN_PATHS:
            return "this server answers only to localhost, and to the hosts of --allow-origin"
        if scope["method"] not in ("GET", "HEAD", "OPTIONS") and origin and origin.partition("://")[2] != host:
            return "another site's page may not write to this server"
        return None
