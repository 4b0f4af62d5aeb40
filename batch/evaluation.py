"""Joins scores to their labels, and measures them."""

from collections.abc import Iterable
from contextlib import closing

import numpy as np

from hearthcast.batch.labels import Outcomes, check_labelled
from hearthcast.batch.spool import Spool
from hearthcast.schemas.manifest import Quality
from hearthcast.stream.quality import Tally
from hearthcast.stream.scoring import Scored


def evaluate_scores(batches: Iterable[Scored]) -> Quality:
    """Scores wait on disk until all is read, since a game's result may come after its states."""
    outcomes, tally, states = Outcomes(), Tally(), 0
    with closing(Spool()) as spool:
        for scored in batches:
            outcomes.add(scored.events.results)
            table = scored.events.states.select(["run", "game_id", "first", "decision"])
            spool.append(table.append_column("win_probability", scored.scores["win_probability"]))
            states += len(table)
        for table in spool:
            labels = outcomes.labels(table)
            tally.add(table["win_probability"].to_numpy()[~np.isnan(labels)], labels[~np.isnan(labels)])
    check_labelled(tally.states, states)
    return tally.quality()
