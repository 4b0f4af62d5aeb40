"""Seeded damage to good messages. The decoder must agree with the reference, whatever else is in the batch."""

import json
import os
import random
import re

import numba
import numpy as np
import pyarrow as pa
import pytest
from hearthstone import deckstrings

from hearthcast.schemas.decks import parse_code
from hearthcast.schemas.events import STATE
from hearthcast.stream.decoding import bounds, framing
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.encoding.arrow import arrow_stream
from hearthcast.stream.encoding.ledger import ledger_tables
from hearthcast.stream.encoding.scores import score_messages
from hearthcast.stream.scoring import score_batch
from tests.stream import reference_decoder
from tests.support import decoded, line, lines, rows, sample, states, table_of

seeds = pytest.mark.parametrize("seed", range(int(os.environ.get("HEARTHCAST_TEST_SEEDS", "2"))))

GOOD = [*states(40, start=30), *({**one, "played_at": "2027-01-02T07:00:00Z"} for one in sample("result", 8))]
VALUES = [
    *b"null true false 0 1 2 -1 -0 3.0 2.5 1e2 1e400 NaN -Infinity 2147483647 -2147483648 2147483648".split(),
    *b'9007199254740993 9007199254740993.0 18446744073709551616 [] {} [null] [{}] [[1]] {"hp":1}'.split(),
    *rb'"" "3" "x" "\u0000" "\ud800" "\ud83d\ude00" "}{" "\\" "spell" "Weapon" "DRAW" "result" "state"'.split(),
    *b'"2027-01-02" "2027-02-30" "1969-12-31T23:59:59Z" "2027-01-02T07:00:00.123456789+05:30"'.split(),
    *(b'" "', b'" Player "', b'"\xff"', b'"%b"' % (b"x" * 2048), b'"%b"' % (b"x" * 2049), b"9" * 400),
]
MEMBER = re.compile(rb'("\w+": )("[^"]*"|[-\w.]+|(?=[\[{]))')


def respelt(chance):
    """One or two members get another value, lose their name, or are given twice."""
    text = line(chance.choice(GOOD))
    for _ in range(chance.choice([1, 1, 2])):
        members = list(MEMBER.finditer(text))
        found = chance.choice(chance.choice([members, members[:4] + members[-8:]]))
        (name, old), new = found.groups(), chance.choice(VALUES)
        replaced = name + new if old else name + new + b', "was": '
        edit = chance.choice([replaced] * 4 + [b'"other": ' + old, name + new + b", " + name + old])
        text = text[: found.start()] + edit + text[found.end() :]
    return text


def damaged(chance, text, alphabet):
    at = chance.choice([chance.randrange(len(text)), len(text) - 1 - chance.randrange(min(len(text), 200))])
    byte = bytes([chance.choice(alphabet)])
    return text[:at] + chance.choice([b"", text[at + 1 :], byte + text[at:], byte + text[at + 1 :]])


def by_place(events, place):
    found = {}
    for title, table in (("state", events.states), ("result", events.results)):
        found |= {at: (title, row) for at, row in zip(table[place].to_pylist(), rows(table), strict=True)}
    return found


@seeds
@pytest.mark.parametrize("share", [0.02, 0.5, 1])
def test_each_record_is_read_as_the_reference_reads_it(seed, share):
    chance = random.Random(seed)
    records = [respelt(chance) if chance.random() < share else line(chance.choice(GOOD)) for _ in range(600)]
    events = decoded(b"\n".join(records))
    found, rejected = by_place(events, "record"), events.rejects["record"].to_pylist()
    for number, record in enumerate(records, 1):
        assert found.get(number) == reference_decoder.read(record), record
    assert found
    assert events.rejects["payload"].to_pylist() == [records[number - 1] for number in rejected]
    assert sorted([*found, *rejected]) == list(range(1, 601))


@seeds
def test_damaged_json_is_never_read_as_something_that_it_does_not_say(seed):
    chance = random.Random(seed)
    messages = [damaged(chance, line(chance.choice(GOOD)), b'{}[]",:\\ 0-e.\x00\x7f\xff') for _ in range(1000)]
    events = decoded(*messages)
    found = by_place(events, "message")
    for number, message in enumerate(messages):
        assert found.get(number) == reference_decoder.read(message.strip(b",")), message
    assert {*found, *events.rejects["message"].to_pylist()} == set(range(1000))


@seeds
@pytest.mark.parametrize("compression", [None, "zstd"])
def test_damaged_arrow_is_refused_or_read_as_arrow_itself_reads_it(seed, compression, starter):
    chance, good = random.Random(seed), arrow_stream(table_of(GOOD[:2]), compression)
    messages = []
    for _ in range(150):
        at = chance.randrange(4, len(good), 4)
        word = chance.choice([0, 1, 2, 8, 300, 2**20, 2**31 - 1, 2**31, 2**32 - 1]).to_bytes(4, "little")
        messages += [good[:at] + word + good[at + 4 :], good]
    scored = score_batch(starter, Batch.of_messages(messages))
    found = {}
    for number, row in zip(scored.events.states["message"].to_pylist(), rows(scored.events.states), strict=True):
        found.setdefault(number, []).append(row)
    rejected = set(scored.events.rejects["message"].to_pylist())
    assert {*found, *rejected} == set(range(300))
    assert 30 < len(rejected) < 150
    assert [found[number] for number in range(1, 300, 2)] == [rows(decoded(lines(GOOD[:2])).states)] * 150
    for number in found.keys() - range(1, 300, 2):
        given = pa.ipc.open_stream(messages[number]).read_all().to_pylist()
        read = filter(None, (reference_decoder.read(line(row)) for row in given))
        assert found[number] == [row for _, row in read]


@seeds
def test_whatever_is_accepted_gets_a_probability_and_can_be_written(seed, starter):
    chance = random.Random(seed)

    def extreme(found):
        return b"%b%d" % (found[1], chance.choice([-(2**31), -1, 0, 2**31 - 1])) if chance.random() < 0.3 else found[0]

    wild = [re.sub(rb'((?<!decision)": )\d+', extreme, line(one)) for one in GOOD[:40]]
    scored = score_batch(starter, Batch.of_messages([*wild, *(respelt(chance) for _ in range(200))]))
    chances = scored.scores["win_probability"].to_numpy()
    assert scored.scores["message"].to_pylist()[:40] == list(range(40))
    assert ((chances >= 0) & (chances <= 1)).all()
    written = [json.loads(value) for _, value in score_messages(scored.scores, "m", scored.scored_at)]
    assert sum(len(message["scores"]) for message in written) == len(chances)
    assert len(ledger_tables(scored, str, np.zeros(240))["rejects"]) == len(scored.events.rejects)
    assert scored.events.states.select(STATE.schema.names).schema == STATE.schema


@seeds
def test_kernels_that_scan_bytes_stay_within_them(seed, monkeypatch):
    """Compiled, they check no index. Run as Python, they check every one."""
    chance = random.Random(seed)
    pieces = [*(bytes([byte]) for byte in b'{{}}[]"",\\\n n\xef\xbb'), b"\xef\xbb\xbf"]
    texts = [b"".join(chance.choices(pieces, k=chance.randrange(14))) for _ in range(1500)]

    def scan(text):
        records, unclosed = framing.frame_messages([text[:3], text, b""], [0, 1, 2], 4)
        framer = framing.FileFramer(5)
        blocks = [framer.feed(block).spans.tolist() for block in (text[:7], text[7:], b"")]
        try:
            cut = bounds.bounded(text)
        except Fault:
            cut = None
        return records.joined().tobytes(), unclosed, blocks, cut

    monkeypatch.setattr(bounds, "MAX_DEPTH", 3)
    monkeypatch.setattr(bounds, "_KEPT_ITEMS", 1)
    compiled = list(map(scan, texts))
    for module in (framing, bounds):
        for name, kernel in list(vars(module).items()):
            if isinstance(kernel, numba.core.dispatcher.Dispatcher) and kernel.__module__ == module.__name__:
                monkeypatch.setattr(module, name, kernel.py_func)
    assert list(map(scan, texts)) == compiled


@seeds
def test_damaged_deck_code_is_refused_unless_it_is_the_whole_code_of_some_deck(seed):
    chance, codes = random.Random(seed), [deck["code"] for deck in sample("deck") if "code" in deck]
    refused = 0
    for _ in range(2000):
        code = damaged(chance, chance.choice(codes).encode(), b"ABCgw/+= -_\n!").decode()
        try:
            hero, cards = parse_code(code)
        except ValueError:
            refused += 1
            continue
        letters = code.replace("\n", "").replace(" ", "").rstrip("=")
        assert re.fullmatch("[A-Za-z0-9+/]+", letters)
        sideboards = deckstrings.parse_deckstring(letters + "==")[3]
        assert len(deckstrings.write_deckstring(cards, [hero], 1, sideboards)) >= len(letters.rstrip("A")) - 4, code
    assert 1000 < refused < 2000
