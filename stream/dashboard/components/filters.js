import { el } from "../dom.js";
import { linkWith } from "../route.js";

const TYPING_PAUSE_MS = 250;

const same = (values) => values.map((value) => [value, value]);

const MENUS = {
  run: ({ runs }) => ["Run", "All runs", same(runs)],
  bot: ({ bots }) => ["Bot", "All bots", same(bots)],
  class: ({ classes }) => ["Class", "All classes", same(classes)],
  period: () => [
    "Period",
    "All time",
    [["1", "Today (UTC)"], ...["7", "30", "90"].map((days) => [days, `Last ${days} days`])],
  ],
  min_games: () => ["Least games", "Any", same(["10", "50", "200", "1000", "10000"])],
};

const field = (name, label, control) =>
  el("div", { class: "field", "data-key": name }, el("label", { for: `filter-${name}` }, label), control);

function menu(name, value, choices) {
  const [label, unset, given] = MENUS[name](choices);
  const options = [["", unset], ...given];
  if (!options.some(([option]) => option === value)) options.push([value, value]);
  const onchange = (event) => location.assign(linkWith({ [name]: event.target.value }));
  const items = options.map(([option, text]) =>
    el("option", { value: option, selected: option === value }, text),
  );
  return field(name, label, el("select", { id: `filter-${name}`, class: value && "set", onchange }, items));
}

let typing;

function searchBox(value) {
  const oninput = ({ target }) => {
    clearTimeout(typing);
    // One search is one step of the history, however many pauses its typing has.
    const go = () => location[value ? "replace" : "assign"](linkWith({ search: target.value }));
    typing = setTimeout(() => target.isConnected && go(), TYPING_PAUSE_MS);
  };
  const box = el("input", { id: "filter-search", type: "search", placeholder: "Deck name", value, oninput });
  return field("search", "Search", box);
}

export const filterBar = (names, query, choices) =>
  names.map((name) => {
    const value = query[name] ?? "";
    return name in MENUS ? menu(name, value, choices) : searchBox(value);
  });

/** A row of links, each of which sets one parameter. */
export const switcher = (label, name, current, options) =>
  el(
    "nav",
    { class: "switcher", "aria-label": label },
    options.map(([value, text]) =>
      el("a", { href: linkWith({ [name]: value }), "aria-current": value === current && "true" }, text),
    ),
  );
