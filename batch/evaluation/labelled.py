"""Joins scores to their labels."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hearthcast.batch.labels import Outcomes, check_labelled
from hearthcast.batch.spool import Spool
from hearthcast.schemas.manifest import Quality
from hearthcast.stream.game_keys import game_keys
from hearthcast.stream.quality import Tally
from hearthcast.stream.scoring import Scored

HEROES = ("player_hero", "opponent_hero")


def labelled_scores(batches: Iterable[Scored]) -> Iterator[pa.Table]:
    """Tables of `chance`, `label`, `turn`, `first`, `HEROES` and `game`, which is a key, or null for none.

    Scores wait on disk until all is read, since a game's result may come after its states.
    """
    outcomes, states, labelled = Outcomes(), 0, 0
    with closing(Spool()) as spool:
        for scored in batches:
            outcomes.add(scored.events.results)
            table = scored.events.states.select(["run", "game_id", "first", "decision", "turn"])
            for name in HEROES:
                side = scored.events.states[name.removesuffix("_hero")]
                table = table.append_column(name, pc.struct_field(side, ["hero", "hero_card_id"]))
            spool.append(table.append_column("chance", scored.scores["win_probability"]))
            states += len(table)
        for table in spool:
            labels, games = (
                outcomes.labels(table),
                pa.array(game_keys(table), mask=table["game_id"].is_null().to_numpy()),
            )
            table = table.drop_columns(["run", "game_id", "decision"]).append_column("game", games)
            yield (table := table.append_column("label", pa.array(labels)).filter(~np.isnan(labels)))
            labelled += len(table)
    check_labelled(labelled, states)


def quality_of_all(labelled: Iterable[pa.Table]) -> Quality:
    tally = Tally()
    for table in labelled:
        tally.add(table["chance"].to_numpy(), table["label"].to_numpy())
    return tally.quality()
