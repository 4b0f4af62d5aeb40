/** A server's token. The tab keeps it; links, downloads and other tabs go by a cookie that can only read. */

import { apiUrl, request, tabToken } from "../api.js";
import { el } from "../dom.js";
import { refresh } from "../polling.js";
import { ask } from "./dialogs.js";
import { note } from "./states.js";

const signOut = document.getElementById("sign-out");

const tokenField = (label) =>
  el("input", { type: "password", "aria-label": label, placeholder: label, autocomplete: "current-password" });

async function signIn(typed) {
  const token = typed.trim();
  if (!/^[!-~]+$/.test(token)) throw new Error("that is not one of this server's tokens");
  await request(apiUrl("session"), { method: "POST", token });
  tabToken(token);
  signOut.hidden = false;
}

export function signInPage() {
  async function onsubmit(event) {
    event.preventDefault();
    const form = event.target;
    await signIn(form.querySelector("input").value).then(refresh, (error) => {
      form.querySelector("[role=alert]").textContent = error.message;
    });
  }
  const button = el("button", { class: "primary" }, "Sign in");
  return el(
    "div",
    { class: "panel state", "data-key": "sign-in" },
    el("h2", {}, "This server needs a token"),
    note("Its read token is enough to see everything."),
    el("form", { class: "sign-in", onsubmit }, tokenField("Token"), button, el("p", { class: "bad", role: "alert" })),
  );
}

/** Asks for the write token if the server wants it. Resolves to false if the reader gives up. */
export async function write(url, method) {
  try {
    await request(url, { method });
  } catch (error) {
    if (!error.needsToken) throw error;
    const field = tokenField("Write token");
    field.onkeyup = ({ key }) => key === "Enter" && field.value && field.closest("dialog").close("yes");
    if (!(await ask("This needs the write token", el("p", { class: "sign-in" }, field), "Continue"))) return false;
    await signIn(field.value);
    await request(url, { method });
  }
  return true;
}

export function startSignOut() {
  signOut.hidden = !tabToken();
  signOut.onclick = async () => {
    tabToken("");
    await request(apiUrl("session"), { method: "DELETE" });
    location.reload();
  };
}
