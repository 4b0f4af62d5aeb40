/** What the deck model says that each card adds to a deck. */

import { plain, points, signed } from "../format.js";
import { estimateText, intervalBar, verdict } from "./rates.js";
import { column } from "./table.js";

const DIGITS = 1;

const bounds = (card) => `${signed(card.effect_low, DIGITS)} to ${signed(card.effect_high, DIGITS)}`;
const kind = (card) => verdict({ low: card.effect_low, high: card.effect_high }, 0);

export function effectColumns(cards) {
  const ends = (card) => [card.effect_low, card.effect, card.effect_high];
  const measured = cards.filter((card) => card.effect !== null);
  if (!measured.length) return [];
  const reach = Math.max(...measured.flatMap(ends).map(Math.abs));
  const places = (card) => ends(card).map((end) => 0.5 + end / reach / 2);
  const text = (card) =>
    card.effect === null ? plain(null) : estimateText(kind(card), points(card.effect, DIGITS), bounds(card));
  const bar = (card) => card.effect !== null && intervalBar(kind(card), places(card), bounds(card));
  return [column("Effect", text, "number modelled", "effect"), column("95% interval", bar, "stretch")];
}
