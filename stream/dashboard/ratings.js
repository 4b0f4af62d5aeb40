/** The deck model's ratings of lists. Swaps are slow to find, so the latest answers are kept. */

import { apiUrl, request } from "./api.js";

const KEPT = 20;

const kept = new Map();

/** Resolves to the API's answer, or to `{ error }`. `version` is that of the serving deck model. */
export function ratingsOf(body, version, parameters) {
  const url = apiUrl("rate", parameters);
  const key = JSON.stringify([version, url, body]);
  if (!kept.has(key)) {
    const failed = (error) => {
      kept.delete(key);
      return { error };
    };
    kept.set(key, request(url, { method: "POST", body }).then(withOwnRates).catch(failed));
    if (kept.size > KEPT) kept.delete(kept.keys().next().value);
  }
  return kept.get(key);
}

/** Names may repeat, so rates go to decks by their order. Each deck's first is over all bots. */
function withOwnRates({ model, rates, decks }) {
  const each = rates.length / decks.length;
  const rated = (deck, index) => ({ ...deck, rates: rates.slice(index * each, (index + 1) * each) });
  return { model, decks: decks.map(rated) };
}
