/** Win rates, observed and predicted, with their intervals. */

import { el } from "../dom.js";
import { count, interval, percent, record } from "../format.js";
import { column } from "./table.js";

/** Coloured only when the whole interval is on one side of `even`. */
export function verdict({ low, high }, even = 0.5) {
  if (low === null) return "even";
  return low > even ? "good" : high < even ? "bad" : "even";
}

/** `places` are those of the interval's start, its estimate and its end, from 0 to 1 along the track. */
export const intervalBar = (kind, [low, rate, high], text) =>
  el(
    "div",
    { class: `interval ${kind}` },
    el("span", { class: "track", style: `--low: ${low}; --rate: ${rate}; --high: ${high}` }),
    el("span", { class: "bounds" }, text),
  );

/** A narrow table may show `bounds` under the figure, in place of the interval's column. */
export const estimateText = (kind, text, bounds) => el("strong", { class: kind, "data-bounds": bounds }, text);

const rateBar = (rate) =>
  rate.low !== null && intervalBar(verdict(rate), [rate.low, rate.win_rate, rate.high], interval(rate));

const observedBar = (rate) => (rate.games ? rateBar(rate) : el("span", { class: "muted" }, "No games"));

function rateText(rate) {
  const bounds = rate.win_rate !== null && rate.low !== null && interval(rate);
  return estimateText(verdict(rate), percent(rate.win_rate), bounds);
}

/** `beside` are the deck model's columns, if any. */
export const rateColumns = (sortable, beside = []) => [
  column("Win rate", rateText, "number", sortable && "win_rate"),
  column("95% interval", observedBar, "stretch"),
  ...beside,
  column("Games", (rate) => count(rate.games), "number", sortable && "games"),
];

export const recordColumn = column("W–L–D", record, "number muted optional");

export const predictionOf = (row) => ({
  win_rate: row.predicted,
  low: row.predicted_low,
  high: row.predicted_high,
});

/** Only the columns that some row has a figure for: the paper's recipe gives no intervals. */
export function predictedColumns(rows, rateOf = predictionOf) {
  const known = (key) => rows.some((row) => rateOf(row)[key] !== null);
  return [
    known("win_rate") && column("Predicted", (row) => rateText(rateOf(row)), "number modelled"),
    known("low") && column("95% interval", (row) => rateBar(rateOf(row)), "stretch"),
  ].filter(Boolean);
}

export const predictedStat = (label, rate) => [
  label,
  percent(rate.win_rate),
  rate.low !== null && interval(rate),
];
