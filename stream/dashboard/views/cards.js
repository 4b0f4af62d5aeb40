import { cardLabel } from "../components/labels.js";
import { panel } from "../components/panels.js";
import { rateColumns, recordColumn } from "../components/rates.js";
import { emptyPage } from "../components/states.js";
import { PAGE_ROWS, column, csvLink, offsetIn, pager, table } from "../components/table.js";
import { count, counted, plain } from "../format.js";

const CAUTION = "A card in few decks says more about those decks than about itself.";

const columns = (offset) => [
  column("Rank", (_, index) => count(offset + index + 1), "number muted", "strength"),
  column("Card", cardLabel, "title"),
  column("Rarity", (card) => plain(card.rarity?.toLowerCase()), "muted optional capitalised"),
  ...rateColumns(true),
  recordColumn,
  column("Decks", (card) => count(card.decks), "number"),
];

export const cards = {
  title: "Cards",
  about: "The results of the decks that hold each card",
  filters: ["run", "bot", "class", "period", "min_games"],
  async load({ get, query, chosen }) {
    const [parameters, offset] = [{ ...chosen, sort: query.sort }, offsetIn(query)];
    const page = await get("cards", { ...parameters, offset, limit: PAGE_ROWS });
    if (!page.items.length) return emptyPage("cards", chosen, "Cards appear when their decks have results.");
    return {
      body: panel(
        counted(page.total, "card"),
        { key: "cards", about: CAUTION, tools: csvLink("cards", parameters) },
        table("Cards", columns(offset), page.items, (card) => card.dbf_id),
        pager(page),
      ),
    };
  },
};
