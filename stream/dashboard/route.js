/** All that a view shows is decided by the URL: `#/view?name=value`. */

const SHARED = ["run", "bot", "class", "period", "min_games"];

export function currentRoute() {
  const [, view, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { view: view || "decks", query: Object.fromEntries(new URLSearchParams(search)) };
}

export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const pick = (query, names) => Object.fromEntries(names.map((name) => [name, query[name]]));

/** A link to another view, which takes the filters along. */
export const linkTo = (view, query = {}) =>
  withQuery(`#/${view}`, { ...pick(currentRoute().query, SHARED), ...query });

/** A link to this view with some changes, from its first page unless they name another. */
export function linkWith(changes) {
  const { view, query } = currentRoute();
  return withQuery(`#/${view}`, { ...query, offset: null, ...changes });
}
