"""uvicorn's connection, with the limits that it lacks: on a request's head, and on a reader at shutdown."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**17
HEAD_SECONDS = 30
LAST_SECONDS = 3
"""For which an answer that has begun may put off a shutdown."""


class Connection(HttpToolsProtocol):
    _head_bytes = 0
    _head_due: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._head_came()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's line and headers are over {MAX_HEAD_BYTES >> 10} KiB.")

    def on_message_begin(self) -> None:
        self._await_head()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_came()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def shutdown(self) -> None:
        super().shutdown()
        if self.cycle and self.cycle.response_started:
            self.loop.call_later(LAST_SECONDS, self.transport.abort)

    def _await_head(self) -> None:
        self._head_due = self._head_due or self.loop.call_later(HEAD_SECONDS, self.transport.close)

    def _head_came(self) -> None:
        if self._head_due:
            self._head_due.cancel()
        self._head_due, self._head_bytes = None, 0
