"""Puts the routes, the probes and the dashboard together."""

import logging
import threading
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import duckdb
from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from hearthcast.schemas.errors import DeviceError
from hearthcast.stream.api import (
    deck_routes,
    event_stream,
    game_routes,
    model_routes,
    rating_routes,
    reason_routes,
    registry_routes,
    scoring_routes,
    session_routes,
    store_routes,
)
from hearthcast.stream.api.gate import Gate
from hearthcast.stream.api.load import Limits, Load
from hearthcast.stream.api.stamps import Stamps
from hearthcast.stream.api.tokens import Tokens
from hearthcast.stream.service import Service
from hearthcast.stream.store.database import BrokenError

log = logging.getLogger(__name__)

DASHBOARD = Path(__file__).parent.with_name("dashboard")


def create_app(service: Service, origins: Sequence[str], tokens: Tokens, stopping: threading.Event) -> FastAPI:
    # FastAPI's pages of documentation load their scripts from the internet.
    app = FastAPI(title="Hearthcast", version=version("hearthcast"), docs_url=None, redoc_url=None)
    app.state.service, app.state.stopping, app.state.fault = service, stopping, None
    app.state.readers = event_stream.Readers()
    for routes in (
        scoring_routes,
        event_stream,
        deck_routes,
        rating_routes,
        game_routes,
        reason_routes,
        model_routes,
        registry_routes,
        store_routes,
        session_routes,
    ):
        app.include_router(routes.router)

    @app.get("/livez", response_class=PlainTextResponse, tags=["probes"])
    async def livez() -> Response:
        return _probe(service.live)

    @app.get("/readyz", response_class=PlainTextResponse, tags=["probes"])
    async def readyz() -> Response:
        return _probe(service.ready)

    @app.get("/metrics", response_class=PlainTextResponse, tags=["probes"])
    def metrics() -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/", include_in_schema=False)
    async def dashboard() -> Response:
        return FileResponse(DASHBOARD / "index.html")

    @app.get("/plotly.min.js", include_in_schema=False)
    async def charts() -> Response:
        package = Path(getattr(find_spec("plotly"), "origin", "")).parent
        return FileResponse(package / "package_data/plotly.min.js")

    @app.exception_handler(duckdb.OperationalError)
    @app.exception_handler(OSError)
    async def storage_failed(request: Request, error: Exception) -> Response:
        log.error("%s %s failed: %s", request.method, request.url.path, error)
        return JSONResponse({"detail": f"the store failed, and changed nothing: {error}"}, 503)

    @app.exception_handler(DeviceError)
    async def device_failed(request: Request, error: Exception) -> Response:
        app.state.fault = app.state.fault or error
        stopping.set()
        return JSONResponse({"detail": f"the server is stopping, and stored nothing of this: {error}"}, 503)

    @app.exception_handler(BrokenError)
    async def store_broke(request: Request, error: Exception) -> Response:
        app.state.fault = app.state.fault or error
        stopping.set()
        return JSONResponse({"detail": f"the server is stopping; send this again once it is back: {error}"}, 503)

    app.mount("/dashboard", StaticFiles(directory=DASHBOARD))
    # A request passes through these from the last to the first.
    app.add_middleware(scoring_routes.FewStates, service=service)
    app.add_middleware(Load, limits=Limits())
    app.add_middleware(Gate, origins=origins, tokens=tokens)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_headers=["Authorization", "Last-Event-ID"],
            expose_headers=["Link", "Retry-After"],
        )
    app.add_middleware(Stamps, durations=service.metrics.requests)
    return app


def _probe(well: bool) -> Response:
    return PlainTextResponse("OK\n" if well else "Service Unavailable\n", 200 if well else 503)
