/** A game's win probability, and its swings. */

import { el, svg } from "../dom.js";
import { percent, points } from "../format.js";

const [WIDTH, HEIGHT, LEAST_TURNS] = [300, 80, 10];

export const latestChance = (game) => game.curve.at(-1)?.win_probability;

/** Each point's place along the turns: those of one turn share it evenly. */
export const turnPlaces = (curve) =>
  [...Map.groupBy(curve, (point) => point.turn)].flatMap(([turn, group]) =>
    group.map((_, index) => turn + index / group.length),
  );

export const swingText = ({ change }) => el("strong", { class: change < 0 ? "bad" : "good" }, points(change));

export function sparkline(game) {
  if (!game.curve.length) return null;
  const places = turnPlaces(game.curve);
  const span = Math.max(places.at(-1) - places[0], LEAST_TURNS);
  const spots = game.curve.map((point, index) => [
    (((places[index] - places[0]) / span) * WIDTH).toFixed(1),
    ((1 - point.win_probability) * HEIGHT).toFixed(1),
  ]);
  const middle = HEIGHT / 2;
  const area = (side, y) =>
    svg(
      "svg",
      { y, height: middle, viewBox: `0 ${y} ${WIDTH} ${middle}`, width: WIDTH },
      svg("polygon", { class: side, points: [[0, middle], ...spots, [spots.at(-1)[0], middle]].join(" ") }),
    );
  const dot = (kind, [cx, cy]) => svg("circle", { class: kind, cx, cy, r: 3 });
  const label = `Win probability, now ${percent(latestChance(game), 0)}`;
  return svg(
    "svg",
    { class: "sparkline", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    area("good", 0),
    area("bad", middle),
    svg("line", { x1: 0, x2: WIDTH, y1: middle, y2: middle }),
    svg("polyline", { points: spots.join(" ") }),
    dot("latest", spots.at(-1)),
    game.swings.slice(0, 1).map((swing) => dot("swing", spots[swing.point])),
  );
}
