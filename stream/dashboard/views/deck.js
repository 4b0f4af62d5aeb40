import { cardList, copiesIn } from "../components/card-list.js";
import { CHANCE_AXIS, chart, evenLine, faded } from "../components/chart.js";
import { gameList } from "../components/game-list.js";
import { classLabel, name, tierBadge } from "../components/labels.js";
import { panel, sideBySide, stack, stats } from "../components/panels.js";
import { deckModelIn, predictionNote } from "../components/predictions.js";
import { predictedColumns, predictedStat, predictionOf, rateColumns } from "../components/rates.js";
import { note } from "../components/states.js";
import { swapsOf, swapsPanel } from "../components/swaps.js";
import { column, table } from "../components/table.js";
import { el } from "../dom.js";
import { DAY_MS, count, counted, interval, percent, record } from "../format.js";
import { linkTo } from "../route.js";

const TOP_COST = 7;
const RECENT_GAMES = 8;
const NAMES_SHOWN = 5;
const UNNAMED_BOT = "(unnamed)";
const NO_GAMES = { games: 0, win_rate: null, low: null, high: null };
const TREND = "Win rate by day (UTC), with its 95% interval";

const noGames = () => note("No games with these filters.");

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

function breakdown(title, heading, label, rates, predicted) {
  const columns = [column(heading, label), ...rateColumns(false, predicted)];
  return panel(title, {}, rates.length ? table(title, columns, rates) : noGames());
}

/** The bots that have played the deck, and then the others that the model has `rates` for. */
function byBot({ by_bot: played }, rates = []) {
  const listed = [null, ...played.map(({ bot }) => bot ?? UNNAMED_BOT)];
  const unplayed = ({ bot, win_rate, low, high }) => ({
    ...NO_GAMES,
    bot,
    predicted: win_rate,
    predicted_low: low,
    predicted_high: high,
  });
  const rows = [...played, ...rates.filter(({ bot }) => !listed.includes(bot)).map(unplayed)];
  const label = ({ bot }) => name((bot ?? UNNAMED_BOT) === UNNAMED_BOT ? "Not named" : bot);
  return breakdown("By bot", "Bot", label, rows, predictedColumns(rows));
}

function knownAs({ names }) {
  const shown = names.slice(0, NAMES_SHOWN).map((one) => `${one.name} in ${one.run}`);
  if (names.length > NAMES_SHOWN) shown.push(`${count(names.length - NAMES_SHOWN)} more`);
  return names.length ? `Known as ${shown.join(", ")}` : "Known only by its code";
}

const results = (deck, ...first) =>
  stack(
    first,
    panel(
      "Trend",
      { about: deck.by_day.length === 1 ? `${TREND}. All of these games fall on one day.` : TREND },
      deck.by_day.length ? trend(deck.by_day) : noGames(),
    ),
    sideBySide(
      breakdown("By seat", "Seat", (rate) => (rate.first ? "First" : "Second"), deck.by_seat.toReversed()),
      breakdown("By opponent", "Class", (rate) => classLabel(rate.opponent_class), deck.by_opponent_class),
    ),
  );

const headline = (deck) =>
  stats(
    ["Class", classLabel(deck.class)],
    ["Strength", tierBadge(deck.tier)],
    ["Win rate", percent(deck.win_rate), deck.games > 0 && interval(deck)],
    ...(deck.predicted === null ? [] : [predictedStat("Predicted", predictionOf(deck))]),
    ["Games", count(deck.games), deck.games > 0 && record(deck)],
  );

export const deck = {
  title: "Deck",
  under: "decks",
  filters: ["run", "bot", "period"],
  async load({ get, query, chosen }) {
    const found = await get("deck", { ...chosen, deck: query.id });
    const [recent, registry] = await Promise.all([
      get("games", { ...chosen, deck: found.deck, limit: RECENT_GAMES }),
      get("registry"),
    ]);
    const everyGame = el("a", { class: "button", href: linkTo("games", { deck: found.deck }) }, "All games");
    const ratable = found.predicted !== null && found.code !== "";
    const body = (answer) => {
      const rated = answer?.decks?.[0];
      const bots = byBot(found, rated?.rates.filter(({ bot }) => !chosen.bot || bot === chosen.bot));
      return [
        headline(found),
        predictionNote(registry, found.predicted !== null, chosen.bot),
        el(
          "div",
          { class: "with-aside" },
          stack(cardList(found, rated?.unseen_cards), manaCurve(found)),
          results(found, bots, ratable && swapsPanel(answer, chosen.bot)),
        ),
        recent.items.length > 0 && panel("Recent games", { tools: everyGame }, gameList(recent.items)),
      ];
    };
    const later = ratable && swapsOf(found, deckModelIn(registry)?.serving, chosen.bot).then(body);
    return { title: found.name, about: knownAs(found), body: body(), later };
  },
};
