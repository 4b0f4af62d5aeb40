import { CHANCE_AXIS, chart, escaped, evenLine } from "../components/chart.js";
import { latestChance, swingText, turnPlaces } from "../components/curves.js";
import { outcome, sideLabel, sideName } from "../components/labels.js";
import { panel, stats } from "../components/panels.js";
import { note } from "../components/states.js";
import { column, table } from "../components/table.js";
import { el } from "../dom.js";
import { counted, moment, percent, points } from "../format.js";

const REFRESH_MS = 1500;

const reasonList = (text) =>
  text ? el("ul", { class: "reasons" }, text.split("; ").map((reason) => el("li", {}, reason))) : null;

function curveChart(game) {
  const { curve, swings } = game;
  const places = turnPlaces(curve);
  const player = escaped(sideName(game, "player"));
  const hover = ({ turn, gamestate_id, win_probability, why }) =>
    [`${player}: ${percent(win_probability)}`, `Turn ${turn}, state ${escaped(gamestate_id)}`]
      .concat(why?.score ? why.score.split("; ").map(escaped) : [])
      .join("<br>");
  const describe = (colours) => ({
    traces: [
      {
        x: places,
        y: curve.map((point) => point.win_probability),
        text: curve.map(hover),
        hoverinfo: "text",
        mode: "lines+markers",
        line: { width: 2.5 },
      },
    ],
    annotations: swings.map(({ point, change }) => ({
      x: places[point],
      y: curve[point].win_probability,
      text: points(change),
      font: { color: colours.text },
      bgcolor: colours.surface,
      bordercolor: colours.accent,
      borderpad: 3,
      arrowcolor: colours.accent,
      arrowhead: 6,
      ax: 0,
      ay: change > 0 ? -26 : 26,
    })),
    xaxis: { title: { text: "Turn" }, dtick: Math.ceil((places.at(-1) - places[0] + 1) / 20) },
    yaxis: { ...CHANCE_AXIS, range: [-0.12, 1.12] },
    hovermode: "x",
    shapes: [evenLine(colours)],
  });
  return chart("Win probability by turn", describe, 380);
}

const curvePanel = (game) =>
  panel(
    "Win probability",
    { about: `For ${sideName(game, "player")}` },
    game.curve.length
      ? curveChart(game)
      : note("There is no curve: the game's states were never sent, or have left the window."),
  );

function swingList({ curve, swings }) {
  const columns = [
    column("Turn", (swing) => swing.turn),
    column("Before", (swing) => percent(curve[swing.point - 1].win_probability), "number"),
    column("After", (swing) => percent(curve[swing.point].win_probability), "number"),
    column("Swing", swingText, "number"),
  ];
  return panel("Biggest swings", {}, swings.length ? table("Swings", columns, swings) : note("None."));
}

const unexplained = (error) => ({ states: [], failure: error.message });

function reasonsPanel(game, { model, failure }) {
  if (failure) return panel("Why", {}, note(`The reasons did not load. ${failure}`));
  const explained = game.curve.filter((point) => point.why);
  const swings = new Set(game.swings.map((swing) => game.curve[swing.point]));
  const columns = [
    column("Turn", (point) => point.turn),
    column("Win probability", (point) => el(swings.has(point) ? "strong" : "span", {}, percent(point.win_probability)), "number"),
    column("What drives it", (point) => reasonList(point.why.score)),
    column("What changed", (point) => reasonList(point.why.swing)),
  ];
  return panel(
    "Why",
    { about: `Points for ${sideName(game, "player")}, whose figures come first, by model ${model}` },
    explained.length
      ? table("Reasons", columns, explained)
      : note("There are no reasons: the store's sample does not hold this game's states."),
  );
}

function sideFigure(game, title, side) {
  const seat = game.first === (side === "player") ? "first" : "second";
  const facts = [game[`${side}_class`], game[`${side}_bot`], `moves ${seat}`];
  return [title, sideLabel(game, side), facts.filter(Boolean).join(" · ")];
}

export const game = {
  title: "Game",
  under: "games",
  filters: [],
  async load({ get, query }) {
    const asked = { game_id: query.id ?? "", run: query.of };
    const [found, reasons] = await Promise.all([get("game", asked), get("reasons", asked).catch(unexplained)]);
    const byState = new Map(reasons.states.map((why) => [why.gamestate_id, why]));
    for (const point of found.curve) point.why = byState.get(point.gamestate_id);
    const body = [
      stats(
        sideFigure(found, "Player", "player"),
        sideFigure(found, "Opponent", "opponent"),
        ["Result", outcome(found)],
        ["Latest win probability", percent(latestChance(found)), counted(found.curve.length, "state")],
      ),
      el("div", { class: "with-aside last" }, curvePanel(found), swingList(found)),
      found.curve.length ? reasonsPanel(found, reasons) : null,
    ];
    return {
      title: `Game ${found.game_id}`,
      about: `Run ${found.run} · ${moment(found.played_at)} UTC`,
      body,
      refreshMs: found.winner ? null : REFRESH_MS,
    };
  },
};
