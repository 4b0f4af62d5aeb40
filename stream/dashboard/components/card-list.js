import { el } from "../dom.js";
import { counted } from "../format.js";
import { copyButton } from "./deck-code.js";
import { badge, cardLabel } from "./labels.js";
import { panel } from "./panels.js";
import { footnote } from "./predictions.js";

const UNSEEN = "No deck held the unseen cards at training, so the prediction rests on cards like them.";

export const copiesIn = (cards) => cards.reduce((total, card) => total + card.copies, 0);

export function cardList(deck, unseen = []) {
  const item = (card) =>
    el(
      "li",
      {},
      cardLabel(card),
      unseen.includes(card.name) && badge("Unseen", "warn"),
      el("span", { class: "copies" }, `×${card.copies}`),
    );
  return panel(
    "Card list",
    { about: counted(copiesIn(deck.cards), "card"), tools: copyButton(deck, "primary") },
    unseen.length > 0 && footnote(UNSEEN),
    el("ul", { class: "card-list" }, deck.cards.map(item)),
    el("code", { class: "deck-code muted" }, deck.code),
  );
}
