"""One row for each game, for good. A repeat of its result counts nothing, and a different one is refused."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hearthcast.schemas.events import RESULT
from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.game_keys import Keys, first_occurrences, game_keys
from hearthcast.stream.store.database import Sql
from hearthcast.stream.store.game_index import NEVER, GameIndex
from hearthcast.stream.store.refusals import Refusal
from hearthcast.stream.store.rollups import count_quality


class NewGames(NamedTuple):
    table: pa.Table
    keys: Keys
    seqs: Keys
    refusals: list[Refusal]


def _from_the_first_seat(game: str) -> str:
    """What makes two results the same, whichever seat reports them."""
    other_winner = f"CASE {game}.winner WHEN 'player' THEN 'opponent' WHEN 'opponent' THEN 'player' ELSE 'draw' END"
    player, opponent = (f"{game}.{side}_deck, {game}.{side}_bot" for side in ("player", "opponent"))
    return f"if({game}.first, [{game}.winner, {player}, {opponent}], [{other_winner}, {opponent}, {player}])"


def add_games(sql: Sql, index: GameIndex, results: pa.Table, seq: int) -> NewGames:
    keys = game_keys(results)
    game_of, leads = first_occurrences(keys)
    ended = index.find(keys[leads]).ended
    new = leads & (ended == NEVER)[game_of]
    ended[ended == NEVER] = seqs = np.arange(seq, seq + new.sum())
    games = results.select(RESULT.schema.names).filter(new)
    games = games.append_column("seq", pa.array(seqs)).append_column("key", pa.array(keys[new]))
    sql.insert("games", games)

    conflicts = []
    if not new.all():
        known = ended[game_of[~new]]
        conflicts = sql.rows(
            f"""SELECT r.* EXCLUDE (ended) FROM repeats r JOIN games g ON g.seq = r.ended
            WHERE g.seq BETWEEN $low AND $high
                AND {_from_the_first_seat("r")} IS DISTINCT FROM {_from_the_first_seat("g")}""",
            repeats=results.filter(~new).append_column("ended", pa.array(known)),
            low=int(known.min()),
            high=int(known.max()),
        )
    fault = Fault(Reason.CONFLICT, "already has a different result in this run", "game_id")
    return NewGames(games, keys[new], seqs, [Refusal("result", result, fault) for result in conflicts])


def judge_earlier_scores(sql: Sql, games: pa.Table, opened: Keys) -> None:
    """Join new results to the scores that came before them."""
    if (scored := opened > NEVER).any():
        count_quality(
            sql,
            "scores s JOIN decided g USING (opened) WHERE s.opened BETWEEN $low AND $high",
            decided=games.select(["run", "winner", "first"]).append_column("opened", pa.array(opened)),
            low=int(opened[scored].min()),
            high=int(opened.max()),
        )
