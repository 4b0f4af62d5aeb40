import { el } from "../dom.js";

const TOAST_MS = 4000;

let fading;

export function toast(text) {
  const node = document.getElementById("toast");
  node.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => node.replaceChildren(), TOAST_MS);
}

/** Resolves to whether the reader chose `action`. With no action, there is only a way to close it. */
export function ask(title, body, action) {
  const buttons = [
    el("button", {}, action ? "Cancel" : "Close"),
    action && el("button", { class: "primary", value: "yes" }, action),
  ];
  const form = el("form", { method: "dialog", class: "tools" }, buttons);
  const dialog = el("dialog", { "aria-label": title }, el("h2", {}, title), body, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
