import { latestChance, sparkline, swingText } from "../components/curves.js";
import { switcher } from "../components/filters.js";
import { gameKey, gameLink, name, outcome, sideLabel } from "../components/labels.js";
import { panel } from "../components/panels.js";
import { emptyPage, note } from "../components/states.js";
import { column, offsetIn, pager, table } from "../components/table.js";
import { el } from "../dom.js";
import { percent, plain } from "../format.js";

const REFRESH_MS = 1500;
const GAMES = 12;
const SWINGS = 10;
const MODES = [
  ["", "Updating"],
  ["1", "Paused"],
];

const side = (game, which, chance) =>
  el(
    "div",
    { class: "spread" },
    sideLabel(game, which),
    el("span", { class: "muted bot" }, game[`${which}_bot`] && name(game[`${which}_bot`])),
    el("strong", { class: which === "player" ? "good" : "bad" }, percent(chance, 0)),
  );

function tile(game) {
  const [chance, [swing]] = [latestChance(game), game.swings];
  return el(
    "article",
    { class: "panel game", "data-key": gameKey(game) },
    el("div", { class: "spread" }, el("h2", {}, gameLink(game)), outcome(game)),
    side(game, "player", chance),
    sparkline(game),
    side(game, "opponent", chance === undefined ? null : 1 - chance),
    el(
      "div",
      { class: "spread muted remarks" },
      el("span", {}, `Turn ${plain(game.curve.at(-1)?.turn)}`),
      swing && el("span", {}, swingText(swing), ` on turn ${swing.turn}`),
    ),
  );
}

function biggestSwings(games) {
  const swings = games
    .flatMap((game) => game.swings.map((swing) => ({ game, ...swing })))
    .sort((a, b) => Math.abs(b.change) - Math.abs(a.change))
    .slice(0, SWINGS);
  const columns = [
    column("Game", (swing) => gameLink(swing.game)),
    column("Turn", (swing) => swing.turn, "number"),
    column("Swing", swingText, "number"),
  ];
  return panel(
    "Biggest swings",
    { about: "In these games, for the upper deck" },
    swings.length
      ? table("Swings", columns, swings, (swing) => gameKey(swing.game) + swing.point)
      : note("No game has two states yet."),
  );
}

export const live = {
  title: "Live",
  about: "Win probabilities as they are scored, the last game begun first",
  filters: ["run", "bot", "class"],
  async load({ get, query, chosen }) {
    const page = await get("live", { ...chosen, offset: offsetIn(query), limit: GAMES });
    if (!page.items.length) return emptyPage("live games", chosen, "States that have a game_id appear here.");
    const tiles = el("div", { class: "tiles" }, page.items.map(tile));
    const body = [
      el("div", { class: "tools" }, switcher("Updates", "paused", query.paused ? "1" : "", MODES)),
      el("div", { class: "with-aside last" }, tiles, biggestSwings(page.items)),
      pager(page, GAMES),
    ];
    return { body, refreshMs: query.paused ? null : REFRESH_MS };
  },
};
