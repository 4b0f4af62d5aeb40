import copy
import re
from datetime import UTC, datetime
from types import MappingProxyType
from uuid import UUID

import numpy as np
import pytest

from hearthcast.schemas.topics import MAX_MESSAGE_BYTES
from hearthcast.stream import BadEventError
from hearthcast.stream.farms.checking import checked
from hearthcast.stream.farms.packing import Packer
from tests.support import busy_state, decoded, line, lines, rows, sample, states, whole_games

GONE = object()
VALUES = [
    GONE,
    None,
    True,
    0,
    1,
    1.0,
    2,
    2.5,
    -1,
    2**31,
    1e20,
    "",
    "3",
    " Opponent",
    "minion",
    "x" * 2049,
    "é" * 1024,
    "é" * 1025,
    {"x" * 2049: 1},
    {"é" * 1025: 1},
    "1969-12-31",
    "1970-01-01T00:30:00+01:00",
    "9998-12-31T23:59:59",
    "9999-01-01",
    "0001-01-01T00:00:00+01:00",
    "\ud800",
    [],
    {},
]
RESULT = {"type": "result", "game_id": 1, "winner": "draw", "first": False, "played_at": "2027-01-02T07:00:00Z"}
DECK = {"type": "deck", "name": "d", "hero": "mage", "cards": {"Fireball": 2}}


def packed(events, lanes=1):
    return list(Packer(lanes).pack([checked(event)[0] for event in events]))


def contents(*messages):
    events = decoded(*messages)
    return [rows(table) for table in (events.states, events.results, events.decks)], len(events.rejects)


def paths(value, path=()):
    """To every member, but only into the first item of a list."""
    members = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    for key, member in members:
        yield (*path, key)
        yield from paths(member, (*path, key))


def changed(event, path, value):
    holder = event = copy.deepcopy(event)
    for key in path[:-1]:
        holder = holder[key]
    if value is GONE:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return event


def test_packed_events_decode_just_as_their_json_does():
    events = whole_games(20)
    assert contents(*(message.value for message in packed(events))) == contents(lines(events))


def test_publisher_takes_just_the_events_that_a_worker_takes_and_changes_no_value():
    originals = [busy_state() | {"type": "state", "first": True}, RESULT, DECK, *sample("deck", 1)]
    changes = [(event, path, value) for event in originals for path in paths(event) for value in VALUES]
    events = [changed(*change) for change in changes]
    refused = set(decoded(*map(line, events)).rejects["message"].to_pylist())
    taken, disputed = [], []
    for number, event in enumerate(events):
        try:
            checked(event)
            taken.append(event)
            agreed = number not in refused
        except BadEventError:
            agreed = number in refused
        if not agreed:
            disputed.append(f"{changes[number][1:]!a:.100}")
    assert not disputed, "\n".join(disputed)
    assert min(len(taken), len(refused)) > 300
    assert contents(*(message.value for message in packed(taken))) == contents(lines(taken))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("turn",), GONE, "missing required field `turn`"),
        (("player", "hero", "hp"), "3", "Expected `int`, got `str` - at `player.hero.hp`"),
        (("player", "hand", 0, "taunt"), GONE, "player.hand[0].taunt is missing"),
        (("opponent", "stats"), object(), "got `object` - at `opponent.stats`"),
        (("player",), np.zeros(3), "got `array` - at `player`"),
        (("active",), "me", "active must be one of player, opponent"),
        (("player", "played_cards"), [busy_state()["player"]["played_cards"][0] | {"name": "x" * 2048}] * 256, "over"),
    ],
    ids=["missing", "mistyped", "minion", "object", "array", "word", "huge"],
)
def test_bad_state_is_named_with_its_field(path, value, message):
    state = changed(busy_state() | {"game_id": "g1", "gamestate_id": 7}, path, value)
    with pytest.raises(BadEventError, match=rf"bad state \(game_id 'g1', gamestate_id 7\): .*{re.escape(message)}"):
        checked(state)


def test_pythons_own_values_are_taken_and_unknown_fields_may_hold_anything():
    state = busy_state() | {"game_id": str(UUID(int=5)), "first": True}
    own = state | {"game_id": UUID(int=5), "turn": np.int64(state["turn"]), "first": np.True_, "engine": object()}
    assert checked(MappingProxyType(own)) == checked(state)
    (message,) = packed([RESULT | {"played_at": datetime(2027, 1, 2, 7, tzinfo=UTC)}])
    assert contents(message.value) == contents(line(RESULT))


def test_large_batch_is_cut_by_bytes_and_each_message_knows_its_events():
    results = [RESULT | {"game_id": number} for number in range(4000)]
    messages = packed(states(2500) + results)
    assert len(messages) == 4
    for message in messages:
        assert len(message.value) <= MAX_MESSAGE_BYTES
        assert contents(message.value) == contents(lines(message.events))
    assert sum(len(message.events) for message in messages) == 6500


def test_batches_take_the_lanes_in_turn_but_a_game_stays_in_its_own():
    packer, state = Packer(3), busy_state()

    def lanes(*events):
        messages = packer.pack([checked(event)[0] for event in events])
        return {event["game_id"]: message.lane for message in messages for event in message.events}

    assert lanes(state | {"game_id": 1}, state | {"game_id": 2}) == {"1": 0, "2": 0}
    assert lanes(state | {"game_id": "2"}, state | {"game_id": 3}) == {"2": 0, "3": 1}
    assert lanes(RESULT | {"game_id": 3, "run": state["run"]}, state | {"game_id": 4}) == {"3": 1, "4": 2}
