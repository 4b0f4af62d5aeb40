"""The edges of the fast way: where its chunks end, and what it must hand to the slow way."""

import pytest

from hearthcast.schemas.events import RESULT, STATE
from hearthcast.schemas.limits import MAX_LIST_ITEMS, MAX_TEXT_BYTES
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.plain import read_plain
from tests.stream import reference_decoder
from tests.support import busy_state, decoded, line, sample, states


def chunks(events, kind=STATE):
    return list(read_plain(Batch.of_messages(list(map(line, events))).json, kind))


def assert_read_as_the_reference_does(events):
    found = decoded(*map(line, events))
    found.states.validate(full=True)
    expected = [reference_decoder.read(line(event)) for event in events]
    assert found.states.select(STATE.schema.names).to_pylist() == [one[1] for one in expected if one]
    assert found.rejects["message"].to_pylist() == [number for number, one in enumerate(expected) if not one]


def test_usual_records_take_the_fast_way_whatever_their_ids_and_unknown_fields():
    some = states(60)
    for number, state in enumerate(some):
        state["game_id"] = [-(2**63), 2**64 - 1, -7, 0, "gé\n", "", None][number % 7]
        state |= {"type": ["state", "STATE", None][number % 3], "log": [{"turn": 1.5, "x": [None]}] * 300}
        state["first"] = [0, 1, False, None][number % 4]
    (chunk,) = chunks(some)
    assert (len(chunk.plain), chunk.sound) == (60, True)
    assert_read_as_the_reference_does(some)
    (chunk,) = chunks([*some[:2], *sample("result", 5)], RESULT)
    assert (len(chunk.plain), len(chunk.odd)) == (5, 2)


@pytest.mark.parametrize("name_bytes", [4, MAX_TEXT_BYTES])
def test_chunk_that_runs_out_of_room_ends_early_and_loses_nothing(name_bytes):
    crowded = busy_state()
    cards = [crowded["player"]["hand"][0] | {"name": "x" * name_bytes}] * MAX_LIST_ITEMS
    crowded["player"]["hand"] = cards
    too_many = crowded | {"player": crowded["player"] | {"hand": [*cards, cards[0]]}}
    late_fault = crowded | {"first": "yes"}
    some = [*[crowded] * 12, too_many, late_fault, crowded, *states(500)]
    assert len(chunks(some)) > 1 or name_bytes == 4
    assert len(chunks(some[:16])) > 1
    assert_read_as_the_reference_does(some)


def test_values_of_a_record_that_turns_out_bad_reach_no_neighbour():
    some = states(2100)
    for state in some[::9]:
        state["player_bot"], state["run"] = "spoilt", []
    some[2047]["turn"] = -(2**31)
    assert_read_as_the_reference_does(some)
