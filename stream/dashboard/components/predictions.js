/** What predictions mean, and why there may be none. */

import { el } from "../dom.js";

export const FIELD = "against every played deck and bot equally, in both seats";
export const FILTERS = "Predictions follow the bot filter, but not the run or period";

export const PREDICTED =
  `Predicted is the deck model's rate ${FIELD}, with each bot playing the deck equally often. ` +
  `${FILTERS}, and can differ from observed rates, which depend on who met whom.`;

export const deckModelIn = (registry) => registry.kinds.find(({ kind }) => kind === "decks");

export const footnote = (...text) => el("p", { class: "note footnote" }, text);

export function howToGetModel(registry) {
  const code = (text) => el("code", {}, text);
  return registry.location
    ? ["There is no deck model yet. For predictions, run ", code("hearthcast nightly"), "."]
    : ["This server has no deck model. For predictions, give ", code("--models"), " a registry."];
}

/** One line: what the model's figures on a page mean if `shown`, or else why it has none. */
export function modelNote(registry, shown, meaning, lack) {
  if (shown) return footnote(meaning);
  return footnote(deckModelIn(registry)?.serving ? lack : howToGetModel(registry));
}

export const predictionNote = (registry, shown, bot, meaning = PREDICTED) =>
  modelNote(
    registry,
    shown,
    meaning,
    `There are no predictions, as the deck model was trained on no games of ${bot || "these decks"}.`,
  );
