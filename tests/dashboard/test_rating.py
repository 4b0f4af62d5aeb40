"""The box into which deck codes are pasted."""

from playwright.sync_api import expect

from tests.dashboard.deck_models import UNSEEN, rated, with_unseen_card
from tests.dashboard.pages import HOSTILE, estimate, items, percent, swap_rows


def test_deck_pasted_as_the_game_copies_it_gets_rates_swaps_and_marks_on_unseen_cards(reader, learned):
    code = with_unseen_card(learned.get("/v1/decks/d001")["code"])
    text = f"### My brew\n# Format: Wild\n#\n# 1x (5) Loatheb\n#\n{code}\n#\n# To use this deck, copy it"
    page = reader.open(learned, "rate")
    page.get_by_label("Deck codes").fill(text)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    answer = rated(learned, text, swaps=5)
    (deck,) = answer["decks"]
    assert reader.swaps() == swap_rows(deck["swaps"])
    assert reader.rows("By bot") == [[rate["bot"] or "All bots", *estimate(rate)] for rate in answer["rates"]]
    expect(reader.stat("Deck")).to_have_text("My brew")
    expect(page.locator(".card-list .name")).to_have_text([card["name"] for card in deck["cards"]])
    expect(page.locator(".card-list li:has(.badge) .name")).to_have_text([UNSEEN["name"]])
    expect(page.get_by_role("button", name="Rate", exact=True)).to_be_focused()
    page.reload()
    expect(page.get_by_label("Deck codes")).to_have_value(text)


def test_more_decks_than_one_request_gives_swaps_for_are_paged_and_each_has_its_swaps(reader, learned):
    decks = items(learned, "decks", limit=12)
    page = reader.open(learned, "rate")
    reader.paste("\n".join(deck["code"] for deck in decks))
    shown = reader.panel("12 decks").locator("td.modelled")
    expect(shown).to_have_text([percent(deck["predicted"]) for deck in decks[:10]])
    page.get_by_role("link", name="Next").click()
    expect(shown).to_have_text([percent(deck["predicted"]) for deck in decks[10:]])
    page.locator("tbody .title a").last.click()
    expect(page.locator(".deck-code")).to_have_text(decks[-1]["code"])
    assert reader.swaps() == swap_rows(rated(learned, decks[-1]["code"], swaps=5)["decks"][0]["swaps"])


def test_bad_code_is_refused_by_its_line_and_stays_in_the_box_to_be_mended(reader, learned):
    code = learned.get("/v1/decks/d001")["code"]
    page = reader.open(learned, "rate")
    for text, message in [
        (f"# cut short\n{code[:30]}", "Not rated: line 2: "),
        ("hello", "Not rated: the text holds no deck"),
        (f"{code}\n{HOSTILE}", f"line 2: '{HOSTILE}' is not one deck code"),
    ]:
        reader.paste(text)
        expect(page.locator("#view").get_by_role("alert")).to_contain_text(message)
        expect(page.get_by_label("Deck codes")).to_have_value(text)
    reader.paste(code)
    expect(page.locator(".deck-code")).to_have_text(code)
    expect(page.locator("#view").get_by_role("alert")).to_have_count(0)
    reader.forgive_failed_requests()


def test_with_no_model_typing_outlasts_polls_and_themes_and_is_rated_when_one_comes(reader, learned, deck_models):
    deck = learned.get("/v1/decks/d001")
    deck_models.serve_none()
    page = reader.open(learned, "rate", decks=deck["code"])
    expect(page.locator("#view").get_by_role("alert")).to_contain_text("no deck model yet")
    box = page.get_by_label("Deck codes")
    box.fill("half a thought")
    page.get_by_role("button", name="Dark mode").click()
    box.focus()
    deck_models.serve_best()
    expect(reader.stat("Predicted, all bots")).to_have_text(percent(deck["predicted"]))
    expect(box).to_have_value("half a thought")
    expect(box).to_be_focused()
