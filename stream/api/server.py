"""Runs the service behind HTTP until it is stopped."""

import logging
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import uvicorn

from hearthcast.stream.api.app import create_app
from hearthcast.stream.probes import on_first_free_port
from hearthcast.stream.service import Service
from hearthcast.stream.stopping import Loop, run_until_signalled
from hearthcast.stream.store.database import Database

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
DEFAULT_PORTS = range(8484, 8548)


def run_server(
    data: Path,
    port: int | None,
    build: Callable[[Database], Service],
    origins: Sequence[str] = (),
    beside: Callable[[str], Loop] | None = None,
) -> None:
    """`beside` is given the server's address, and returns one more loop to run with it."""
    with closing(Database(data)) as database:
        ports = DEFAULT_PORTS if port is None else [port]
        with on_first_free_port(HOST, ports, lambda address: socket.create_server(address, backlog=2048)) as listener:
            url = f"http://{HOST}:{listener.getsockname()[1]}"
            database.note_owner(url)
            service = build(database)

            def answer(stop: threading.Event) -> None:
                app = create_app(service, origins, stop)
                config = uvicorn.Config(
                    app,
                    log_config=None,
                    access_log=False,
                    lifespan="off",
                    ws="none",
                    timeout_graceful_shutdown=10,
                )
                server = uvicorn.Server(config)

                def watch() -> None:
                    stop.wait()
                    server.should_exit = True

                threading.Thread(target=watch, daemon=True).start()
                log.info("Serving %s at %s", data, url)
                server.run([listener])
                if app.state.fault:
                    raise app.state.fault

            run_until_signalled(answer, *service.loops(), *([beside(url)] if beside else []))
