import { apiUrl, parametersOf, request } from "./api.js";
import { filterBar } from "./components/filters.js";
import { signInPage, startSignOut } from "./components/sign-in.js";
import { failure } from "./components/states.js";
import { el, patch } from "./dom.js";
import { poll } from "./polling.js";
import { currentRoute, linkTo } from "./route.js";
import { startTheme } from "./theme.js";
import { VIEWS, unknownView } from "./views/index.js";

const RETRY_MS = 3000;

const [main, tabs, heading, filters, stale, content] = "main tabs heading filters stale view"
  .split(" ")
  .map((id) => document.getElementById(id));

let choices = { runs: [], bots: [], classes: [] };
let previous;

function showTabs(name) {
  const links = [...VIEWS]
    .filter(([, view]) => !view.under)
    .map(([to, view]) => el("a", { href: linkTo(to), "aria-current": to === name && "page" }, view.title));
  patch(tabs, links);
}

function showHeading({ title, about }) {
  document.title = `${title} · Hearthcast`;
  patch(heading, el("h1", {}, title), el("p", { class: "muted" }, about));
}

function showContent(...nodes) {
  const hadFocus = content.contains(document.activeElement);
  patch(content, nodes);
  content.removeAttribute("aria-busy");
  if (hadFocus && !content.contains(document.activeElement)) main.focus({ preventScroll: true });
}

function navigate() {
  const { view: name, query } = currentRoute();
  const view = VIEWS.get(name) ?? unknownView;
  const place = `${name} ${query.id}`;
  showTabs(view.under ?? name);
  patch(filters, filterBar(view.filters, query, choices));
  patch(stale);
  if (place !== previous?.place) {
    showHeading(view);
    content.replaceChildren(el("p", { class: "loading" }, "Loading…"));
    if (previous) main.focus({ preventScroll: true });
  }
  if (place !== previous?.place || query.offset !== previous.offset) scrollTo(0, 0);
  previous = { place, offset: query.offset };
  content.setAttribute("aria-busy", "true");
  poll(loader(view, query));
}

/** The task that draws a view, and says how soon to draw it again. */
function loader(view, query) {
  let drawn = false;
  return async (signal) => {
    const get = (path, parameters) => request(apiUrl(path, parameters), { signal });
    try {
      const [page, known] = await Promise.all([
        view.load({ get, query, chosen: parametersOf(query, view.filters) }),
        drawn && !content.querySelector(".empty") ? choices : get("choices"),
      ]);
      if (signal.aborted) return null;
      if (known !== choices) patch(filters, filterBar(view.filters, query, (choices = known)));
      showHeading({ ...view, ...page });
      showContent(page.body);
      patch(stale);
      drawn = true;
      const whole = await page.later;
      if (whole && !signal.aborted) showContent(whole);
      return page.refreshMs;
    } catch (error) {
      if (signal.aborted) return null;
      if (error.needsToken) return showContent(signInPage());
      if (drawn) patch(stale, `These figures are out of date. ${error.message} Trying again…`);
      else showContent(failure(error));
      return drawn || error.passing ? RETRY_MS : null;
    }
  };
}

startSignOut();
startTheme(document.getElementById("theme"));
document.getElementById("skip").onclick = () => main.focus();
addEventListener("hashchange", navigate);
navigate();
