import { moment, plain } from "../format.js";
import { gameKey, gameLink, name, outcome, sideLabel } from "./labels.js";
import { column, table } from "./table.js";

const sideColumns = (title, side) => [
  column(title, (game) => sideLabel(game, side)),
  column("Bot", (game) => name(plain(game[`${side}_bot`])), "muted optional"),
];

const COLUMNS = [
  column("Game", gameLink),
  ...sideColumns("Player", "player"),
  ...sideColumns("Opponent", "opponent"),
  column("Result", outcome),
  column("Run", (game) => name(game.run), "muted optional"),
  column("Played (UTC)", (game) => moment(game.played_at), "number muted"),
];

export const gameList = (games) => table("Games", COLUMNS, games, gameKey);
