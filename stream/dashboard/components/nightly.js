/** The serving deck model, and the nightly runs that replace it. */

import { el } from "../dom.js";
import { duration, moment } from "../format.js";
import { badge, name } from "./labels.js";
import { panel } from "./panels.js";
import { deckModelIn, howToGetModel } from "./predictions.js";
import { note } from "./states.js";
import { column, table } from "./table.js";

const RUNS_SHOWN = 7;
const BADGES = { promoted: "playing", rejected: "warn", superseded: "warn", failed: "alarm" };

export function deckModelPanel(registry) {
  const { serving, problem } = deckModelIn(registry) ?? {};
  return panel(
    "Deck model",
    { about: "It gives the predicted win rates, the cards' effects and the swaps" },
    serving ? el("p", {}, badge("Serving", "playing"), " ", name(serving)) : note(howToGetModel(registry)),
    problem && el("p", { class: "notice" }, `This may not be the promoted model: ${problem}`),
  );
}

const outcomeLine = (outcome, subject, reason) =>
  el(
    "p",
    { class: "outcome" },
    badge(outcome, BADGES[outcome]),
    el("span", {}, el("strong", {}, subject), " ", el("span", { class: "muted" }, reason)),
  );

const outcomes = ({ verdicts, error }) => [
  verdicts.map(({ outcome, kind, reason }) => outcomeLine(outcome, kind, reason)),
  error && !verdicts.some(({ outcome }) => outcome === "failed") && outcomeLine("failed", "run", error),
];

const reportLink = ({ report, finished_at }) => el("a", { class: "button", href: report }, moment(finished_at));

const COLUMNS = [
  column("Report (UTC)", reportLink),
  column("Outcome", outcomes, "wrapped fill"),
  column("Took", (run) => duration(run.seconds), "number muted optional"),
];

export function nightlyPanel({ runs, last_success_at, next_run_at }) {
  const about = [
    last_success_at && `Last success ${moment(last_success_at)} UTC`,
    next_run_at && `Next run ${moment(next_run_at)} UTC`,
  ].filter(Boolean);
  const list = table("Nightly runs", COLUMNS, runs.slice(0, RUNS_SHOWN), (run) => run.name);
  return panel("Nightly runs", { about: about.join(" · ") || null }, runs.length ? list : note("None yet."));
}
