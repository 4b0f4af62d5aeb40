/** What stands in for figures that are not there. */

import { el } from "../dom.js";
import { refresh } from "../polling.js";
import { currentRoute } from "../route.js";

export const WAIT_MS = 3000;

const state = (kind, title, ...rest) =>
  el(
    "div",
    { class: `panel state ${kind}`, "data-key": kind, role: kind === "failure" && "alert" },
    el("h2", {}, title),
    rest,
  );

const reset = (text, view) => el("a", { class: "button", href: `#/${view}` }, text);

export const note = (...text) => el("p", { class: "note" }, text);

export const retryButton = (kind) =>
  el("button", { type: "button", class: kind, onclick: refresh }, "Try again");

/** A page for a list with no rows, which fills by itself when some come. */
export function emptyPage(things, chosen, advice, before) {
  const { view, query } = currentRoute();
  const narrowed = Object.values(chosen).some(Boolean) || query.offset > 0;
  const message = narrowed
    ? state("empty", `No ${things} match`, note("Try wider filters."), reset("Clear filters", view))
    : state(
        "empty",
        `No ${things} yet`,
        note(advice),
        note("Send events with ", el("code", {}, "hearthcast publish"), "; this page will fill by itself."),
      );
  return { body: [before, message], refreshMs: WAIT_MS };
}

export const failure = (error) =>
  state(
    "failure",
    error.status === 404 ? "Not found" : "This view could not be loaded",
    note(error.message),
    error.passing ? retryButton() : reset("Back to the tier list", "decks"),
  );
