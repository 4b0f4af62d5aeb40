/** The runs' table, with its control to exclude a run or include it again. */

import { apiUrl } from "../api.js";
import { el } from "../dom.js";
import { count, counted } from "../format.js";
import { refresh } from "../polling.js";
import { ask, toast } from "./dialogs.js";
import { badge, name } from "./labels.js";
import { write } from "./sign-in.js";
import { column } from "./table.js";

const EXCLUDE = { action: "Exclude", method: "PUT", effect: "be left out of", done: "Excluded" };
const INCLUDE = { action: "Include again", method: "DELETE", effect: "count again in", done: "Included" };

async function change({ run, games }, { action, method, effect, done }) {
  const text = `Its ${counted(games, "game")} will ${effect} all figures and training. No event is deleted.`;
  if (!(await ask(`${action}: ${run}?`, el("p", {}, text), action))) return;
  try {
    if (await write(apiUrl("excluded", { run }), method)) toast(`${done} ${run}`);
  } catch (error) {
    ask(`Could not change ${run}`, el("p", {}, error.message));
  }
  refresh();
}

function control(run) {
  const choice = run.excluded ? INCLUDE : EXCLUDE;
  const [label, onclick] = [`${choice.action} ${run.run}`, () => change(run, choice)];
  return el("button", { class: "small", "aria-label": label, onclick }, choice.action);
}

export const runColumns = [
  column("Run", (run) => name(run.run), "title"),
  column("Status", (run) => (run.excluded ? badge("Excluded", "warn") : badge("Counted"))),
  column("States", (run) => count(run.states), "number"),
  column("Games", (run) => count(run.games), "number"),
  column("Waiting", (run) => count(run.waiting_games), "number"),
  column("Change", control, "number"),
];
