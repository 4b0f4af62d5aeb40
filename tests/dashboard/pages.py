"""A browser tab on the dashboard, and the events and figures that its tests share."""

from decimal import ROUND_HALF_UP, Decimal
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import expect

from tests.support import states

HOSTILE = '<b>x</b><img src="/x"> &amp; %{y} ?#/'
TREND_DAYS = 10
TABS = ["decks", "matchups", "cards", "rate", "live", "games", "model", "health"]

expect.set_options(timeout=30_000)


def items(server, path, **parameters):
    """The first page of a list."""
    return server.get(f"/v1/{path}", **parameters)["items"]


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
    return f"{Decimal(fraction * 100).quantize(Decimal(10) ** -digits, ROUND_HALF_UP)}%"


def signed(change):
    return ("\N{MINUS SIGN}" if change < 0 else "+") + percent(abs(change)).removesuffix("%")


def estimate(rate, keys=("win_rate", "low", "high")):
    middle, low, high = (percent(rate[key]) for key in keys)
    return [middle, f"{low} to {high}"]


def prediction(row):
    return estimate(row, ("predicted", "predicted_low", "predicted_high"))


def swap_rows(swaps):
    return [
        [f"Out {swap['remove']}In {swap['add']}", f"{signed(swap['change'])} pts", *estimate(swap), "Copy code"]
        for swap in swaps
    ]


def figures(rate):
    return [*estimate(rate), f"{rate['games']:,}"]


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

    def heat_map(self):
        """Each cell's text and hover text, by its row and column."""
        opponents = self.page.locator("thead th").all_text_contents()
        rows = self.page.locator("tbody tr").evaluate_all(
            "rows => rows.map(row => [...row.cells].map(cell => [cell.textContent, cell.title]))"
        )
        return {
            (player, opponent): tuple(cell)
            for (player, _), *cells in rows
            for opponent, cell in zip(opponents, cells, strict=True)
        }

    def paste(self, text):
        self.page.get_by_label("Deck codes").fill(text)
        self.page.get_by_role("button", name="Rate", exact=True).click()

    def swaps(self):
        expect(self.panel("Best swaps").locator("tbody tr")).to_have_count(5)
        return self.rows("Best swaps")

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
