import { cardList } from "../components/card-list.js";
import { classLabel, name, withClass } from "../components/labels.js";
import { panel, stack, stats } from "../components/panels.js";
import { FIELD, deckModelIn, howToGetModel } from "../components/predictions.js";
import { predictedColumns, predictedStat } from "../components/rates.js";
import { WAIT_MS } from "../components/states.js";
import { swapsOf, swapsPanel } from "../components/swaps.js";
import { column, offsetIn, pager, table } from "../components/table.js";
import { el } from "../dom.js";
import { count, counted } from "../format.js";
import { refresh } from "../polling.js";
import { ratingsOf } from "../ratings.js";
import { linkWith } from "../route.js";

const ROWS = 10;
const HINT = "One code or several, each on its own line, or just as the game copies them";

function pasteBox(text, problem) {
  const onsubmit = (event) => {
    event.preventDefault();
    const decks = event.target.elements.decks.value;
    if (decks === text) refresh();
    else location.assign(linkWith({ decks, shown: null }));
  };
  const box = {
    name: "decks",
    value: text,
    rows: 5,
    required: true,
    spellcheck: "false",
    autocapitalize: "off",
    placeholder: "AAEBAf0E…",
    "aria-label": "Deck codes",
  };
  return panel(
    "Paste a deck code",
    { about: HINT },
    el(
      "form",
      { class: "paste", onsubmit },
      el("textarea", box, text),
      el("button", { class: "primary" }, "Rate"),
    ),
    problem && el("p", { class: "notice", role: "alert" }, problem),
  );
}

/** The API names a place in the text as `the body:LINE`. */
function complaint({ message }) {
  const placed = message.replace(/^the body:(\d+)/, "line $1").replace(/^the body:/, "the text");
  return [el("strong", {}, "Not rated: "), placed];
}

const titleOf = (deck) => (deck.name === deck.code ? `${deck.class} deck` : deck.name);

function chooser(decks, shown, offset) {
  const link = (deck, index) => {
    const href = linkWith({ shown: offset + index, offset: offset || null });
    const attributes = { href, "aria-current": deck === shown && "true" };
    return withClass(deck.class, el("a", attributes, name(titleOf(deck))));
  };
  const items = decks.slice(offset, offset + ROWS);
  const columns = [
    column("#", (_, index) => count(offset + index + 1), "number muted"),
    column("Deck", link, "title"),
    ...predictedColumns(items, (deck) => deck.rates[0]),
    column("Unseen cards", (deck) => count(deck.unseen_cards.length), "number optional"),
  ];
  const next_offset = offset + ROWS < decks.length ? offset + ROWS : null;
  return panel(
    counted(decks.length, "deck"),
    { key: "decks", about: "Over all bots. Choose a deck to see its cards and swaps below." },
    table("Decks", columns, items),
    pager({ items, total: decks.length, next_offset }, ROWS),
  );
}

function ratesPanel({ rates }, model) {
  const columns = [
    column("Bot", ({ bot }) => (bot === null ? el("strong", {}, "All bots") : name(bot))),
    ...predictedColumns(rates, (rate) => rate),
  ];
  return panel("By bot", { about: `Win rates ${FIELD}, by model ${model}` }, table("Rates", columns, rates));
}

const details = (deck, model, swaps) => [
  stats(
    ["Deck", name(titleOf(deck))],
    ["Class", classLabel(deck.class)],
    predictedStat("Predicted, all bots", deck.rates[0]),
  ),
  el(
    "div",
    { class: "with-aside last" },
    stack(ratesPanel(deck, model), swaps),
    cardList(deck, deck.unseen_cards),
  ),
];

export const rate = {
  title: "Rate a deck",
  about: "The predicted win rate of any list, played or not",
  filters: ["bot"],
  async load({ get, query, chosen }) {
    const [registry, text] = [await get("registry"), query.decks ?? ""];
    const version = deckModelIn(registry)?.serving;
    const { model, decks, error } = version && text ? await ratingsOf(text, version) : {};
    if (!version || error?.status === 409) {
      return { body: pasteBox(text, howToGetModel(registry)), refreshMs: WAIT_MS };
    }
    if (!decks) return { body: pasteBox(text, error && complaint(error)) };
    const offset = offsetIn(query);
    const deck = decks[offsetIn(query, "shown")] ?? decks[0];
    const body = (swaps) => [
      pasteBox(text),
      decks.length > 1 && chooser(decks, deck, offset),
      details(deck, model, deck.code !== "" && swapsPanel(swaps, chosen.bot)),
    ];
    return { body: body(), later: deck.code && swapsOf(deck, version, chosen.bot).then(body) };
  },
};
