import { switcher } from "../components/filters.js";
import { classLabel, deckLink } from "../components/labels.js";
import { panel } from "../components/panels.js";
import { FILTERS, predictionNote } from "../components/predictions.js";
import { emptyPage } from "../components/states.js";
import { csvLink, scroller } from "../components/table.js";
import { el } from "../dom.js";
import { count, counted, interval, percent } from "../format.js";

const GROUPINGS = [
  ["class", "By class"],
  ["deck", "By deck"],
];
const MEASURES = [
  ["observed", "Observed"],
  ["predicted", "Predicted"],
];
const ABOUT = {
  observed: "Each row's win rate against each column, and its number of games",
  predicted: "Each row's predicted win rate against each column, and under it the observed one",
};
const PREDICTED = `The deck model weighs both seats and all bots equally. ${FILTERS}.`;
const ADVICE = {
  class: "A matchup needs a result between two defined decks.",
  deck: "None of the most played decks have met each other.",
};
const TOPS = ["10", "20", "40"];
const FULL_COLOUR_AT = 0.25;
const FULL_COLOUR_GAMES = 10;

/** Everyone on one side of the pairs, the best first. */
function axis(pairs, side) {
  const groups = [...Map.groupBy(pairs, (pair) => pair[side])];
  const members = groups.map(([id, met]) => {
    const sum = (value) => met.reduce((total, pair) => total + value(pair), 0);
    const games = sum((pair) => pair.games);
    const rate = games ? sum((pair) => pair.win_rate * pair.games) / games : 0.5;
    const [name, heroClass] = [met[0][`${side}_name`], met[0][`${side}_class`]];
    return { id, name, heroClass, met, rate: side === "player" ? rate : 1 - rate };
  });
  return members.sort((a, b) => b.rate.toFixed(9) - a.rate.toFixed(9) || a.id.localeCompare(b.id));
}

function shade(rate, games = Infinity) {
  const certainty = Math.sqrt(Math.min(games / FULL_COLOUR_GAMES, 1));
  const depth = Math.min(Math.abs(rate - 0.5) / FULL_COLOUR_AT, 1) * certainty;
  return `--hue: var(--${rate < 0.5 ? "bad" : "good"}-fill); --depth: ${percent(depth)}`;
}

function hover(pair) {
  const observed = pair.games
    ? `${percent(pair.win_rate)} (${interval(pair)}) in ${counted(pair.games, "game")}`
    : "no games";
  const predicted = pair.predicted === null ? "" : `; predicted ${percent(pair.predicted)}`;
  return `${pair.player_name} against ${pair.opponent_name}: ${observed}${predicted}`;
}

function cell(pair, measure, digits) {
  if (!pair) return el("td", { class: "muted", title: "No games, or too few" }, "·");
  const [rate, games, remark] =
    measure === "predicted"
      ? [pair.predicted, Infinity, percent(pair.win_rate, digits)]
      : [pair.win_rate, pair.games, count(pair.games)];
  return el(
    "td",
    { title: hover(pair), style: rate !== null && shade(rate, games) },
    el("strong", {}, percent(rate, digits)),
    el("small", {}, remark),
  );
}

function heatMap(pairs, by, measure) {
  const [players, opponents] = [axis(pairs, "player"), axis(pairs, "opponent")];
  const head = (scope, { id, name, heroClass }) =>
    el("th", { scope }, by === "deck" ? deckLink(id, name, heroClass) : classLabel(heroClass));
  const row = (player) => {
    const against = new Map(player.met.map((pair) => [pair.opponent, pair]));
    const cells = opponents.map(({ id }) => cell(against.get(id), measure, by === "deck" ? 0 : 1));
    return el("tr", {}, head("row", player), cells);
  };
  const top = el("tr", {}, el("td"), opponents.map((opponent) => head("col", opponent)));
  const parts = [el("thead", {}, top), el("tbody", {}, players.map(row))];
  return scroller("Matchups", el("table", { class: `heat by-${by}` }, parts));
}

const legend = (measure) =>
  el(
    "p",
    { class: "legend muted" },
    [0.25, 0.375, 0.5, 0.625, 0.75].map((rate) => el("span", { style: shade(rate) }, percent(rate, 0))),
    measure === "observed" && `Cells with under ${FULL_COLOUR_GAMES} games are fainter.`,
  );

export const matchups = {
  title: "Matchups",
  about: "Who beats whom",
  filters: ["run", "bot", "class", "period", "min_games"],
  async load({ get, query, chosen }) {
    const by = query.by === "deck" ? "deck" : "class";
    const top = TOPS.includes(query.top) ? query.top : "20";
    const parameters = { ...chosen, by, top };
    const withUnmet = { ...parameters, min_games: chosen.min_games || 0 };
    const [{ items }, registry] = await Promise.all([
      get("matchups", { ...withUnmet, limit: TOPS.at(-1) ** 2 }),
      get("registry"),
    ]);
    const predicted = items.some((pair) => pair.predicted !== null);
    const measure = predicted && query.show === "predicted" ? "predicted" : "observed";
    const pairs = measure === "predicted" ? items : items.filter((pair) => pair.games);
    const switches = el(
      "div",
      { class: "tools" },
      switcher("Grouping", "by", by, GROUPINGS),
      by === "deck" && switcher("Most played decks", "top", top, TOPS.map((size) => [size, `Top ${size}`])),
      predicted && switcher("Win rates shown", "show", measure, MEASURES),
    );
    if (!pairs.length) return emptyPage("matchups", chosen, ADVICE[by], switches);
    const title = by === "deck" ? "The most played decks" : "Classes";
    const tools = csvLink("matchups", measure === "predicted" ? withUnmet : parameters);
    const map = panel(
      title,
      { about: ABOUT[measure], tools },
      predictionNote(registry, predicted, chosen.bot, PREDICTED),
      heatMap(pairs, by, measure),
      legend(measure),
    );
    return { body: [switches, map] };
  },
};
