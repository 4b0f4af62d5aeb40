"""Each view shows the API's figures."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import TREND_DAYS, deck_event, figures, items, percent, result
from tests.support import read_csv, wait_for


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
    expect(page.get_by_role("dialog").get_by_role("textbox")).to_have_value(farm.get("/v1/decks/d000")["code"])


@pytest.mark.parametrize(("by", "digits"), [("class", 1), ("deck", 0)])
def test_heat_map_puts_each_matchup_under_its_row_and_column(reader, farm, by, digits):
    reader.open(farm, "matchups", by=by)
    shown = {pair: text for pair, (text, _) in reader.heat_map().items() if text != "·"}
    assert shown == {
        (pair["player_name"], pair["opponent_name"]): f"{percent(pair['win_rate'], digits)}{pair['games']:,}"
        for pair in items(farm, "matchups", by=by, limit=400)
    }
    assert len(shown) > 50


def test_deck_link_leads_to_its_cards_curve_bots_and_trend(reader, farm):
    page = reader.open(farm, "decks")
    deck = farm.get(f"/v1/decks/{items(farm, 'decks')[0]['deck']}")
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
    scratch.post([deck_event("a", "day"), deck_event("b", "day", ["Wisp"])])
    scratch.post([result("g", "day", "a", "b", played_at="2024-03-05T10:00:00")])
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
    told = farm.get("/v1/reasons", game_id=game["game_id"], run=game["run"])["states"]
    assert len(told) == len(chances)
    reasons = [reason for one in told for text in (one["score"], one["swing"]) if text for reason in text.split("; ")]
    assert reasons
    expect(reader.panel("Why").get_by_role("listitem")).to_have_text(reasons)


def test_model_view_shows_the_apis_calibration_turns_and_drift(reader, farm):
    reader.open(farm, "model")
    (model,) = items(farm, "models")
    expect(reader.stat("AUC")).to_have_text(f"{model['live']['auc']:.3f}")
    assert reader.traces("Calibration") == [
        {"x": [one["predicted"] for one in bins], "y": [one["observed"] for one in bins]}
        for bins in (model["live"]["calibration"], model["training"]["calibration"])
    ]
    assert reader.traces("Quality by turn")[0]["y"] == [turn["auc"] for turn in model["by_turn"]]
    drifted = farm.get("/v1/drift")["features"][:12]
    assert len(drifted) == 12
    assert [[row[0], row[2]] for row in reader.rows("Input drift")] == [
        [feature["feature"], f"{feature['psi']:.3f}"] for feature in drifted
    ]


def test_health_view_draws_the_apis_history_and_keeps_its_charts_on_refresh(reader, farm):
    before = wait_for(lambda: farm.get("/v1/health")["history"], "a first beat")
    reader.open(farm, "health")
    for title, key in {"Rate": "states_per_second", "Latency": "latency_p50", "Lag": "lag"}.items():
        assert reader.traces(title)[0]["y"][: len(before)] == [beat[key] for beat in before]
    plot = reader.panel("Lag").locator(".js-plotly-plot").element_handle()
    drawn = len(reader.traces("Lag")[0]["x"])
    wait_for(lambda: plot.evaluate("plot => plot.data[0].x.length") > drawn, "another beat")
    assert plot.evaluate("plot => plot.isConnected")
