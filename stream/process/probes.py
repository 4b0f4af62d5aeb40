"""A worker's `/metrics`, `/livez` and `/readyz`."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from http.server import ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, MetricsHandler

from hearthcast.stream.process.addresses import listen, url_of

log = logging.getLogger(__name__)

DEFAULT_PORTS = range(9464, 9528)
STALL_SECONDS = 120


class Health:
    """Live means that the loop has come round lately; ready, that it was able to work when it did."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self.report(ready=False)

    def report(self, ready: bool) -> None:
        self._reported_at, self._ready = self._clock(), ready

    @property
    def live(self) -> bool:
        return self._clock() - self._reported_at < STALL_SECONDS

    @property
    def ready(self) -> bool:
        return self._ready and self.live


class _Server(ThreadingHTTPServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        log.warning("Could not answer a probe", exc_info=True)


def serve_probes(host: str, ports: Iterable[int], metrics: CollectorRegistry, health: Health) -> str:
    """Serve from a thread, on the first of the ports that is free. Returns the address."""

    class Handler(MetricsHandler):
        registry = metrics
        timeout = 10

        def do_GET(self) -> None:
            path = urlsplit(self.path).path
            if path == "/metrics":
                super().do_GET()
                return
            status = {"/livez": 200 if health.live else 503, "/readyz": 200 if health.ready else 503}.get(path, 404)
            self.send_response(status)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(f"{self.responses[status][0]}\n".encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    listener = listen(host, ports)
    server = _Server(listener.getsockname(), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, name="probes", daemon=True).start()
    return url_of(listener)
