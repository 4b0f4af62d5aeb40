"""Files of states and events, as people save them."""

import gzip
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decoding import files
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.decoder import decode
from hearthcast.stream.encoding.event_messages import event_messages
from hearthcast.stream.scoring import score_batch
from tests.support import cards_of, decoded, line, lines, rows, sample, states, table_of

EVENTS = [*sample("deck", 2), *states(12, start=30), *sample("result", 2)]
EVENTS += [{"type": "deck", "name": "named", "hero": "Mage", "cards": {"Fireball": 2}}]
CLEAN = lines(EVENTS)

SAVED = {
    "bom, crlf and blank lines.txt": b"\xef\xbb\xbf\r\n" + CLEAN.replace(b"\n", b"\r\n \r\n"),
    "cr.jsonl": CLEAN.replace(b"\n", b"\r"),
    "one line.json": CLEAN.replace(b"\n", b""),
    "two a line.json": re.sub(rb"(.*)\n(.*\n)", rb"\1 \2", CLEAN),
    "joined files.json": b"".join(b"\xef\xbb\xbf" + line(one) for one in EVENTS),
    "commas.json": CLEAN.replace(b"\n", b",\n"),
    "pretty.json": "".join(json.dumps(one, indent="\t") for one in EVENTS).replace("\n", "\r\n").encode(),
    "spaced.json": CLEAN.replace(b"}", b" } "),
    "array.json": json.dumps(EVENTS, indent=2, sort_keys=True).encode(),
    "UPPER.JSONL.GZ": gzip.compress(CLEAN, mtime=0),
    "upper keys.jsonl": re.sub(rb'"[a-z_]+":', lambda key: key[0].upper(), CLEAN),
    "title keys.jsonl": re.sub(rb'"[a-z_]+":', lambda key: key[0].title(), CLEAN),
    "upper words.jsonl": re.sub(rb'(type|winner)": ("\w+")', lambda found: found[1] + b'": ' + found[2].upper(), CLEAN),
    "floats and bits.jsonl": re.sub(rb'(": \d+)', rb"\1.0", CLEAN).replace(b"false", b"0").replace(b"true", b"1.0"),
}


def held(parts):
    return [[row for part in parts for row in rows(getattr(part, name))] for name in ("states", "results", "decks")]


def batches(path, text):
    path.write_bytes(text)
    return [batch for _, batch in files.read_files([path])]


@pytest.mark.parametrize("name", SAVED)
def test_file_gives_the_clean_events_when_read_and_when_published(name, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 9001)
    read = batches(tmp_path / name, SAVED[name])
    published = decoded(*(packed.value for batch in read for packed in event_messages(batch)))
    for parts in (list(map(decode, read)), [published]):
        assert not [reject for part in parts for reject in part.rejects["detail"].to_pylist()]
        assert held(parts) == held([decoded(CLEAN)])


@pytest.mark.parametrize(
    ("text", "report"),
    [
        (b"Games of May\n" + CLEAN, "a.json:1: not valid JSON, at character 1"),
        (b"[" + CLEAN.replace(b"\n", b","), "a.json: the JSON array is never closed"),
        (CLEAN + '{"run": "é"}'.encode("cp1252"), "a.json:18: not UTF-8 text"),
        (CLEAN + line(EVENTS[3]).replace(b'"turn": ', b'"turn": 0,'), "a.json:18: not valid JSON"),
        (CLEAN + line(EVENTS[3]).replace(b', "run"', b'},\n"run"'), "a.json:18: not valid JSON"),
    ],
    ids=["title", "cut array", "another encoding", "decimal comma", "stray brace"],
)
def test_fault_in_a_file_is_reported_once_and_the_rest_is_read(text, report, tmp_path):
    parts = list(map(decode, batches(tmp_path / "a.json", text)))
    (reject,) = [reject for part in parts for reject in part.rejects.to_pylist()]
    assert report in files.describe(tmp_path / "a.json", reject)
    assert held(parts) == held([decoded(CLEAN)])


def test_array_that_is_cut_between_records_gives_them_and_a_reject():
    events = decoded(b"[" + line(EVENTS[3]) + b",", line(EVENTS[4]))
    assert events.states["message"].to_pylist() == [0, 1]
    assert events.rejects.select(["message", "reason"]).to_pylist() == [{"message": 0, "reason": "malformed"}]


def parquet(table):
    pq.write_table(table, sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.jsonl.gz", gzip.compress(CLEAN)[:-40], "Truncated"),
        ("a.zst", CLEAN, "ZSTD"),
        ("a.parquet", parquet(table_of(states(3)))[:-40], "magic bytes"),
        ("a.PARQUET", parquet(pa.table({"deck": ["d0"], "win_rate": [0.5]})), "the columns are deck, win_rate"),
    ],
    ids=range(4),
)
def test_unreadable_file_is_named_with_its_cause(name, text, cause, tmp_path):
    with pytest.raises(HearthcastError, match=f"{name}: cannot be read: .*{cause}"):
        batches(tmp_path / name, text)


def test_card_is_known_by_its_name_however_that_is_typed(starter):
    clean, typed = states(300), states(300)
    known = set(starter.featurize.cards.table["name"].to_pylist())
    for card in (card for state in typed for card in cards_of(state) if card["name"] in known):
        card.update(id=0, name=card["name"].replace("'", "\N{RIGHT SINGLE QUOTATION MARK}").upper() + " ")
    assert b"\\u2019" in lines(typed)
    expected, found = (score_batch(starter, Batch.of_messages([lines(some)])) for some in (clean, typed))
    assert (found.scores, found.familiarity) == (expected.scores, expected.familiarity)
