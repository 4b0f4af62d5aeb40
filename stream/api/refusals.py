"""Answers that are given before a request's body has been read."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

BODY_CAME = "hearthcast.body_came"
"""In a request's scope, true once all of its body has been received."""

_LINGER_SECONDS = 30


def has_body(scope: Scope) -> bool:
    headers = dict(scope["headers"])
    return b"transfer-encoding" in headers or int(headers.get(b"content-length", 0)) > 0


class Refusal(Exception):
    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self._answer = JSONResponse({"detail": detail}, status, headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The answer goes at once, but the connection stays until the body has come, and been thrown away.

        Else a client that reads only after it has sent everything would see a reset, and never the answer.
        """
        answer, lingers = self._answer, has_body(scope) and not scope.get(BODY_CAME)
        if lingers:
            answer.headers["Connection"] = "close"
        await send({"type": "http.response.start", "status": answer.status_code, "headers": answer.raw_headers})
        await send({"type": "http.response.body", "body": answer.body, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while lingers:
                    lingers = (await receive()).get("more_body", False)
        await send({"type": "http.response.body"})


class Overloaded(Refusal):
    def __init__(self, by: str) -> None:
        super().__init__(429, f"the server is busy with {by}; try again shortly", {"Retry-After": "1"})
