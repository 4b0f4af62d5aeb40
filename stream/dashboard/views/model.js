import { CHANCE_AXIS, chart, guide } from "../components/chart.js";
import { badge, name } from "../components/labels.js";
import { deckModelPanel, nightlyPanel } from "../components/nightly.js";
import { panel, sideBySide, stats } from "../components/panels.js";
import { note } from "../components/states.js";
import { column, table } from "../components/table.js";
import { el } from "../dom.js";
import { count, counted, decimal, percent } from "../format.js";
import { linkWith } from "../route.js";

const MEASURES = [
  ["AUC", "auc"],
  ["Log loss", "log_loss"],
  ["Brier score", "brier"],
  ["Calibration error", "calibration_error"],
];
const DRIFTED_SHOWN = 12;
const [SLIGHT_PSI, LARGE_PSI] = [0.1, 0.25];
const CHART_HEIGHT = 340;

const unlabelled = () => note("No live figures yet: they need scored games that have results.");

const headline = ({ live, training }) =>
  stats(
    ...MEASURES.map(([title, key]) => [
      title,
      decimal(live?.[key]),
      training && `${decimal(training[key])} in training`,
    ]),
    ["States with results", count(live?.states ?? 0), training && `${count(training.states)} in training`],
  );

function calibration({ live, training }) {
  if (!live && !training) return unlabelled();
  const hover = (bin) =>
    `Predicted ${percent(bin.predicted)}, won ${percent(bin.observed)}<br>${counted(bin.states, "state")}`;
  const trace = (title, quality, color) =>
    quality && {
      name: title,
      x: quality.calibration.map((bin) => bin.predicted),
      y: quality.calibration.map((bin) => bin.observed),
      text: quality.calibration.map(hover),
      hoverinfo: "text",
      mode: "lines+markers",
      marker: { color, size: 7 },
    };
  const describe = (colours) => ({
    traces: [trace("Live", live, colours.good), trace("Training", training, colours.accent)].filter(Boolean),
    showlegend: true,
    xaxis: { ...CHANCE_AXIS, title: { text: "Predicted" } },
    yaxis: { ...CHANCE_AXIS, title: { text: "Won" } },
    shapes: [guide(colours, { x0: 0, y0: 0, x1: 1, y1: 1 })],
  });
  return chart("Calibration plot", describe, CHART_HEIGHT);
}

function byTurn({ by_turn: turns }) {
  if (!turns.length) return unlabelled();
  const trace = ([title, key]) => ({
    name: title,
    x: turns.map((turn) => turn.turn),
    y: turns.map((turn) => turn[key]),
    text: turns.map((turn) => `${title} ${decimal(turn[key])} over ${counted(turn.states, "state")}`),
    hoverinfo: "x+text",
    mode: "lines+markers",
  });
  const describe = () => ({
    traces: MEASURES.slice(0, 2).map(trace),
    hovermode: "x",
    xaxis: { title: { text: "Turn" } },
    yaxis: { rangemode: "tozero" },
  });
  return chart("Quality by turn", describe, CHART_HEIGHT);
}

function driftVerdict({ psi }) {
  if (psi > LARGE_PSI) return badge("Large", "alarm");
  return psi < SLIGHT_PSI ? badge("Slight") : badge("Moderate", "warn");
}

function driftPanel({ features, states }) {
  if (!features.length) return panel("Input drift", {}, note(`Too few states so far: ${count(states)}.`));
  const full = Math.max(features[0].psi, LARGE_PSI);
  const columns = [
    column("Feature", ({ feature }) => el("code", {}, feature)),
    column("Drift", driftVerdict),
    column("PSI", ({ psi }) => decimal(psi), "number"),
    column("Size", ({ psi }) => el("div", { class: "meter", style: `--share: ${psi / full}` }), "stretch"),
    column("Training mean", (feature) => decimal(feature.training_mean), "number"),
    column("Live mean", (feature) => decimal(feature.live_mean), "number"),
  ];
  const about =
    `The most drifted of ${counted(features.length, "feature")}, by population stability index (PSI) ` +
    `over the latest ${counted(states, "sampled state")} of all runs`;
  return panel("Input drift", { about }, table("Drift", columns, features.slice(0, DRIFTED_SHOWN)));
}

function versions(models) {
  const columns = [
    column("Version", ({ version }) => el("a", { href: linkWith({ version }) }, name(version))),
    column("Status", ({ serving }) => serving && badge("Serving", "playing")),
    column("States", ({ live }) => count(live?.states), "number"),
    ...MEASURES.map(([title, key]) => column(title, ({ live }) => decimal(live?.[key]), "number")),
  ];
  return panel("Versions", { about: "Live figures of each model" }, table("Versions", columns, models));
}

export const model = {
  title: "Model",
  about: "How well the scores predict results",
  filters: ["run"],
  async load({ get, query, chosen }) {
    const [{ items }, drift, registry, nightly] = await Promise.all([
      get("models", chosen),
      get("drift"),
      get("registry"),
      get("nightly"),
    ]);
    const shown = items.find(({ version }) => version === query.version) ?? items[0];
    const body = [
      headline(shown),
      sideBySide(
        panel("Calibration", { about: "A calibrated model follows the diagonal" }, calibration(shown)),
        panel("Quality by turn", { about: "Higher AUC and lower log loss are better" }, byTurn(shown)),
      ),
      items.length > 1 && versions(items),
      driftPanel(drift),
      el("div", { class: "with-aside" }, deckModelPanel(registry), nightlyPanel(nightly)),
    ];
    return { about: `Live quality of ${shown.version}${shown.serving ? ", the serving model" : ""}`, body };
  },
};
