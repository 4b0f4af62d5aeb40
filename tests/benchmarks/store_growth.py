"""Times a real server's appends, routes and views, at one million games and at ten million, with 10,000 decks."""

import statistics
import tempfile
import time
import timeit
from contextlib import closing
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from hearthcast.stream.encoding.arrow import arrow_stream
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.store.database import Database
from hearthcast.stream.store.store import Retention, Store
from tests.benchmarks.farm import Farm, as_events
from tests.benchmarks.interfaces import deck_model
from tests.benchmarks.timing import print_table
from tests.dashboard.conftest import QUIET
from tests.dashboard.pages import TABS, Reader
from tests.services import Service, program
from tests.support import hearthcast

SIZES, STEP, RUNS = (1_000_000, 10_000_000), 50_000, 15
PATHS = (
    "/v1/summary",
    "/v1/choices",
    "/v1/decks",
    "/v1/decks?bot=face&since=2026-12-24",
    "/v1/decks/deck-5000",
    "/v1/matchups",
    "/v1/matchups?by=deck",
    "/v1/cards",
    "/v1/games",
    "/v1/games?class=Mage&bot=face",
    "/v1/games?deck={deck}&limit=10",
    "/v1/games/{game_id}",
    "/v1/live",
    "/v1/reasons?game_id={scored}",
    "/v1/models",
    "/v1/drift",
    "/v1/runs",
    "/v1/awaited-decks",
    "/v1/rejects",
    "/v1/health",
    "/v1/registry",
    "/v1/nightly",
    "/metrics",
)


def grow(data, farm, games):
    """Through the store's own append, with upkeep as often as a fast farm would see it."""
    with closing(Database(data)) as database:
        store = Store(database, load_model().featurize.cards, Retention())
        while farm.games < games:
            store.append({"results": farm.results(farm.ids(STEP))})
            if farm.games // STEP % 5 == 0:
                store.upkeep()


def milliseconds(requests):
    def timed(request):
        started = time.perf_counter()
        request().raise_for_status()
        return (time.perf_counter() - started) * 1000

    return statistics.median(map(timed, requests))


def views(server, queries):
    """From an empty tab until the view shows, in Chromium."""
    found = {}
    with sync_playwright() as playwright:
        reader = Reader(playwright.chromium.launch(executable_path=program("chromium"), args=QUIET).new_page())
        for view, query in queries.items():
            times = timeit.repeat(partial(reader.open, server, view, **query), number=1, repeat=5)
            found[f"The view `{view}`"] = 1000 * statistics.median(times)
        if reader.errors:
            raise AssertionError(reader.errors)
    return found


def measure(folder, farm, game_id):
    started = time.perf_counter()
    server = Service(folder, "serve", "--data", folder / "data").ready()
    found = {"Start": (time.perf_counter() - started) * 1000}

    def posts(bodies):
        return [lambda body=body: server.http.post("/v1/events", content=body) for body in bodies]

    fresh = [as_events(farm.results(farm.ids(1000))) for _ in range(RUNS)]
    found["Append 1,000 results"] = milliseconds(posts(fresh))
    found["Append 1,000 repeated results"] = milliseconds(posts(fresh))
    tables = [farm.round()[0].slice(0, 2000) for _ in fresh]
    found["Append 2,000 states"], scored = (
        milliseconds(posts(map(arrow_stream, tables))),
        tables[-1]["game_id"][0].as_py(),
    )
    deck = server.get("/v1/decks/deck-5000")["deck"]
    for path in PATHS:
        url = path.format(deck=deck, game_id=game_id, scored=scored)
        found[f"`{path}`"] = milliseconds([lambda url=url: server.http.get(url)] * RUNS)
    code = next(farm.decks())["code"]
    found["`POST /v1/rate`"] = milliseconds([lambda: server.http.post("/v1/rate", content=code)] * RUNS)
    found["`POST /v1/snapshots`"] = milliseconds([lambda: server.http.post("/v1/snapshots", timeout=600)])
    found |= views(server, {**{tab: {} for tab in TABS}, "deck": {"id": deck}, "game": {"id": scored}})
    server.stop()
    size = (folder / "data/hearthcast.duckdb").stat().st_size
    print(f"{farm.games:,} games: {size / farm.games:.0f} bytes a game", flush=True)
    return found


def main():
    farm, found = Farm(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder, first = Path(scratch), farm.results(farm.ids(1))
        server = Service(folder, "serve", "--data", folder / "data").ready()
        server.post(farm.decks())
        server.http.post("/v1/events", content=as_events(first)).raise_for_status()
        server.stop()
        hearthcast("models", "promote", deck_model(), "--data", folder / "data")
        for games in SIZES:
            grow(folder / "data", farm, games)
            found.append(measure(folder, farm, first["game_id"][0].as_py()))
    small, large = found
    rows = [[name, f"{small[name]:,.0f}", f"{large[name]:,.0f}", f"{large[name] / small[name]:.1f}"] for name in small]
    print_table(["Median, ms", *(f"{size:,} games" for size in SIZES), "Ratio"], rows)


if __name__ == "__main__":
    main()
