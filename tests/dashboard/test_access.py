"""Signing in, and what other sites' pages can do."""

import threading
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from hearthcast.batch.nightly.report import report_page
from hearthcast.schemas.registry import NightlyRun
from hearthcast.stream.registry.registry import Registry
from hearthcast.stream.registry.runs import Runs
from tests.dashboard.pages import HOSTILE, deck_event, result
from tests.services import Service
from tests.support import line, read_csv

READ, WRITE = "read-0123456789abcdef", "write-0123456789abcdef"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    run = NightlyRun("20270102T030000000000Z", datetime.now(UTC), 1, [], HOSTILE)
    Runs(Registry(folder / "data/models", create=True)).add(run, report_page(run, [], []))
    tokens = ["--read-token", READ, "--write-token", WRITE]
    server = Service(folder, "serve", "--data", folder / "data", *tokens, token=WRITE)
    try:
        server.ready().post([deck_event("a", "kept"), deck_event("b", "bad", ["Wisp"]), result(1, "kept", "a", "a")])
        yield server
    finally:
        server.stop()


def sign_in(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    page.get_by_role("button", name="Sign in").click()


def test_read_token_opens_views_downloads_reports_and_the_stream_until_signing_out(reader, guarded):
    page = reader.open(guarded, "decks", run="kept")
    sign_in(page, "not-the-right-token")
    expect(page.locator(".sign-in")).to_contain_text("not one of this server's tokens")
    sign_in(page, f" {READ} ")
    reader.expect_decks([{"name": "a"}])

    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert [row["name"] for row in read_csv(download.value.path().read_text())] == ["a"]
    first_result = """new Promise((resolve, reject) => {
        const source = new EventSource("/v1/stream?after=1-1");
        source.addEventListener("result", ({ data }) => (source.close(), resolve(JSON.parse(data))));
        source.onerror = () => reject(new Error("refused"));
    })"""
    assert page.evaluate(first_result)["run"] == "kept"
    assert page.evaluate("document.cookie") == ""

    page.get_by_role("link", name="Model", exact=True).click()
    reader.panel("Nightly runs").get_by_role("link").click()
    expect(page.locator("p")).to_contain_text(HOSTILE)
    page.go_back()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    assert page.evaluate("fetch('/v1/summary').then(answer => answer.status)") == 401
    assert not any(READ in url for url in reader.urls)
    reader.forgive_failed_requests()


def test_excluding_a_run_asks_a_reader_for_the_write_token(reader, guarded):
    page = reader.open(guarded, "health")
    sign_in(page, READ)
    page.get_by_role("button", name="Exclude bad").click()
    page.get_by_role("dialog").get_by_role("button", name="Exclude").click()
    page.get_by_placeholder("Write token").fill(WRITE)
    assert "bad" in guarded.get("/v1/choices")["runs"]
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Include again bad")).to_be_visible()
    assert guarded.get("/v1/choices")["runs"] == ["kept"]
    reader.forgive_failed_requests()


def test_another_sites_page_can_neither_write_nor_read_nor_come_by_its_own_name(browser, scratch, tmp_path):
    scratch.post([deck_event("a", "visited")])
    before = scratch.get("/v1/summary")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        tried = page.evaluate(
            """async ([url, body]) => {
                await fetch(`${url}/v1/events`, { method: "POST", mode: "no-cors", body });
                const asked = [fetch(`${url}/v1/excluded?run=visited`, { method: "PUT" }), fetch(`${url}/v1/summary`)];
                return (await Promise.allSettled(asked)).map(({ status }) => status);
            }""",
            [scratch.url, line(result("forged", "visited", "a", "a")).decode()],
        )
        # Chromium itself resolves every name under localhost to this machine, as a rebound name would be.
        rebound = page.goto(f"http://rebound.localhost:{scratch.port}/v1/summary").status
        page.close()
        site.shutdown()
    assert (tried, rebound, scratch.get("/v1/summary")) == (["rejected"] * 2, 403, before)


@pytest.mark.parametrize("name", ["..", "two\nlines"])
def test_names_that_no_path_can_hold_are_reached_all_the_same(reader, scratch, name):
    scratch.post([deck_event(name, name), result(name, name, name, name)])
    page = reader.open(scratch, "deck", id=name, run=name)
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    assert scratch.get("/v1/game", game_id=name)["game_id"] == name
    assert scratch.http.put("/v1/excluded", params={"run": name}).status_code == 204
    assert name not in scratch.get("/v1/choices")["runs"]
    assert scratch.http.delete("/v1/excluded", params={"run": name}).status_code == 204
    assert name in scratch.get("/v1/choices")["runs"]
