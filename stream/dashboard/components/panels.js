import { el } from "../dom.js";

export const panel = (title, { about, tools, key = title }, ...body) =>
  el(
    "section",
    { class: "panel", "aria-label": title, "data-key": key },
    el(
      "header",
      {},
      el("div", {}, el("h2", {}, title), about && el("p", { class: "muted" }, about)),
      tools && el("div", { class: "tools" }, tools),
    ),
    body,
  );

export const sideBySide = (...panels) => el("div", { class: "side-by-side" }, panels);

export const stack = (...panels) => el("div", { class: "stack" }, panels);

/** Headline figures, each a label, a value and perhaps a remark. */
export const stats = (...figures) =>
  el(
    "dl",
    { class: "stats", "data-key": "stats" },
    figures.map(([label, value, remark]) =>
      el("div", {}, el("dt", {}, label), el("dd", {}, value), remark && el("dd", { class: "muted" }, remark)),
    ),
  );
