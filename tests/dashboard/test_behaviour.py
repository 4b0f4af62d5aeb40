"""Live updates, hostile names, empty and failing servers, themes and size."""

import re
from itertools import combinations, islice

from playwright.sync_api import expect

from tests.dashboard.pages import HOSTILE, TABS, deck_event, items, moves, percent, result
from tests.support import lines, wait_for


def test_new_states_update_the_live_view_without_taking_the_focus(reader, scratch):
    scratch.post(moves("old", "live", 2))
    page = reader.open(scratch, "live", run="live")
    link = page.locator(".game").get_by_role("link", name="old")
    link.focus()
    scratch.post([*moves("old", "live", 6), *moves("new", "live", 1), result("old", "live", "a", "b")])
    expect(page.locator(".game h2")).to_have_text(["new", "old"])
    tile, game = page.locator(".game").last, scratch.get("/v1/games/old", run="live")
    expect(tile).to_contain_text("a won")
    expect(tile.locator("strong").first).to_have_text(percent(game["curve"][-1]["win_probability"], 0))
    assert len(tile.locator("polyline").get_attribute("points").split()) == 6
    expect(link).to_be_focused()


def test_live_view_stops_asking_when_hidden_paused_or_left(reader, farm):
    reader.page.clock.install()
    page = reader.open(farm, "live")

    def set_hidden(hidden):
        page.evaluate(
            """value => {
                Object.defineProperty(document, "hidden", {value, configurable: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    def asked_in_twenty_seconds():
        page.evaluate("fetch('/livez').then(() => null)")
        before = reader.asked("/v1/live")
        page.clock.run_for(20_000)
        page.evaluate("fetch('/livez').then(() => null)")
        return reader.asked("/v1/live") - before

    wait_for(asked_in_twenty_seconds, "a refresh")
    set_hidden(True)
    assert asked_in_twenty_seconds() == 0
    with page.expect_request("**/v1/live?*"):
        set_hidden(False)

    with page.expect_response("**/v1/choices"):
        page.get_by_role("link", name="Paused").click()
    expect(page.get_by_role("link", name="Paused")).to_have_attribute("aria-current", "true")
    assert asked_in_twenty_seconds() == 0

    page.get_by_role("link", name="Updating").click()
    page.get_by_role("link", name="Cards").click()
    expect(page.locator("tbody .card").first).to_be_visible()
    assert asked_in_twenty_seconds() == 0


def test_game_with_an_undefined_deck_shows_as_waiting_until_it_is_defined(reader, scratch):
    scratch.post([deck_event("known", "wait"), result("g", "wait", "known", "late")])
    page = reader.open(scratch, "decks", run="wait")
    expect(page.locator(".notice")).to_contain_text("1 game waiting")
    page.get_by_role("link", name="See which decks").click()
    row = reader.panel("Awaited decks").get_by_role("row", name="late wait 1")
    expect(row).to_be_visible()
    scratch.post([deck_event("late", "wait", ["Wisp"])])
    expect(row).to_have_count(0)


def test_run_is_excluded_only_once_confirmed_and_can_be_included_again(reader, scratch):
    run = "bad/run?#"
    scratch.post([deck_event("a", run)])
    page = reader.open(scratch, "health")

    def choose(action, answer):
        page.get_by_role("button", name=f"{action} {run}").click()
        page.get_by_role("dialog").get_by_role("button", name=answer).click()

    choose("Exclude", "Cancel")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert not reader.asked("/v1/excluded")
    choose("Exclude", "Exclude")
    expect(page.get_by_role("button", name=f"Include again {run}")).to_be_focused()
    assert run not in scratch.get("/v1/choices")["runs"]
    choose("Include again", "Include again")
    expect(page.get_by_role("button", name=f"Exclude {run}")).to_be_visible()
    assert run in scratch.get("/v1/choices")["runs"]


def test_markup_in_names_stays_text_in_every_view_and_chart(reader, scratch):
    named = {"player_deck": HOSTILE, "player_bot": HOSTILE}
    events = [
        deck_event(HOSTILE, HOSTILE, ["Polymorph"]),
        deck_event("plain", HOSTILE),
        *moves(HOSTILE, HOSTILE, 3, **named),
        result(HOSTILE, HOSTILE, HOSTILE, "plain", player_bot=HOSTILE),
        {"turn": "<b>x</b>"},
    ]
    assert len(scratch.http.post("/v1/events", content=lines(events)).json()["rejects"]) == 1
    for view in ("decks", "matchups", "live", "games", "deck", "health"):
        page = reader.open(scratch, view, run=HOSTILE, by="deck", id=HOSTILE)
        expect(page.locator("#view")).to_contain_text(HOSTILE)
        expect(page.locator("main b, main img")).to_have_count(0)
    expect(page.locator(".excerpt")).to_have_text('{"turn": "<b>x</b>"}')

    reader.open(scratch, "games", run=HOSTILE, bot=HOSTILE)
    page.locator("tbody a").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Game {HOSTILE}")
    page.locator(".point").nth(1).hover(force=True)
    expect(page.locator(".hovertext .line").first).to_contain_text(f"{HOSTILE}: ")
    expect(page.locator(".hovertext .line").nth(1)).to_contain_text(f"state {HOSTILE}-")


def test_empty_store_explains_each_view_and_fills_when_events_come(reader, start, tmp_path):
    server = start("serve", "--data", tmp_path / "data").ready()
    for view, text in {
        "matchups": "No matchups yet",
        "cards": "No cards yet",
        "live": "No live games yet",
        "games": "No games yet",
        "model": "No live figures yet",
        "health": "No run has sent events",
        "decks": "No decks yet",
    }.items():
        expect(reader.open(server, view).locator("#view")).to_contain_text(text)
    server.post([{"type": "result", "run": "new", "game_id": "no decks", "winner": "player"}])
    expect(reader.page.get_by_text("1 game and 0 scored states in all runs")).to_be_visible()
    server.post([deck_event("first", "new")])
    reader.expect_decks([{"name": "first"}])
    expect(reader.page.get_by_label("Run").locator("option")).to_have_text(["All runs", "new"])


def test_filters_that_match_nothing_can_be_cleared(reader, farm):
    page = reader.open(farm, "decks", run="unheard-of")
    expect(page.get_by_label("Run")).to_have_value("unheard-of")
    page.get_by_role("link", name="Clear filters").click()
    reader.expect_decks(items(farm, "decks", limit=50))


def test_bad_addresses_say_what_is_wrong(reader, farm):
    for view, query, text in [
        ("deck", {"id": "nope"}, "no deck has the id, name or code 'nope'"),
        ("game", {"id": "nope"}, "no game has the id 'nope'"),
        ("decks", {"min_games": "few"}, "min_games: "),
        ("decks", {"period": "soon"}, "period must be"),
        ("constructor", {}, "no page at this address"),
    ]:
        expect(reader.open(farm, view, **query).locator(".failure")).to_contain_text(text)
    reader.forgive_failed_requests()


def test_lost_connection_is_reported_keeps_live_figures_and_heals(reader, farm):
    page = reader.open(farm, "live")
    page.context.set_offline(True)
    expect(page.locator("#stale")).to_contain_text("out of date")
    expect(page.locator(".game")).to_have_count(12)
    page.get_by_role("link", name="Tier list").click()
    expect(page.locator(".failure")).to_contain_text("The server is not answering")
    page.context.set_offline(False)
    reader.expect_decks(items(farm, "decks", limit=50))
    reader.forgive_failed_requests()


def test_missing_chart_library_leaves_the_rest_of_the_view(reader, farm):
    reader.page.route("**/plotly.min.js", lambda route: route.abort())
    reader.open(farm, "deck", id="d000")
    expect(reader.panel("Trend")).to_contain_text("could not be loaded")
    assert reader.rows("By bot")
    reader.forgive_failed_requests()


def test_theme_follows_the_system_until_chosen_and_charts_follow_it(reader, farm):
    reader.page.emulate_media(color_scheme="dark")
    page = reader.open(farm, "deck", id="d000")
    body, line = page.locator("body"), page.locator(".js-line")
    expect(body).to_have_css("background-color", "rgb(14, 18, 28)")
    expect(line).to_have_css("stroke", "rgb(79, 209, 192)")
    page.get_by_role("button", name="Light mode").click()
    expect(line).to_have_css("stroke", "rgb(11, 122, 117)")
    page.reload()
    expect(body).to_have_css("background-color", "rgb(243, 244, 248)")


def test_narrow_screen_never_scrolls_the_page_sideways(reader, farm):
    reader.page.set_viewport_size({"width": 360, "height": 740})
    widths = {
        view: reader.open(farm, view, id="d000").evaluate("document.documentElement.scrollWidth")
        for view in [*TABS, "deck"]
    }
    assert set(widths.values()) == {360}, widths


def test_ten_thousand_decks_give_a_page_of_fifty_from_one_request(reader, farm, scratch):
    names = [card["name"] for card in items(farm, "cards", limit=42)]
    lists = islice(combinations(names, 3), 10_000)
    decks = [deck_event(f"n{at}", "many", cards) for at, cards in enumerate(lists)]
    results = [result(at, "many", f"n{at}", f"n{(at + 1) % 20}") for at in range(10_000)]
    scratch.post([*decks, *results])

    page = reader.open(scratch, "decks", run="many")
    expect(page.locator(".pager")).to_contain_text(re.compile(r"^1.50 of 10,000"))
    assert (len(reader.rows()), reader.asked("/v1/decks")) == (50, 1)
    page.get_by_role("link", name="Next").click()
    reader.expect_decks(items(scratch, "decks", run="many", offset=50, limit=50))
    assert reader.asked("/v1/decks") == 2
    assert sum("/v1/" in url for url in reader.urls) == 8

    reader.open(scratch, "matchups", run="many", by="deck")
    assert (len(reader.rows()), reader.asked("/v1/matchups")) == (20, 1)
