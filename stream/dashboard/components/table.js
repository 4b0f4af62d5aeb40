import { apiUrl } from "../api.js";
import { el } from "../dom.js";
import { count } from "../format.js";
import { currentRoute, linkWith } from "../route.js";

export const PAGE_ROWS = 50;

/** `kind` is the cells' class; `sort` is the API's name for the order of this column. */
export const column = (title, cell, kind, sort) => ({ title, cell, kind, sort });

function head({ title, kind, sort }) {
  const sorted = sort && sort === (currentRoute().query.sort ?? "strength");
  const label = sort ? el("a", { href: linkWith({ sort }) }, title) : title;
  return el("th", { scope: "col", class: kind, "aria-sort": sorted && "descending" }, label);
}

export const scroller = (label, content) =>
  el("div", { class: "scroller", role: "group", "aria-label": `${label} table` }, content);

export function table(label, columns, items, keyOf) {
  const row = (item, index) =>
    el(
      "tr",
      { "data-key": keyOf?.(item) },
      columns.map(({ cell, kind }) => el("td", { class: kind }, cell(item, index))),
    );
  const parts = [el("thead", {}, el("tr", {}, columns.map(head))), el("tbody", {}, items.map(row))];
  return scroller(label, el("table", { class: "list" }, parts));
}

export const offsetIn = (query, name = "offset") => Math.max(Number.parseInt(query[name], 10) || 0, 0);

export function pager({ items, total, next_offset }, rows = PAGE_ROWS, name = "offset") {
  const offset = offsetIn(currentRoute().query, name);
  if (!offset && next_offset === null) return null;
  const step = (text, to) =>
    el("a", { class: "button", href: to !== null && linkWith({ [name]: to || null }) }, text);
  const range = items.length ? `${count(offset + 1)}–${count(offset + items.length)}` : "None";
  return el(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    el("span", { class: "muted" }, range, total !== null && ` of ${count(total)}`),
    step("Previous", offset ? Math.max(offset - rows, 0) : null),
    step("Next", next_offset),
  );
}

export const csvLink = (path, parameters) =>
  el(
    "a",
    { class: "button", href: apiUrl(path, { ...parameters, format: "csv" }), download: `${path}.csv` },
    "Download CSV",
  );
