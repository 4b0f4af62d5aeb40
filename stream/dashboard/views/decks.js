import { copyButton } from "../components/deck-code.js";
import { classLabel, deckLink, tierBadge } from "../components/labels.js";
import { panel } from "../components/panels.js";
import { predictionNote } from "../components/predictions.js";
import { predictedColumns, rateColumns, recordColumn } from "../components/rates.js";
import { emptyPage } from "../components/states.js";
import { PAGE_ROWS, column, csvLink, offsetIn, pager, table } from "../components/table.js";
import { el } from "../dom.js";
import { count, counted } from "../format.js";
import { linkTo } from "../route.js";

const TIERS = "Tiers begin at 55%, 50% and 45%, after ten wins and ten losses are added to each deck.";
const HOW_DECKS_COME =
  "Results put decks here through player_deck and opponent_deck: each a deck code, or the name of a deck event.";

const waitingNotice = ({ waiting_games }) =>
  waiting_games > 0 &&
  el(
    "p",
    { class: "notice" },
    `${counted(waiting_games, "game")} waiting for a deck to be defined. `,
    el("a", { href: linkTo("health") }, "See which decks"),
  );

const columns = (offset, predicted) => [
  column("#", (_, index) => count(offset + index + 1), "number muted optional"),
  column("Tier", (deck) => tierBadge(deck.tier), null, "strength"),
  column("Deck", (deck) => deckLink(deck.deck, deck.name, deck.class), "title"),
  column("Class", (deck) => classLabel(deck.class), "optional class-name"),
  ...rateColumns(true, predicted),
  recordColumn,
  column("Deck code", (deck) => copyButton(deck, "small"), "number"),
];

export const decks = {
  title: "Tier list",
  about: "Decks, the strongest first",
  filters: ["search", "run", "bot", "class", "period", "min_games"],
  async load({ get, query, chosen }) {
    const [parameters, offset] = [{ ...chosen, sort: query.sort }, offsetIn(query)];
    const [page, summary, registry] = await Promise.all([
      get("decks", { ...parameters, offset, limit: PAGE_ROWS }),
      get("summary", { run: chosen.run }),
      get("registry"),
    ]);
    const notice = waitingNotice(summary);
    const totals = `${counted(summary.games, "game")} and ${counted(summary.states, "scored state")}`;
    const about = `${totals} in ${chosen.run ? "this run" : "all runs"}`;
    if (!page.items.length) return { about, ...emptyPage("decks", chosen, HOW_DECKS_COME, notice) };
    const predicted = predictedColumns(page.items);
    const list = panel(
      counted(page.total, "deck"),
      { key: "decks", about: TIERS, tools: csvLink("decks", parameters) },
      predictionNote(registry, predicted.length > 0, chosen.bot),
      table("Decks", columns(offset, predicted), page.items, (deck) => deck.deck),
      pager(page),
    );
    return { about, body: [notice, list] };
  },
};
