"""Real servers, and Chromium."""

from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from tests.dashboard.deck_models import DeckModels
from tests.dashboard.pages import TREND_DAYS, Reader
from tests.services import Service, program
from tests.support import sample, states

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


def serve(folder):
    server = Service(folder, "serve", "--data", folder / "data")
    try:
        yield server.ready()
    finally:
        server.stop()


@pytest.fixture(scope="package")
def farm_server(tmp_path_factory):
    yield from serve(tmp_path_factory.mktemp("farm"))


@pytest.fixture(scope="package")
def farm(farm_server):
    """Sample games over some days. No test changes it."""
    played = states(900)
    scored = {(state["run"], state["game_id"]) for state in played}
    results = [
        {**one, "played_at": (datetime.now(UTC) - timedelta(days=at % TREND_DAYS)).isoformat()}
        for at, one in enumerate(sample("result"))
        if at % 3 == 0 or (one["run"], one["game_id"]) in scored
    ]
    farm_server.post([*sample("deck"), *played, *results])
    return farm_server


@pytest.fixture(scope="package")
def scratch(tmp_path_factory):
    """For tests that write, each in a run of its own."""
    yield from serve(tmp_path_factory.mktemp("scratch"))


@pytest.fixture(scope="package")
def learning_server(tmp_path_factory):
    yield from serve(tmp_path_factory.mktemp("learning"))


@pytest.fixture(scope="package")
def deck_models(learning_server, tmp_path_factory):
    return DeckModels(learning_server, tmp_path_factory.mktemp("deck-models"))


@pytest.fixture
def learned(learning_server, deck_models):
    """Sample games, and the deck model of a nightly run. A test may have `deck_models` serve another."""
    deck_models.serve_best()
    return learning_server


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        yield chromium
        chromium.close()


@pytest.fixture
def reader(browser):
    """Fails any test in which the page logs an error or asks another origin for something."""
    context = browser.new_context(
        viewport={"width": 1400, "height": 900}, permissions=["clipboard-read", "clipboard-write"]
    )
    reader = Reader(context.new_page())
    yield reader
    context.close()
    assert reader.errors == []
    assert {urlsplit(url).netloc for url in reader.urls} == reader.hosts
