/** Win rates with their intervals. */

import { el } from "../dom.js";
import { count, interval, percent, record } from "../format.js";
import { column } from "./table.js";

/** Coloured only when the whole interval is on one side of even. */
const verdict = ({ low, high }) => (low > 0.5 ? "good" : high < 0.5 ? "bad" : "even");

function intervalBar(rate) {
  if (!rate.games) return el("span", { class: "muted" }, "No games");
  const style = `--low: ${rate.low}; --rate: ${rate.win_rate}; --high: ${rate.high}`;
  return el(
    "div",
    { class: `interval ${verdict(rate)}` },
    el("span", { class: "track", style }),
    el("span", { class: "bounds" }, interval(rate)),
  );
}

const rateText = (rate) => el("strong", { class: verdict(rate) }, percent(rate.win_rate));

export const rateColumns = (sortable) => [
  column("Win rate", rateText, "number", sortable && "win_rate"),
  column("95% interval", intervalBar, "stretch"),
  column("Games", (rate) => count(rate.games), "number", sortable && "games"),
];

export const recordColumn = column("W–L–D", record, "number muted optional");
