"""The dashboard in Chromium, against real servers."""

import json
import re
import urllib.request
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import combinations, islice
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.services import Service, program
from tests.support import lines, read_csv, sample, states, wait_for

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]
HOSTILE = '<b>x</b><img src="/x"> &amp; %{y} ?#/'
TREND_DAYS = 10
TABS = ["decks", "matchups", "cards", "live", "games", "model", "health"]

expect.set_options(timeout=30_000)


def get(server, path, **parameters):
    with urllib.request.urlopen(f"{server.url}/v1/{path}?{urlencode(parameters)}", timeout=60) as response:
        return json.load(response)


def items(server, path, **parameters):
    return get(server, path, **parameters)["items"]


def post(server, events):
    with urllib.request.urlopen(f"{server.url}/v1/events", lines(events), timeout=120) as response:
        return json.load(response)["rejects"]


def deck_event(name, run, cards=("Fireball", "Frostbolt")):
    return {"type": "deck", "run": run, "name": name, "hero": "Mage", "cards": dict.fromkeys(cards, 2)}


def result(game, run, player, opponent, **fields):
    sides = {"player_deck": player, "opponent_deck": opponent}
    return {"type": "result", "run": run, "game_id": game, "winner": "player", **sides, **fields}


def moves(game, run, count, **fields):
    """The first states of a sample game, under other names."""
    named = {"run": run, "game_id": game, "first": True, **fields}
    return [{**state, **named, "gamestate_id": f"{game}-{at}"} for at, state in enumerate(states(count))]


def percent(fraction, digits=1):
    """Rounded half up, as JavaScript does."""
    return f"{fraction * 100 + 1e-9:.{digits}f}%"


def figures(rate):
    interval = f"{percent(rate['low'])} to {percent(rate['high'])}"
    return [percent(rate["win_rate"]), interval, f"{rate['games']:,}"]


def serve(folder):
    server = Service(folder, "serve", "--data", folder / "data")
    try:
        yield server.ready()
    finally:
        server.stop()


@pytest.fixture(scope="module")
def farm_server(tmp_path_factory):
    yield from serve(tmp_path_factory.mktemp("farm"))


@pytest.fixture(scope="module")
def farm(farm_server):
    """Sample games over some days. No test changes it."""
    played = states(900)
    scored = {(state["run"], state["game_id"]) for state in played}
    results = [
        {**one, "played_at": (datetime.now(UTC) - timedelta(days=at % TREND_DAYS)).isoformat()}
        for at, one in enumerate(sample("result"))
        if at % 3 == 0 or (one["run"], one["game_id"]) in scored
    ]
    assert not post(farm_server, [*sample("deck"), *played, *results])
    return farm_server


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """For tests that write, each in a run of its own."""
    yield from serve(tmp_path_factory.mktemp("scratch"))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        yield chromium
        chromium.close()


class Reader:
    """A tab, with what it has asked for and complained of."""

    def __init__(self, page):
        self.page, self.urls, self.errors, self.hosts = page, [], [], set()
        page.on("request", lambda request: self.urls.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))

    def open(self, server, view, **query):
        self.hosts.add(urlsplit(server.url).netloc)
        self.page.goto("about:blank")
        self.page.goto(f"{server.url}/#/{view}?{urlencode(query)}")
        expect(self.page.locator("#view:not([aria-busy]) > :not(.loading)").first).to_be_visible()
        return self.page

    def panel(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def rows(self, title=None):
        rows = (self.panel(title) if title else self.page).locator("tbody tr")
        return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")

    def stat(self, label):
        return self.page.locator(f".stats dt:text-is('{label}') + dd")

    def traces(self, title):
        plot = self.panel(title).locator(".js-plotly-plot:has(.trace)")
        return plot.evaluate("plot => plot.data.map(({x, y}) => ({x, y}))")

    def asked(self, path):
        return sum(urlsplit(url).path == path for url in self.urls)

    def expect_decks(self, decks):
        expect(self.page.locator("tbody .title")).to_have_text([deck["name"] for deck in decks])

    def forgive_failed_requests(self):
        self.errors[:] = [error for error in self.errors if not error.startswith("Failed to load resource")]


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


def test_tier_list_shows_the_apis_figures_without_loading_plotly(reader, farm):
    reader.open(farm, "decks")
    assert [row[1:7] for row in reader.rows()] == [
        [f"Tier {deck['tier']}", deck["name"], deck["class"], *figures(deck)] for deck in items(farm, "decks", limit=50)
    ]
    assert reader.asked("/plotly.min.js") == 0


def test_filters_go_into_the_url_and_back_undoes_them(reader, farm):
    page = reader.open(farm, "decks")
    chosen = {"run": "hearthbreaker", "bot": "hb_random", "class": "Mage"}
    for name, value in chosen.items():
        page.get_by_label(name.title(), exact=True).select_option(value)
    page.get_by_label("Period").select_option("7")
    page.get_by_label("Least games").select_option("10")
    since = datetime.now(UTC).date() - timedelta(days=6)
    narrowed = items(farm, "decks", **chosen, since=since, min_games=10)
    reader.expect_decks(narrowed)
    assert page.url.endswith(f"{urlencode(chosen)}&period=7&min_games=10")

    page.reload()
    reader.expect_decks(narrowed)
    assert [row[4:7] for row in reader.rows()] == [figures(deck) for deck in narrowed]

    page.go_back()
    page.go_back()
    reader.expect_decks(items(farm, "decks", **chosen))
    expect(page.get_by_label("Period")).to_have_value("")


def test_typing_a_search_narrows_the_list_and_keeps_the_focus(reader, farm):
    page = reader.open(farm, "decks")
    page.get_by_label("Search").press_sequentially("d01")
    reader.expect_decks(items(farm, "decks", search="d01"))
    expect(page.get_by_label("Search")).to_be_focused()
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("")


def test_csv_holds_the_whole_filtered_list_in_the_chosen_order(reader, farm):
    page = reader.open(farm, "decks", run="hearthbreaker")
    page.locator("thead").get_by_role("link", name="Games").click()
    decks = items(farm, "decks", run="hearthbreaker", sort="games", limit=1000)
    reader.expect_decks(decks[:50])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert [row["deck"] for row in read_csv(download.value.path().read_text())] == [d["deck"] for d in decks]


def test_keyboard_alone_copies_a_deck_code(reader, farm):
    page = reader.open(farm, "decks")
    best = items(farm, "decks")[0]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    button = page.get_by_role("button", name=f"Copy code of {best['name']}")
    for _ in range(20):
        page.keyboard.press("Tab")
        if button.evaluate("button => button === document.activeElement"):
            break
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text(f"Copied the code of {best['name']}")
    assert page.evaluate("navigator.clipboard.readText()") == best["code"]


def test_without_a_clipboard_the_code_is_offered_as_text(reader, farm):
    reader.page.add_init_script("delete Navigator.prototype.clipboard")
    page = reader.open(farm, "deck", id="d000")
    page.get_by_role("button", name="Copy code").click()
    expect(page.get_by_role("dialog").get_by_role("textbox")).to_have_value(get(farm, "decks/d000")["code"])


@pytest.mark.parametrize(("by", "digits"), [("class", 1), ("deck", 0)])
def test_heat_map_puts_each_matchup_under_its_row_and_column(reader, farm, by, digits):
    page = reader.open(farm, "matchups", by=by)
    opponents = page.locator("thead th").all_text_contents()
    shown = {
        (player, opponent): cell
        for player, *cells in reader.rows()
        for opponent, cell in zip(opponents, cells, strict=True)
        if cell != "·"
    }
    assert shown == {
        (pair["player_name"], pair["opponent_name"]): f"{percent(pair['win_rate'], digits)}{pair['games']:,}"
        for pair in items(farm, "matchups", by=by, limit=400)
    }
    assert len(shown) > 50


def test_deck_link_leads_to_its_cards_curve_bots_and_trend(reader, farm):
    page = reader.open(farm, "decks")
    deck = get(farm, f"decks/{items(farm, 'decks')[0]['deck']}")
    page.get_by_role("link", name=deck["name"]).click()
    expect(reader.stat("Win rate")).to_have_text(percent(deck["win_rate"]))
    expect(page.locator(".card-list .name")).to_have_text([card["name"] for card in deck["cards"]])
    costs = Counter(min(card["cost"], 7) for card in deck["cards"] for _ in range(card["copies"]))
    expect(page.locator(".mana-curve strong")).to_have_text([str(costs[cost]) for cost in range(8)])
    assert reader.rows("By bot") == [[rate["bot"], *figures(rate)] for rate in deck["by_bot"]]
    days = deck["by_day"]
    assert len(days) == TREND_DAYS
    assert reader.traces("Trend") == [{"x": [d["day"] for d in days], "y": [d["win_rate"] for d in days]}]


def test_trend_of_a_single_day_is_one_labelled_point(reader, scratch):
    post(scratch, [deck_event("a", "day"), deck_event("b", "day", ["Wisp"])])
    post(scratch, [result("g", "day", "a", "b", played_at="2024-03-05T10:00:00")])
    reader.open(scratch, "deck", id="a", run="day")
    expect(reader.panel("Trend").locator(".xtick")).to_have_text(["Mar 5"])
    expect(reader.panel("Trend").locator(".textpoint")).to_have_text(["100.0%"])


def test_cards_table_shows_the_apis_figures(reader, farm):
    reader.open(farm, "cards", min_games=200)
    assert [[row[1], *row[3:6]] for row in reader.rows()] == [
        [f"{card['cost']}{card['name']}", *figures(card)] for card in items(farm, "cards", min_games=200, limit=50)
    ]


def test_games_list_shows_the_latest_results(reader, farm):
    reader.open(farm, "games")
    assert [[row[0], row[1], row[3]] for row in reader.rows()] == [
        [game["game_id"], game["player_deck"], game["opponent_deck"]] for game in items(farm, "games", limit=50)
    ]


def test_live_game_leads_to_its_curve_and_swings(reader, farm):
    page = reader.open(farm, "live")
    games = items(farm, "live", limit=12)
    expect(page.locator(".game h2")).to_have_text([game["game_id"] for game in games])
    game = max(games, key=lambda game: max((abs(swing["change"]) for swing in game["swings"]), default=0))
    assert reader.rows("Biggest swings")[0][:2] == [game["game_id"], str(game["swings"][0]["turn"])]

    reader.panel("Biggest swings").get_by_role("link").first.click()
    chances = [point["win_probability"] for point in game["curve"]]
    assert reader.traces("Win probability")[0]["y"] == chances
    assert [row[:3] for row in reader.rows("Biggest swings")] == [
        [str(swing["turn"]), percent(chances[swing["point"] - 1]), percent(chances[swing["point"]])]
        for swing in game["swings"]
    ]


def test_model_view_shows_the_apis_calibration_turns_and_drift(reader, farm):
    reader.open(farm, "model")
    (model,) = items(farm, "models")
    expect(reader.stat("AUC")).to_have_text(f"{model['live']['auc']:.3f}")
    assert reader.traces("Calibration") == [
        {"x": [one["predicted"] for one in bins], "y": [one["observed"] for one in bins]}
        for bins in (model["live"]["calibration"], model["training"]["calibration"])
    ]
    assert reader.traces("Quality by turn")[0]["y"] == [turn["auc"] for turn in model["by_turn"]]
    drifted = get(farm, "drift")["features"][:12]
    assert len(drifted) == 12
    assert [[row[0], row[2]] for row in reader.rows("Input drift")] == [
        [feature["feature"], f"{feature['psi']:.3f}"] for feature in drifted
    ]


def test_health_view_draws_the_apis_history_and_keeps_its_charts_on_refresh(reader, farm):
    before = wait_for(lambda: get(farm, "health")["history"], "a first beat")
    reader.open(farm, "health")
    for title, key in {"Rate": "states_per_second", "Latency": "latency_p50", "Lag": "lag"}.items():
        assert reader.traces(title)[0]["y"][: len(before)] == [beat[key] for beat in before]
    plot = reader.panel("Lag").locator(".js-plotly-plot").element_handle()
    drawn = len(reader.traces("Lag")[0]["x"])
    wait_for(lambda: plot.evaluate("plot => plot.data[0].x.length") > drawn, "another beat")
    assert plot.evaluate("plot => plot.isConnected")


def test_new_states_update_the_live_view_without_taking_the_focus(reader, scratch):
    post(scratch, moves("old", "live", 2))
    page = reader.open(scratch, "live", run="live")
    link = page.locator(".game").get_by_role("link", name="old")
    link.focus()
    post(scratch, [*moves("old", "live", 6), *moves("new", "live", 1), result("old", "live", "a", "b")])
    expect(page.locator(".game h2")).to_have_text(["new", "old"])
    tile, game = page.locator(".game").last, get(scratch, "games/old", run="live")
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
    post(scratch, [deck_event("known", "wait"), result("g", "wait", "known", "late")])
    page = reader.open(scratch, "decks", run="wait")
    expect(page.locator(".notice")).to_contain_text("1 game waiting")
    page.get_by_role("link", name="See which decks").click()
    row = reader.panel("Awaited decks").get_by_role("row", name="late wait 1")
    expect(row).to_be_visible()
    post(scratch, [deck_event("late", "wait", ["Wisp"])])
    expect(row).to_have_count(0)


def test_run_is_excluded_only_once_confirmed_and_can_be_included_again(reader, scratch):
    run = "bad/run?#"
    post(scratch, [deck_event("a", run)])
    page = reader.open(scratch, "health")

    def choose(action, answer):
        page.get_by_role("button", name=f"{action} {run}").click()
        page.get_by_role("dialog").get_by_role("button", name=answer).click()

    choose("Exclude", "Cancel")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert not any(url.endswith("/excluded") for url in reader.urls)
    choose("Exclude", "Exclude")
    expect(page.get_by_role("button", name=f"Include again {run}")).to_be_focused()
    assert run not in get(scratch, "choices")["runs"]
    choose("Include again", "Include again")
    expect(page.get_by_role("button", name=f"Exclude {run}")).to_be_visible()
    assert run in get(scratch, "choices")["runs"]


def test_markup_in_names_stays_text_in_every_view_and_chart(reader, scratch):
    named = {"player_deck": HOSTILE, "player_bot": HOSTILE}
    events = [
        deck_event(HOSTILE, HOSTILE, ["Polymorph"]),
        deck_event("plain", HOSTILE),
        *moves(HOSTILE, HOSTILE, 3, **named),
        result(HOSTILE, HOSTILE, HOSTILE, "plain", player_bot=HOSTILE),
        {"turn": "<b>x</b>"},
    ]
    assert len(post(scratch, events)) == 1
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
    expect(page.locator(".hovertext .line").last).to_contain_text(f"state {HOSTILE}-")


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
    post(server, [deck_event("first", "new")])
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
    assert not post(scratch, [*decks, *results])

    page = reader.open(scratch, "decks", run="many")
    expect(page.locator(".pager")).to_contain_text(re.compile(r"^1.50 of 10,000"))
    assert (len(reader.rows()), reader.asked("/v1/decks")) == (50, 1)
    page.get_by_role("link", name="Next").click()
    reader.expect_decks(items(scratch, "decks", run="many", offset=50, limit=50))
    assert reader.asked("/v1/decks") == 2
    assert sum("/v1/" in url for url in reader.urls) == 6

    reader.open(scratch, "matchups", run="many", by="deck")
    assert (len(reader.rows()), reader.asked("/v1/matchups")) == (20, 1)
