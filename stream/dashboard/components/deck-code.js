import { el } from "../dom.js";
import { ask, toast } from "./dialogs.js";

async function copy({ name, code }) {
  try {
    await navigator.clipboard.writeText(code);
    toast(`Copied the code of ${name}`);
  } catch {
    // There is no clipboard over plain HTTP, except on localhost.
    const box = el("textarea", { readonly: true, rows: 3, "aria-label": "Deck code" }, code);
    ask("Copy this deck code", box);
    box.select();
  }
}

export function copyButton(deck, kind) {
  if (!deck.code) return null;
  const label = `Copy code of ${deck.name}`;
  return el("button", { class: kind, "aria-label": label, onclick: () => copy(deck) }, "Copy code");
}
