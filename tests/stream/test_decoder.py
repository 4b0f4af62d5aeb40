import copy
import json
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearthcast.schemas.events import STATE
from hearthcast.stream.decoding import loose
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.decoder import decode
from hearthcast.stream.encoding.arrow import arrow_stream
from tests.support import busy_state, cards_of, decoded, line, lines, rows, sample, states, table_of

GONE = ...


def changed(state, path, value):
    state = copy.deepcopy(state)
    *parents, last = [int(key) if key.isdigit() else key for key in path.replace("[", ".").replace("]", "").split(".")]
    holder = state
    for key in parents:
        holder = holder[key]
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    return state


def with_string_ids(state):
    state = copy.deepcopy(state)
    for holder in [state, state["player"]["hero"], state["opponent"]["hero"], *cards_of(state)]:
        holder.update({key: str(value) for key, value in holder.items() if key == "id" or key.endswith("_id")})
    return state


@pytest.fixture
def read_slowly(monkeypatch):
    """The records that took the slow path."""
    seen, parse = [], loose.parse
    monkeypatch.setattr(loose, "parse", lambda payload: seen.append(payload) or parse(payload))
    return seen


def test_columns_hold_what_the_json_said():
    state = busy_state()
    (row,) = rows(decoded(line({**state, "run": None, "first": None})).states)
    assert (row["gamestate_id"], row["run"], row["first"]) == (str(state["gamestate_id"]), "default", True)
    assert row["opponent"] == with_string_ids(state)["opponent"]
    assert row["player"]["hand"][0].items() >= with_string_ids(state)["player"]["hand"][0].items()


FORMS = {
    "json lines": lambda some: [lines(some)],
    "array": lambda some: [json.dumps(some, indent=1).encode()],
    "pretty": lambda some: [json.dumps(one, indent=2).encode() for one in some],
    "bom and crlf": lambda some: [b"\xef\xbb\xbf" + lines(some).replace(b"\n", b"\r\n\r\n")],
    "string ids": lambda some: [lines(map(with_string_ids, some))],
    "two farms": lambda some: [line(with_string_ids(one) if n % 2 else one) for n, one in enumerate(some)],
    "unknown fields": lambda some: [lines({**one, "id": "x", "winner": 1, "cards": [{}]} for one in some)],
    "letter case": lambda some: [lines({**one, "type": "State"} for one in some).replace(b"MINION", b" Minion ")],
    "arrow": lambda some: [arrow_stream(decoded(lines(some)).states.select(STATE.schema.names))],
    "arrow with guessed types": lambda some: [arrow_stream(table_of(some), "zstd")],
    "arrow and json": lambda some: [
        arrow_stream(table_of(some[:20])),
        lines(some[20:40]),
        *FORMS["arrow"](some[40:]),
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_plain_form_gives_the_same_states_on_the_fast_path(form, read_slowly):
    some = states(120)
    events = decoded(*FORMS[form](some))
    assert not events.rejects.to_pylist()
    assert rows(events.states) == rows(decoded(*map(line, some)).states)
    assert not read_slowly


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace(b"false", b"0.0").replace(b"true", b"1.0"),
        lambda text: text.replace(b', "player": ', b'.0, "player": '),
        lambda text: text.replace(b', "decision"', b'.0, "decision"'),
        lambda text: text.replace(b'"decision": 1', b'"decision": true').replace(
            b'"decision": 0', b'"decision": false'
        ),
        lambda text: text.replace(b'"turn"', b'"eval": NaN, "turn"'),
    ],
)
def test_rarer_spelling_gives_the_same_state_and_goes_slowly_alone(respell, read_slowly):
    clean = list(map(line, states(1500)))
    odd = respell(clean[700])
    assert rows(decoded(*clean[:700], odd, *clean[701:]).states) == rows(decoded(*clean).states)
    assert read_slowly == [odd]


FAULTS = [
    ("turn", GONE, "missing_field"),
    ("turn", None, "missing_field"),
    ("turn", "3", "wrong_type"),
    ("turn", 2.5, "wrong_type"),
    ("turn", True, "wrong_type"),
    ("turn", 2**40, "bad_value"),
    ("gamestate_id", "", "missing_field"),
    ("gamestate_id", [1], "wrong_type"),
    ("game_id", "x" * 3000, "too_large"),
    ("game_id", "\ud800", "bad_value"),
    ("decision", 2, "bad_value"),
    ("active", "me", "bad_value"),
    ("type", "snapshot", "bad_value"),
    ("opponent", GONE, "missing_field"),
    ("player.hero", 3, "wrong_type"),
    ("player.hero.hp", GONE, "missing_field"),
    ("player.hand", GONE, "missing_field"),
    ("player.hand", {}, "wrong_type"),
    ("player.hand", [{}] * 300, "too_large"),
    ("player.hand[0]", None, "wrong_type"),
    ("player.hand[0].attack", GONE, "missing_field"),
    ("opponent.played_cards[0].taunt", 2, "wrong_type"),
    ("opponent.played_cards[0].hp_current", GONE, "missing_field"),
]


@pytest.mark.parametrize(("field", "value", "reason"), FAULTS, ids=lambda part: ascii(part)[:30])
def test_bad_record_is_rejected_by_field_and_its_neighbours_stay_fast(field, value, reason, read_slowly):
    good, bad = states(60), line(changed(busy_state(), field, value))
    events = decoded(lines(good[:10]), lines(good[10:30]) + b"\n" + bad + b"\n" + lines(good[30:]))
    (reject,) = events.rejects.to_pylist()
    assert (reject["field"], reject["reason"], reject["payload"]) == (field, reason, bad)
    assert (reject["message"], reject["record"], reject["line"]) == (1, 21, 22)
    assert set(read_slowly) <= {bad}
    assert rows(events.states) == rows(decoded(lines(good)).states)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (None, "empty"),
        (b" \n", "empty"),
        (b"[]", "empty"),
        (b"null", "malformed"),
        (b"[1, 2]", "malformed"),
        (b"\x00\xfe\xfd", "malformed"),
        (line(busy_state())[:-1], "malformed"),
        (line(busy_state()).replace(b"fireplace", b"\xe9"), "malformed"),
        (line(busy_state()).replace(b'"turn"', b'"turn": 1, "turn"'), "malformed"),
        (b'{"a":' + b"[" * 50_000 + b"]" * 50_000 + b"}", "too_large"),
        (arrow_stream(table_of(states(5)))[:-200], "malformed"),
        (arrow_stream(table_of(states(5))).replace(b"armor", b"arm\xe9r"), "malformed"),
        (b"{}\n" * 30_000, "too_large"),
    ],
    ids=lambda part: ascii(part)[:30],
)
def test_bad_message_is_one_reject_and_shifts_no_neighbour(message, reason):
    good = states(40)
    events = decoded(*map(line, good[:25]), message, *map(line, good[25:]))
    (reject,) = events.rejects.to_pylist()
    assert (reject["message"], reject["reason"], reject["payload"]) == (25, reason, message or b"")
    assert events.states["message"].to_pylist() == [*range(25), *range(26, 41)]
    assert events.states["gamestate_id"].to_pylist() == [str(state["gamestate_id"]) for state in good]


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [("player.hero.hp", None, "missing_field"), ("turn", 2**40, "bad_value"), ("turn", 2.5, "wrong_type")],
)
def test_bad_row_of_an_arrow_message_is_rejected_alone_as_json(field, value, reason):
    some = states(30)
    some[7] = changed(some[7], field, value)
    events = decoded(arrow_stream(table_of(some)))
    (reject,) = events.rejects.to_pylist()
    assert (reject["record"], reject["field"], reject["reason"], len(events.states)) == (8, field, reason, 29)
    assert json.loads(reject["payload"])["gamestate_id"] == some[7]["gamestate_id"]


def test_arrow_column_of_another_type_is_never_cast_to_a_number():
    events = decoded(arrow_stream(table_of([{**state, "turn": "3"} for state in states(4)])))
    assert events.rejects["detail"].to_pylist() == ["turn must be a whole number, not string"] * 4


def test_dictionaries_and_views_are_read_whatever_else_is_in_the_batch():
    def message(start, text):
        table = table_of(states(100, start))
        ids = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), table["gamestate_id"].chunk(0).cast(text))
        table = table.drop_columns("gamestate_id").append_column("gamestate_id", ids)
        return arrow_stream(table.append_column("note", pa.array(["x" * 20] * 100, pa.string_view())))

    events = decoded(message(0, pa.string()), message(100, pa.string()), message(200, pa.string_view()))
    assert rows(events.states) == rows(decoded(lines(states(300))).states)


def test_batch_stops_before_the_message_that_would_overfill_it():
    messages = [lines(states(4)), None, arrow_stream(table_of(states(4))), lines(states(4)), None]
    assert [Batch.of_first(messages, records)[1] for records in (1, 8, 11, 12)] == [1, 3, 3, 5]
    assert Batch.of_first(messages, 100, arrow_bytes=10)[1] == 3
    events = decode(Batch.of_first(messages, 8)[0])
    assert (len(events.states), len(events.rejects)) == (8, 1)


def test_odd_but_well_formed_states_are_accepted():
    state = changed(busy_state(), "player.stats.crystals_current", -1)
    state["player"]["played_cards"] = [{**state["player"]["played_cards"][0], "id": 0, "hp_current": 0}] * 8
    state["player"]["hand"].append({"id": "X_1", "name": "Far Place", "type": "LOCATION", "crystals_cost": 1})
    del state["opponent"]["played_cards"][0]["id"]
    assert len(decoded(line(state)).states) == 1


def test_results_and_decks_are_read_beside_states(read_slowly):
    result = {"type": "result", "game_id": "g1", "winner": "Draw", "played_at": "2027-01-02T08:00:00+01:00"}
    deck = {"type": "deck", "name": 7, "hero": "demon hunter", "cards": {"Fireball": 2}}
    events = decoded(lines([*states(3), result, *sample("result", 5), deck]))
    assert (len(events.states), len(events.results), len(events.rejects)) == (3, 6, 0)
    assert rows(events.results)[0].items() >= {"winner": "draw", "run": "default", "first": True}.items()
    assert rows(events.results)[0]["played_at"] == datetime(2027, 1, 2, 7, tzinfo=UTC)
    assert rows(events.decks) == [
        {"name": "7", "run": "default", "code": None, "hero": "Demon Hunter", "cards": [("Fireball", 2)]}
    ]
    assert read_slowly == [line(deck)]


@pytest.mark.parametrize(
    ("event", "field"),
    [
        ({"type": "result", "game_id": 1}, "winner"),
        ({"type": "result", "game_id": 1, "winner": "me"}, "winner"),
        ({"type": "result", "game_id": 1, "winner": "draw", "played_at": "yesterday"}, "played_at"),
        ({"type": "result", "game_id": 1, "winner": "draw", "played_at": "9999-12-31T23:59:59-23:00"}, "played_at"),
        ({"type": "deck", "name": "d"}, "cards"),
        ({"type": "deck", "name": "d", "code": sample("deck", 1)[0]["code"][:24]}, "code"),
        ({"type": "deck", "name": "d", "hero": "Bard", "cards": {"Wisp": 1}}, "hero"),
        ({"type": "deck", "name": "d", "hero": "Mage", "cards": {"Wisp": 0}}, "cards.Wisp"),
    ],
)
def test_bad_result_or_deck_is_rejected_by_field(event, field):
    (reject,) = decoded(line(event)).rejects.to_pylist()
    assert (reject["type"], reject["field"]) == (event["type"], field)


@settings(max_examples=300)
@given(data=st.data(), as_arrow=st.booleans())
def test_damage_to_one_message_never_touches_the_others(data, as_arrow):
    good = states(4, start=30)
    damaged = bytearray(arrow_stream(table_of(good[:2])) if as_arrow else line(good[0]))
    for _ in range(data.draw(st.integers(1, 3))):
        damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(
            st.sampled_from(b'{}[]",:\\\n0-e.\x00\x7f\xff')
        )
    events = decoded(line(good[2]), bytes(damaged), line(good[3]))
    kept = [row for row in events.states.to_pylist() if row["message"] != 1]
    assert [row["player"] for row in kept] == [row["player"] for row in rows(decoded(lines(good[2:])).states)]
    assert set(events.rejects["message"].to_pylist()) <= {1}
    assert len(events.states) + len(events.rejects) >= 3


def test_result_without_its_type_is_told_so():
    (reject,) = decoded(line({"game_id": 1, "winner": "player"})).rejects.to_pylist()
    assert (reject["field"], reject["reason"]) == ("type", "missing_field")
