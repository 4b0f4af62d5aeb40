/** A deck's best changes of one card. */

import { el } from "../dom.js";
import { points } from "../format.js";
import { ratingsOf } from "../ratings.js";
import { copyButton } from "./deck-code.js";
import { name } from "./labels.js";
import { panel } from "./panels.js";
import { predictedColumns } from "./rates.js";
import { note, retryButton } from "./states.js";
import { column, table } from "./table.js";

const SWAPS = 5;

export const swapsOf = (deck, version, bot) => ratingsOf(deck.code, version, { swaps: SWAPS, bot });

const trade = ({ remove, add }) =>
  el(
    "div",
    { class: "trade" },
    el("span", {}, el("small", { class: "muted" }, "Out "), name(remove)),
    el("span", {}, el("small", { class: "muted" }, "In "), name(add)),
  );

const change = (swap) => el("strong", { class: swap.change < 0 ? "bad" : "good" }, points(swap.change, 1));

const copy = ({ remove, add, code }) =>
  copyButton({ name: `the deck with ${add} for ${remove}`, code }, "small");

function swapList(answer) {
  if (!answer) return note("Trying swaps…");
  const { error, decks } = answer;
  if (error) return note(`No swaps: ${error.message} `, !(error.status < 500) && retryButton("small"));
  const [{ swaps }] = decks;
  if (!swaps.length) return note("The model knows no card that could legally be swapped in.");
  const columns = [
    column("Swap", trade, "title"),
    column("Change", change, "number"),
    ...predictedColumns(swaps, (swap) => swap),
    column("New code", copy, "number"),
  ];
  return table("Swaps", columns, swaps);
}

/** `answer` is that of `swapsOf`, once it has come. */
export function swapsPanel(answer, bot) {
  const about = `Legal changes of one card, judged for ${bot || "all bots"}, among the cards seen at training`;
  return panel("Best swaps", { about }, swapList(answer));
}
