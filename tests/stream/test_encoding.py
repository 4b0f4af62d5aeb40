import base64
import json
import random
from datetime import UTC, datetime
from types import SimpleNamespace

import jsonschema
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearthcast.schemas.ledger import all_scores
from hearthcast.schemas.published import published_schemas
from hearthcast.schemas.topics import MAX_MESSAGE_BYTES
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.encoding.arrow import arrow_messages
from hearthcast.stream.encoding.dead_letters import dead_letter
from hearthcast.stream.encoding.event_messages import event_messages
from hearthcast.stream.encoding.ledger import ledger_tables
from hearthcast.stream.encoding.scores import score_messages
from hearthcast.stream.encoding.text import csv_strings
from hearthcast.stream.kafka.ledger_messages import from_messages, to_messages
from hearthcast.stream.scoring import score_batch
from tests.support import busy_state, decoded, line, lines, rows, states

NOW = datetime(2027, 1, 2, 7, 0, 0, 123456, UTC)
ORIGIN = {"topic": "hearthcast.events", "partition": 1, "offset": 2}
IDS = st.sampled_from(["a", "b"]) | st.text(min_size=1)


def validate(message, kind):
    jsonschema.validate(message, json.loads(published_schemas()[f"{kind}.schema.json"]))


def score_table(triples):
    names = ("run", "game_id", "gamestate_id")
    columns = {name: pa.array([one[n] for one in triples], pa.string()) for n, name in enumerate(names)}
    turns = pa.array(range(len(triples)), pa.int32())
    return pa.table({**columns, "turn": turns, "win_probability": pa.array([1e-8] * len(triples), pa.float32())})


@given(st.lists(st.tuples(IDS, st.none() | IDS, IDS), max_size=20))
def test_each_game_gets_one_score_message_whatever_its_ids_hold(triples):
    expected = {}
    for turn, (run, game, state) in enumerate(triples):
        expected.setdefault((run, game), []).append({"gamestate_id": state, "turn": turn, "win_probability": 1e-8})
    for key, value in score_messages(score_table(triples), "v1", NOW):
        message = json.loads(value)
        assert key == (message["game_id"] and message["game_id"].encode())
        assert message["scores"] == expected.pop((message["run"], message["game_id"]))
    assert not expected


def test_huge_game_is_cut_to_size_with_every_score_kept():
    worst = "\x01" * 2040
    messages = score_messages(score_table([(worst, worst, f"{worst}{n}") for n in range(500)]), "v1", NOW)
    assert max(len(key) + len(value) for key, value in messages) <= MAX_MESSAGE_BYTES
    games = [json.loads(value) for _, value in messages]
    assert [score["turn"] for game in games for score in game["scores"]] == list(range(500))
    assert games[0]["scored_at"] == "2027-01-02T07:00:00.123Z"
    validate(games[0], "score")


@pytest.mark.parametrize("payload", [b"junk", b"\xff\xfe", b"\x01" * 10**6, b"\xfe" * 10**6], ids=range(4))
def test_dead_letter_fits_and_keeps_its_origin_and_bytes(payload):
    message = dead_letter(decoded(payload).rejects.to_pylist()[0], ORIGIN, NOW)
    letter = json.loads(message)
    validate(letter, "dead-letter")
    kept = base64.b64decode(letter["payload"]) if letter["encoding"] == "base64" else letter["payload"].encode()
    assert len(message) <= MAX_MESSAGE_BYTES
    assert letter["origin"] == {**ORIGIN, "record": 1, "line": 1}
    assert (letter["size"], letter["truncated"]) == (len(payload), len(payload) > 4)
    assert kept == payload[: max(len(kept), 100_000)]


def test_arrow_messages_fit_and_keep_every_row():
    table = pa.table({"text": ["x" * (300_000 if n % 400 == 0 else 2000) for n in range(2000)]})
    messages = [message for _, message in arrow_messages(table)]
    assert max(map(len, messages)) <= MAX_MESSAGE_BYTES
    assert pa.concat_tables(pa.ipc.open_stream(message).read_all() for message in messages) == table


def test_state_too_large_for_the_ledger_is_passed_on_as_its_score(starter):
    huge, rng = busy_state(), random.Random(0)
    for side in ("player", "opponent"):
        minion = huge[side]["played_cards"][0]
        huge[side]["played_cards"] = [
            {**minion, "name": rng.randbytes(1000).hex(), "id": rng.randbytes(1000).hex()} for _ in range(256)
        ]
    scored = score_batch(starter, Batch.of_messages([lines([*states(6000), huge])]))
    messages = list(to_messages(ledger_tables(scored, str, np.zeros(1))))
    assert max(len(value) for value, _ in messages) <= MAX_MESSAGE_BYTES
    ledger = from_messages(SimpleNamespace(value=value, headers=headers) for value, headers in messages)
    assert (len(all_scores(ledger)), 0 < len(ledger["scores"]) < 3000) == (6001, True)


def test_packing_changes_the_fate_of_no_record():
    text = lines(states(400)) + b'{"cut": [\n' + line(states(1)[0]) + b"\nA title\n" + lines(states(400, 400))
    messages = [packed.value for packed in event_messages(Batch.of_messages([text]))]
    assert 4 < len(messages) < 20
    assert rows(decoded(*messages).states) == rows(decoded(text).states)
    assert decoded(*messages).rejects["payload"].to_pylist() == [b'{"cut": [', b"A title"]


def test_csv_keeps_formulas_as_text_and_numbers_as_they_are():
    cells = csv_strings(pa.array(["=1+1", "@a", "-2+3", "-12", 'a,"b"', None, "g1"]))
    assert cells.to_pylist() == ["'=1+1", "'@a", "'-2+3", "-12", '"a,""b"""', "", "g1"]
