import json

import numpy as np

from hearthcast.schemas.events import STATE
from hearthcast.stream.model.folder import load_model
from tests.benchmarks.paper_size import train_blend
from tests.benchmarks.peers.features import Features
from tests.support import PAPER_MODEL, cards_of, decoded, lines, states, whole_games


def test_the_peers_features_equal_ours_from_json_and_from_arrow():
    some = states(400)
    for state in some[::7]:
        for number, card in enumerate(cards_of(state)):
            card.update({"name": "Unheard Of"} | ({"id": 999_999_999} if number % 2 else {}))
    some[3]["opponent"]["hero"]["hero_card_id"] = "a new hero"
    table = decoded(lines(some)).states
    ours, _ = load_model(PAPER_MODEL).featurize(table)
    peer = Features(json.loads((PAPER_MODEL / "manifest.json").read_text()), PAPER_MODEL / "cards.parquet")
    (batch,) = table.select(STATE.schema.names).combine_chunks().to_batches()

    for start, end in ((0, 1), (1, 400)):
        np.testing.assert_array_equal(peer.of_objects(some[start:end]), ours[:, start:end])
        np.testing.assert_array_equal(peer.of_columns(batch[start:end]), ours[:, start:end])


def test_the_benchmarks_model_trains_to_its_size_and_loads(tmp_path):
    (path := tmp_path / "states.jsonl").write_bytes(lines(whole_games(40)))
    train_blend(path, tmp_path / "model", {"main": 7, "second": 5})

    assert [(tmp_path / f"model/{role}.txt").read_text().count("Tree=") for role in ("main", "second")] == [7, 5]
    assert [member.kind for member in load_model(tmp_path / "model").manifest.members] == ["forest", "forest", "net"]
