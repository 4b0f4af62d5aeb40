import { CHANCE_AXIS, chart, evenLine, faded } from "../components/chart.js";
import { copyButton } from "../components/deck-code.js";
import { gameList } from "../components/game-list.js";
import { cardLabel, classLabel, name, tierBadge } from "../components/labels.js";
import { panel, sideBySide, stack, stats } from "../components/panels.js";
import { rateColumns } from "../components/rates.js";
import { note } from "../components/states.js";
import { column, table } from "../components/table.js";
import { el } from "../dom.js";
import { DAY_MS, count, counted, interval, percent, record } from "../format.js";
import { linkTo } from "../route.js";

const TOP_COST = 7;
const RECENT_GAMES = 8;
const NAMES_SHOWN = 5;
const TREND = "Win rate by day (UTC), with its 95% interval";

const copiesIn = (cards) => cards.reduce((total, card) => total + card.copies, 0);
const noGames = () => note("No games with these filters.");

function cardList(deck) {
  const item = (card) => el("li", {}, cardLabel(card), el("span", { class: "copies" }, `×${card.copies}`));
  return panel(
    "Card list",
    { about: counted(copiesIn(deck.cards), "card"), tools: copyButton(deck, "primary") },
    el("ul", { class: "card-list" }, deck.cards.map(item)),
    el("code", { class: "deck-code muted" }, deck.code),
  );
}

function manaCurve({ cards }) {
  const known = cards.filter((card) => card.cost !== null);
  const byCost = Array.from({ length: TOP_COST + 1 }, (_, cost) =>
    copiesIn(known.filter((card) => Math.min(card.cost, TOP_COST) === cost)),
  );
  const bar = (copies, cost) => {
    const label = cost === TOP_COST ? `${cost}+` : cost;
    return el(
      "li",
      { "aria-label": `${label} mana: ${counted(copies, "card")}` },
      el("strong", {}, copies),
      el("span", { class: "bar", style: `--share: ${copies / Math.max(...byCost, 1)}` }),
      el("span", { class: "muted" }, label),
    );
  };
  return panel("Mana curve", {}, el("ol", { class: "mana-curve" }, byCost.map(bar)));
}

function trend(days) {
  const of = (value) => days.map(value);
  const [first, last] = [days[0], days.at(-1)].map(({ day }) => Date.parse(day));
  const daysPerTick = Math.ceil((last - first + 1) / DAY_MS / 7);
  return chart("Win rate by day", (colours) => ({
    traces: [
      {
        x: of((day) => day.day),
        y: of((day) => day.win_rate),
        hovertext: of((day) => `${day.day}: ${percent(day.win_rate)} in ${counted(day.games, "game")}`),
        text: of((day) => `  ${percent(day.win_rate)}`),
        textposition: "middle right",
        textfont: { color: colours.text },
        hoverinfo: "text",
        mode: days.length === 1 ? "markers+text" : "lines+markers",
        marker: { size: 8 },
        error_y: {
          array: of((day) => day.high - day.win_rate),
          arrayminus: of((day) => day.win_rate - day.low),
          color: faded(colours.good, 0.3),
          thickness: days.length > 40 ? 2 : 8,
          width: 0,
        },
      },
    ],
    xaxis: {
      type: "date",
      tickformat: "%b %-d",
      tick0: days[0].day,
      dtick: daysPerTick * DAY_MS,
      range: [first - (daysPerTick * DAY_MS) / 2, last + (daysPerTick * DAY_MS) / 2].map((time) =>
        new Date(time).toISOString(),
      ),
    },
    yaxis: CHANCE_AXIS,
    shapes: [evenLine(colours)],
  }));
}

function breakdown(title, heading, label, rates) {
  const columns = [column(heading, label), ...rateColumns()];
  return panel(title, {}, rates.length ? table(title, columns, rates) : noGames());
}

function knownAs({ names }) {
  const shown = names.slice(0, NAMES_SHOWN).map((one) => `${one.name} in ${one.run}`);
  if (names.length > NAMES_SHOWN) shown.push(`${count(names.length - NAMES_SHOWN)} more`);
  return names.length ? `Known as ${shown.join(", ")}` : "Known only by its code";
}

const results = (deck) =>
  stack(
    panel(
      "Trend",
      { about: deck.by_day.length === 1 ? `${TREND}. All of these games fall on one day.` : TREND },
      deck.by_day.length ? trend(deck.by_day) : noGames(),
    ),
    sideBySide(
      stack(
        breakdown("By bot", "Bot", (rate) => name(rate.bot ?? "Not named"), deck.by_bot),
        breakdown("By seat", "Seat", (rate) => (rate.first ? "First" : "Second"), deck.by_seat.toReversed()),
      ),
      breakdown("By opponent", "Class", (rate) => classLabel(rate.opponent_class), deck.by_opponent_class),
    ),
  );

export const deck = {
  title: "Deck",
  under: "decks",
  filters: ["run", "bot", "period"],
  async load({ get, query, chosen }) {
    const found = await get(`decks/${encodeURIComponent(query.id ?? "")}`, chosen);
    const recent = await get("games", { ...chosen, deck: found.deck, limit: RECENT_GAMES });
    const everyGame = el("a", { class: "button", href: linkTo("games", { deck: found.deck }) }, "All games");
    const body = [
      stats(
        ["Class", classLabel(found.class)],
        ["Strength", tierBadge(found.tier)],
        ["Win rate", percent(found.win_rate), found.games > 0 && interval(found)],
        ["Games", count(found.games), found.games > 0 && record(found)],
      ),
      el("div", { class: "with-aside" }, stack(cardList(found), manaCurve(found)), results(found)),
      recent.items.length > 0 && panel("Recent games", { tools: everyGame }, gameList(recent.items)),
    ];
    return { title: found.name, about: knownAs(found), body };
  },
};
