/**
 * A view has a `title`, an `about` line, the names of its `filters`, and `load`. That is given `get`, the
 * URL's `query` and the `chosen` filters as the API's parameters. It gives the page's `body`, and may give
 * `refreshMs`, another title and line, and `later`: a promise of the body with its slow parts filled in.
 * A view that has no tab names the tab that it is `under`.
 */

import { ApiError } from "../api.js";
import { cards } from "./cards.js";
import { deck } from "./deck.js";
import { decks } from "./decks.js";
import { game } from "./game.js";
import { games } from "./games.js";
import { health } from "./health.js";
import { live } from "./live.js";
import { matchups } from "./matchups.js";
import { model } from "./model.js";
import { rate } from "./rate.js";

export const VIEWS = new Map(
  Object.entries({ decks, deck, matchups, cards, rate, live, games, game, model, health }),
);

export const unknownView = {
  title: "Unknown page",
  filters: [],
  async load() {
    throw new ApiError("The dashboard has no page at this address.", 404);
  },
};
