"""Runs the service behind HTTP until it is stopped."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import uvicorn

from hearthcast.stream.api.app import create_app
from hearthcast.stream.api.connections import Connection
from hearthcast.stream.api.tokens import Tokens
from hearthcast.stream.process.addresses import LOOPBACK, listen, url_of
from hearthcast.stream.process.memory import share_heaps
from hearthcast.stream.process.stopping import Loop, run_until_signalled
from hearthcast.stream.service import Service
from hearthcast.stream.store.database import Database

log = logging.getLogger(__name__)

DEFAULT_PORTS = range(8484, 8548)

_NO_TOKENS = Tokens()


def run_server(
    data: Path,
    port: int | None,
    build: Callable[[Database], Service],
    origins: Sequence[str] = (),
    beside: Callable[[str], Loop] | None = None,
    host: str = LOOPBACK,
    tokens: Tokens = _NO_TOKENS,
) -> None:
    """`beside` is given the server's address, and returns one more loop to run with it."""
    share_heaps()
    with closing(Database(data)) as database:
        ports = DEFAULT_PORTS if port is None else [port]
        with listen(host, ports) as listener:
            url = url_of(listener)
            database.note_owner(url)
            service = build(database)

            def answer(stop: threading.Event) -> None:
                app = create_app(service, origins, tokens, stop)
                config = uvicorn.Config(
                    app,
                    log_config=None,
                    access_log=False,
                    lifespan="off",
                    http=Connection,
                    ws="none",
                    timeout_graceful_shutdown=10,
                )
                server = uvicorn.Server(config)

                def watch() -> None:
                    stop.wait()
                    server.should_exit = True

                threading.Thread(target=watch, daemon=True).start()
                log.info("Serving %s at %s%s", data, url, f", to holders of a token on {host}" if tokens else "")
                server.run([listener])
                if app.state.fault:
                    raise app.state.fault

            run_until_signalled(answer, *service.loops(), *([beside(url)] if beside else []))
