import { switcher } from "../components/filters.js";
import { classLabel, deckLink } from "../components/labels.js";
import { panel } from "../components/panels.js";
import { emptyPage } from "../components/states.js";
import { csvLink, scroller } from "../components/table.js";
import { el } from "../dom.js";
import { count, counted, interval, percent } from "../format.js";

const GROUPINGS = [
  ["class", "By class"],
  ["deck", "By deck"],
];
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
    const rate = sum((pair) => pair.win_rate * pair.games) / sum((pair) => pair.games);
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

function cell(pair, digits) {
  if (!pair) return el("td", { class: "muted", title: "No games, or too few" }, "·");
  const title =
    `${pair.player_name} against ${pair.opponent_name}: ${percent(pair.win_rate)} ` +
    `(${interval(pair)}) in ${counted(pair.games, "game")}`;
  return el(
    "td",
    { title, style: shade(pair.win_rate, pair.games) },
    el("strong", {}, percent(pair.win_rate, digits)),
    el("small", {}, count(pair.games)),
  );
}

function heatMap(pairs, by) {
  const [players, opponents] = [axis(pairs, "player"), axis(pairs, "opponent")];
  const head = (scope, { id, name, heroClass }) =>
    el("th", { scope }, by === "deck" ? deckLink(id, name, heroClass) : classLabel(heroClass));
  const row = (player) => {
    const against = new Map(player.met.map((pair) => [pair.opponent, pair]));
    const cells = opponents.map(({ id }) => cell(against.get(id), by === "deck" ? 0 : 1));
    return el("tr", {}, head("row", player), cells);
  };
  const top = el("tr", {}, el("td"), opponents.map((opponent) => head("col", opponent)));
  const parts = [el("thead", {}, top), el("tbody", {}, players.map(row))];
  return scroller("Matchups", el("table", { class: `heat by-${by}` }, parts));
}

const legend = () =>
  el(
    "p",
    { class: "legend muted" },
    [0.25, 0.375, 0.5, 0.625, 0.75].map((rate) => el("span", { style: shade(rate) }, percent(rate, 0))),
    `Cells with under ${FULL_COLOUR_GAMES} games are fainter.`,
  );

export const matchups = {
  title: "Matchups",
  about: "Who beats whom",
  filters: ["run", "bot", "class", "period", "min_games"],
  async load({ get, query, chosen }) {
    const by = query.by === "deck" ? "deck" : "class";
    const top = TOPS.includes(query.top) ? query.top : "20";
    const parameters = { ...chosen, by, top };
    const { items } = await get("matchups", { ...parameters, limit: TOPS.at(-1) ** 2 });
    const switches = el(
      "div",
      { class: "tools" },
      switcher("Grouping", "by", by, GROUPINGS),
      by === "deck" && switcher("Most played decks", "top", top, TOPS.map((size) => [size, `Top ${size}`])),
    );
    if (!items.length) return emptyPage("matchups", chosen, ADVICE[by], switches);
    const title = by === "deck" ? "The most played decks" : "Classes";
    const about = "Each row's win rate against each column, and its number of games";
    const tools = csvLink("matchups", parameters);
    return { body: [switches, panel(title, { about, tools }, heatMap(items, by), legend())] };
  },
};
