"""The deck model's figures beside the observed ones, and the views without them."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.deck_models import NEW_BOT, rated
from tests.dashboard.pages import HOSTILE, estimate, items, percent, prediction, signed, swap_rows


@pytest.mark.parametrize("bot", ["", "hb_random"])
def test_tier_list_puts_the_bots_prediction_beside_the_observed_rate(reader, learned, bot):
    reader.open(learned, "decks", bot=bot)
    assert [row[4:8] for row in reader.rows()] == [
        [*estimate(deck), *prediction(deck)] for deck in items(learned, "decks", bot=bot, limit=50)
    ]


@pytest.mark.parametrize(("by", "digits"), [("class", 1), ("deck", 0)])
def test_switch_fills_the_heat_map_with_predictions_even_for_decks_that_never_met(reader, learned, by, digits):
    page = reader.open(learned, "matchups", by=by)
    page.get_by_role("link", name="Predicted").click()
    expect(page.locator("#view")).to_contain_text("Each row's predicted win rate")
    shown, pairs = reader.heat_map(), items(learned, "matchups", by=by, min_games=0, limit=400)
    assert len(shown) == len(pairs)
    assert any(not pair["games"] for pair in pairs) == (by == "deck")
    for pair in pairs:
        text, hover = shown[pair["player_name"], pair["opponent_name"]]
        observed = percent(pair["win_rate"], digits) if pair["games"] else "\N{EN DASH}"
        assert text == percent(pair["predicted"], digits) + observed
        assert f": {percent(pair['win_rate']) if pair['games'] else 'no games'}" in hover
        assert hover.endswith(f"predicted {percent(pair['predicted'])}")


def test_cards_sort_by_their_effects_in_points(reader, learned):
    page = reader.open(learned, "cards")
    page.get_by_role("link", name="Effect").click()
    cards = items(learned, "cards", sort="effect", limit=50)
    expect(page.locator("tbody .name")).to_have_text([card["name"] for card in cards])
    assert [row[5:7] for row in reader.rows()] == [
        [f"{signed(card['effect'])} pts", f"{signed(card['effect_low'])} to {signed(card['effect_high'])}"]
        for card in cards
    ]


def test_deck_page_predicts_for_every_bot_and_copies_a_swaps_code(reader, learned):
    page = reader.open(learned, "deck", id="d003", run="hearthbreaker")
    deck = learned.get("/v1/decks/d003", run="hearthbreaker")
    answer = rated(learned, deck["code"], swaps=5)
    swaps = answer["decks"][0]["swaps"]
    assert reader.swaps() == swap_rows(swaps)
    expect(reader.stat("Predicted")).to_have_text(percent(deck["predicted"]))
    shown = {row[0]: row[3:5] for row in reader.rows("By bot")}
    assert shown == {rate["bot"]: estimate(rate) for rate in answer["rates"][1:]}
    assert len(shown) > len(deck["by_bot"]) > 0
    reader.panel("Best swaps").get_by_role("button").nth(1).press("Enter")
    expect(page.get_by_role("status")).to_contain_text(swaps[1]["add"])
    assert page.evaluate("navigator.clipboard.readText()") == swaps[1]["code"]


def test_swaps_are_sought_again_for_another_bot_but_not_for_another_run(reader, learned):
    page = reader.open(learned, "deck", id="d003")
    reader.swaps()
    page.get_by_label("Run").select_option("hearthbreaker")
    deck = learned.get("/v1/decks/d003", run="hearthbreaker")
    expect(reader.stat("Games")).to_have_text(str(deck["games"]))
    page.get_by_label("Bot", exact=True).select_option("hb_random")
    expect(reader.panel("Best swaps")).to_contain_text("for hb_random")
    assert reader.swaps() == swap_rows(rated(learned, deck["code"], swaps=5, bot="hb_random")["decks"][0]["swaps"])
    assert reader.asked("/v1/rate") == 2


def test_model_view_names_the_deck_model_and_links_to_each_nightly_report(reader, learned, deck_models):
    reader.open(learned, "model")
    expect(reader.panel("Deck model")).to_contain_text(deck_models.best)
    (run,) = learned.get("/v1/nightly")["runs"]
    expect(reader.panel("Nightly runs").locator(".outcome")).to_have_text(
        [f"{verdict['outcome']}{verdict['kind']} {verdict['reason']}" for verdict in run["verdicts"]]
    )
    report = reader.panel("Nightly runs").get_by_role("link").get_attribute("href")
    assert deck_models.best in learned.http.get(report).text


def test_markup_in_the_names_of_decks_and_bots_stays_text_beside_predictions(reader, learned):
    pasted = f"### {HOSTILE}\n{learned.get('/v1/decks/d001')['code']}\n" * 2
    for view in ("deck", "rate"):
        page = reader.open(learned, view, id=HOSTILE, bot=HOSTILE, decks=pasted)
        reader.swaps()
        expect(reader.panel("Best swaps")).to_contain_text(HOSTILE)
        expect(reader.panel("By bot")).to_contain_text(HOSTILE)
        expect(page.locator("main b, main img")).to_have_count(0)
    expect(page.locator("tbody .title a")).to_have_text([HOSTILE, HOSTILE])


def test_predictions_never_scroll_a_phones_page_sideways(reader, learned):
    reader.page.set_viewport_size({"width": 360, "height": 740})
    code = learned.get("/v1/decks/d001")["code"]
    for view in ("decks", "cards", "model", "rate"):
        page = reader.open(learned, view, decks=code)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view


def test_bot_that_the_model_lacks_is_named_as_the_reason_for_no_predictions(reader, learned):
    for view in ("decks", "deck"):
        page = reader.open(learned, view, id="d001", bot=NEW_BOT)
        expect(page.locator(".footnote")).to_contain_text(f"trained on no games of {NEW_BOT}")
        expect(page.get_by_text("Predicted", exact=True)).to_have_count(0)


def test_with_no_deck_model_each_view_has_one_line_of_advice_and_no_empty_column(reader, farm):
    for view in ("decks", "matchups", "cards", "deck", "model"):
        page = reader.open(farm, view, id="d000", show="predicted")
        expect(page.get_by_text("For predictions, run hearthcast nightly")).to_have_count(1)
        expect(page.locator(".modelled, .switcher a:text('Predicted'), [aria-label='Best swaps']")).to_have_count(0)


def test_papers_recipe_replaces_kept_swaps_and_shows_no_intervals_or_effects(reader, learned, deck_models):
    deck = learned.get("/v1/decks/d003")
    page = reader.open(learned, "rate", decks=deck["code"])
    reader.swaps()
    deck_models.serve_paper()
    answer = rated(learned, deck["code"], swaps=5)
    reader.paste(deck["code"])
    expect(reader.panel("By bot")).to_contain_text(answer["model"])
    assert [row[1:] for row in reader.rows("By bot")] == [[percent(rate["win_rate"])] for rate in answer["rates"]]
    assert [row[2:] for row in reader.swaps()] == [
        [percent(swap["win_rate"]), "Copy code"] for swap in answer["decks"][0]["swaps"]
    ]

    reader.open(learned, "decks")
    assert [row[6:8] for row in reader.rows()] == [
        [percent(deck["predicted"]), str(deck["games"])] for deck in items(learned, "decks", limit=50)
    ]
    reader.open(learned, "cards")
    expect(page.locator(".footnote")).to_contain_text("no effects")
    expect(page.locator(".modelled")).to_have_count(0)
