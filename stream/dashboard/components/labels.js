/** How classes, decks, cards and games are named. */

import { el } from "../dom.js";
import { plain } from "../format.js";
import { linkTo } from "../route.js";

export const name = (text) => el("bdi", { class: "name", title: text }, text);

export const withClass = (heroClass, ...label) =>
  el("span", { class: "classed", "data-class": heroClass, title: heroClass }, label);

export const classLabel = (heroClass) => withClass(heroClass, heroClass ?? "Unknown");

export const deckLink = (id, text, heroClass) =>
  withClass(heroClass, el("a", { href: linkTo("deck", { id }) }, name(text)));

export const badge = (text, kind = "") => el("span", { class: `badge ${kind}` }, text);

export const tierBadge = (tier) => (tier ? badge(`Tier ${tier}`, `tier-${tier}`) : badge("Unrated"));

export const cardLabel = (card) =>
  el(
    "span",
    { class: "card", "data-rarity": card.rarity, title: card.rarity?.toLowerCase() },
    el("span", { class: "cost", title: "Mana cost" }, plain(card.cost)),
    name(card.name),
  );

export const gameKey = (game) => JSON.stringify([game.run, game.game_id]);

// The game's run is not the filter `run`, which would follow the reader to every other view.
export const gameLink = (game) =>
  el("a", { href: linkTo("game", { id: game.game_id, of: game.run }) }, name(game.game_id));

export const sideName = (game, side) => game[`${side}_deck`] ?? (side === "player" ? "Player" : "Opponent");

export function sideLabel(game, side) {
  const id = game[`${side}_deck_id`];
  if (id) return deckLink(id, sideName(game, side), game[`${side}_class`]);
  return withClass(null, name(sideName(game, side)), game[`${side}_deck`] && badge("Undefined", "warn"));
}

export function outcome(game) {
  if (!game.winner) return badge("In play", "playing");
  return game.winner === "draw" ? badge("Draw") : badge([name(sideName(game, game.winner)), " won"]);
}
