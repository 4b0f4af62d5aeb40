import { effectColumns } from "../components/effects.js";
import { cardLabel } from "../components/labels.js";
import { panel } from "../components/panels.js";
import { modelNote } from "../components/predictions.js";
import { rateColumns, recordColumn } from "../components/rates.js";
import { emptyPage } from "../components/states.js";
import { PAGE_ROWS, column, csvLink, offsetIn, pager, table } from "../components/table.js";
import { count, counted, plain } from "../format.js";

const CAUTION = "The win rate of a card in few decks says more about those decks than about the card.";
const EFFECT =
  "Effect is the deck model's estimate of what one copy adds to a deck's win rate, in percentage points, " +
  "over an average card of that deck's class. It does not follow the filters.";
const NO_EFFECTS =
  "The deck model has no effects for these cards: they are new to it, or it is from the paper's recipe.";

const columns = (offset, effects) => [
  column("Rank", (_, index) => count(offset + index + 1), "number muted rank", "strength"),
  column("Card", cardLabel, "title"),
  column("Rarity", (card) => plain(card.rarity?.toLowerCase()), "muted optional capitalised"),
  ...rateColumns(true, effects),
  recordColumn,
  column("Decks", (card) => count(card.decks), "number"),
];

export const cards = {
  title: "Cards",
  about: "The results of the decks that hold each card",
  filters: ["run", "bot", "class", "period", "min_games"],
  async load({ get, query, chosen }) {
    const [parameters, offset] = [{ ...chosen, sort: query.sort }, offsetIn(query)];
    const [page, registry] = await Promise.all([
      get("cards", { ...parameters, offset, limit: PAGE_ROWS }),
      get("registry"),
    ]);
    if (!page.items.length) return emptyPage("cards", chosen, "Cards appear when their decks have results.");
    const effects = effectColumns(page.items);
    return {
      body: panel(
        counted(page.total, "card"),
        { key: "cards", about: CAUTION, tools: csvLink("cards", parameters) },
        modelNote(registry, effects.length > 0, EFFECT, NO_EFFECTS),
        table("Cards", columns(offset, effects), page.items, (card) => card.dbf_id),
        pager(page),
      ),
    };
  },
};
