import { gameList } from "../components/game-list.js";
import { panel } from "../components/panels.js";
import { emptyPage } from "../components/states.js";
import { PAGE_ROWS, csvLink, offsetIn, pager } from "../components/table.js";
import { el } from "../dom.js";
import { linkWith } from "../route.js";

export const games = {
  title: "Games",
  about: "Finished games, the last stored first",
  filters: ["run", "bot", "class", "period"],
  async load({ get, query, chosen }) {
    const parameters = { ...chosen, deck: query.deck };
    const page = await get("games", { ...parameters, offset: offsetIn(query), limit: PAGE_ROWS });
    if (!page.items.length) return emptyPage("games", parameters, "A result event puts a game here.");
    const tools = [
      query.deck && el("a", { class: "button", href: linkWith({ deck: null }) }, "Show all decks"),
      csvLink("games", parameters),
    ];
    const title = query.deck ? "Results of one deck" : "Results";
    return { body: panel(title, { tools }, gameList(page.items), pager(page)) };
  },
};
