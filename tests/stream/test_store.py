import itertools
import random
import threading
from collections import Counter
from contextlib import closing
from datetime import timedelta

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hearthstone import deckstrings
from hypothesis import given, settings
from hypothesis import strategies as st

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.api.event_stream import _Reader
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.encoding.ledger import ledger_tables
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.game_keys import game_keys
from hearthcast.stream.scoring import score_batch
from hearthcast.stream.store import database, rollups
from hearthcast.stream.store.database import Database
from hearthcast.stream.store.drift import DriftMeter
from hearthcast.stream.store.game_index import ENDED, OPENED, GameIndex
from hearthcast.stream.store.live_quality import live_quality
from hearthcast.stream.store.offsets import Offsets, saved_offsets
from hearthcast.stream.store.samples import count_samples, current_share
from hearthcast.stream.store.snapshots import Snapshots
from hearthcast.stream.store.store import Retention, Store, utc_now
from tests.recount import Recount
from tests.support import decoded, lines, rows, sample, states, whole_games

MAGE = {"type": "deck", "name": "burn", "hero": "Mage", "cards": {"Fireball": 2, "Sorcerer's Apprentice": 1}}
RESULT = {"type": "result", "game_id": 1, "player_deck": "a", "opponent_deck": "b", "winner": "player"}


class Bench:
    """A store with a clock that the test moves."""

    def __init__(self, folder, blend, **retention):
        self.folder, self.blend, self.retention, self.now = folder, blend, Retention(**retention), utc_now()
        self.open()

    def open(self, cards=None):
        self.store = Store(Database(self.folder), cards or self.blend.featurize.cards, self.retention, lambda: self.now)

    def close(self):
        self.store.database.close()

    def reopen(self):
        self.close()
        self.open()

    def add(self, *events, share=1.0, offsets=None):
        scored = score_batch(self.blend, Batch.of_messages([lines(events)]))
        return self.store.append(ledger_tables(scored, str, np.zeros(1), share), offsets)

    def wait(self, caught_up=True, **time):
        self.now += timedelta(**time)
        return self.store.upkeep(caught_up)

    def read(self, query):
        with self.store.database.transaction() as sql:
            return query(sql) if callable(query) else [tuple(row.values()) for row in sql.rows(query)]

    @property
    def counts(self):
        return self.read("SELECT sum(states), sum(games), sum(waiting), sum(rejected) FROM counts")[0]

    @property
    def offsets(self):
        return self.read(lambda sql: saved_offsets(sql, "ledger")).next_offsets

    @property
    def sampled_games(self):
        return Counter(state["game_id"] for state in self.sampled_states)

    @property
    def sampled_states(self):
        return self.read(lambda sql: [row for table in self.store.samples.read(sql) for row in table.to_pylist()])


@pytest.fixture
def new_bench(starter, tmp_path):
    made = []
    yield lambda **retention: made.append(Bench(tmp_path / str(len(made)), starter, **retention)) or made[-1]
    for bench in made:
        bench.close()


@pytest.fixture
def bench(new_bench):
    return new_bench()


@settings(max_examples=12)
@given(seed=st.integers(0, 2**16))
def test_any_order_with_repeats_restarts_and_compaction_equals_a_recount(seed, starter, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(rollups, "_FEW_ROWS", 1)
    rng, events = random.Random(seed), whole_games(25)
    for result in (event for event in events if event.get("type") == "result"):
        result.update(winner=rng.choice(["player", "opponent", "draw"]), first=rng.random() < 0.7)
        result.update(played_at=f"2027-01-0{rng.randint(1, 3)}T23:59:59Z")
    recount, sent = Recount(events), events + rng.sample(events, len(events) // 2)
    rng.shuffle(sent)
    with closing(Bench(tmp_path_factory.mktemp("store"), starter)) as bench:
        for start, end in itertools.pairwise([0, *sorted(rng.sample(range(1, len(sent)), 7)), len(sent)]):
            bench.add(*sent[start:end], share=0.5)
            rng.choice([bench.reopen, bench.store.upkeep, bench.store.upkeep])()

        assert bench.counts == (len(recount.states), 25, 0, 0)
        found = bench.read(
            """SELECT run, day::VARCHAR, p.code, bot, o.code AS other, first, sum(wins), sum(losses), sum(draws)
            FROM matchups m JOIN decks p ON p.deck = m.deck JOIN decks o ON o.deck = opponent_deck GROUP BY ALL"""
        )
        names = ("run", "day", "deck", "bot", "opponent", "first")
        assert {row[:6]: row[6:] for row in found} == recount.outcomes(lambda side: tuple(map(side.get, names)))
        assert bench.read(live_quality)[starter.version].overall.states == len(recount.states)
        assert bench.read("SELECT count(*) FROM awaited_decks") == [(0,)]


def test_result_waits_visibly_for_its_decks_and_then_counts_for_them(bench):
    bench.add(RESULT, {**MAGE, "name": "a"})
    assert bench.counts == (0, 1, 1, 0)
    assert bench.read("SELECT name, games FROM awaited_decks") == [("b", 1)]
    assert bench.read("SELECT deck, opponent_deck, wins FROM matchups") == [(1, None, 1)]
    bench.add({**MAGE, "name": "b", "run": "another"})
    assert bench.counts == (0, 1, 1, 0)
    bench.add({**MAGE, "name": "b", "hero": "Rogue"})
    assert bench.counts == (0, 1, 0, 0)
    assert bench.read("SELECT deck, opponent_deck, wins, losses FROM matchups ORDER BY 1") == [
        (1, 2, 1, 0),
        (2, 1, 0, 1),
    ]


@pytest.mark.parametrize("together", [True, False])
def test_different_result_is_a_reject_and_the_same_from_either_seat_is_not(bench, together):
    other_seat = {**RESULT, "player_deck": "b", "opponent_deck": "a", "winner": "opponent", "first": False}
    later = [{**RESULT, "game_id": "1", "played_at": "2020-01-01"}, other_seat, {**RESULT, "winner": "draw"}]
    later += [{**RESULT, "player_bot": "face"}, {**RESULT, "run": "another"}]
    if not together:
        bench.add(RESULT)
    refused = bench.add(*[RESULT] * together, *later).refused
    assert sorted(refused["record"].to_pylist()) == [3 + together, 4 + together]
    assert set(refused["reason"].to_pylist()) == {"conflict"}
    assert bench.read("SELECT run, winner FROM results ORDER BY seq") == [("default", "player"), ("another", "player")]


def test_reprints_skins_spellings_and_codes_in_place_are_one_deck_with_all_its_names(bench, starter):
    cards = starter.featurize.cards.table.to_pylist()
    newest = {card["name"]: card["dbf_id"] for card in cards if card["collectible"]}
    assert newest["Fireball"] != 315
    code = deckstrings.write_deckstring([(newest[name], n) for name, n in MAGE["cards"].items()], [newest["Medivh"]], 2)
    pasted = {"type": "deck", "name": "pasted", "code": f"### Burn\r\n# Class: Mage\r\n{code}\r\n# To use this deck"}
    typed = {
        **MAGE,
        "name": "typed",
        "cards": {"sorcerer\N{RIGHT SINGLE QUOTATION MARK}s apprentice": 1, "FIREBALL": 2},
    }
    bench.add(MAGE, pasted, typed, {**RESULT, "player_deck": code, "opponent_deck": "burn"})
    ((generated,),) = bench.read("SELECT code FROM decks")
    assert deckstrings.parse_deckstring(generated)[:2] == ([(315, 2), (614, 1)], [637])
    assert bench.read("SELECT list(name ORDER BY name) FROM deck_names WHERE NOT is_code") == [
        (["burn", "pasted", "typed"],)
    ]
    assert bench.read("SELECT sum(wins), sum(losses) FROM matchups") == [(1, 1)]


def test_name_never_changes_its_list_and_a_misspelt_card_is_offered_its_name(bench):
    bench.add(MAGE)
    other = {**MAGE, "cards": {"Fireball": 1}}
    refused = bench.add(MAGE, other, {**other, "run": "another"}, {**MAGE, "cards": {"Firebal": 1}}).refused.to_pylist()
    assert [(one["record"], one["reason"]) for one in refused] == [(2, "conflict"), (4, "bad_value")]
    assert "did you mean Fireball" in refused[1]["detail"]
    assert bench.read("SELECT count(*) FROM decks") == [(2,)]


def test_state_without_a_game_is_counted_but_never_joined_or_sampled(bench):
    nameless = [{**state, "game_id": None} for state in states(3)]
    bench.add(*nameless, *nameless)
    assert bench.counts[0] == 6
    assert bench.read("SELECT (SELECT count(*) FROM scores) + (SELECT count(*) FROM sample_files)") == [(0,)]


def test_whole_games_leave_the_window_and_their_replay_counts_nothing(new_bench):
    bench, old, new = new_bench(window=timedelta(hours=1)), whole_games(3), whole_games(3, start=3)
    first = bench.add(*old).states
    bench.wait(minutes=40)
    second = bench.add(*new).states
    bench.wait(minutes=40)
    assert bench.read("SELECT count(*), count(DISTINCT opened) FROM scores") == [(second, 3)]
    assert bench.add(*old, *new)[:3] == (0, 0, first)
    bench.wait(hours=2)
    bench.reopen()
    assert bench.add(*old, *new, *whole_games(1, start=6))[1:3] == (1, first + second)
    assert bench.read("SELECT count(DISTINCT opened) FROM scores") == [(1,)]


def test_expiry_of_the_newest_scores_leaves_a_gap_in_the_stream_and_reuses_no_number(new_bench):
    bench, (state,) = new_bench(window=timedelta(hours=1)), states(1)
    bench.add(state)
    bench.wait(minutes=30)
    bench.add({**state, "game_id": "later"})
    bench.add(*states(4, start=1))
    bench.wait(minutes=31)
    bench.reopen()
    assert (bench.read("SELECT seq FROM scores"), bench.store.next_score) == ([(2,)], 7)
    assert b"event: gap" in _Reader(bench.store, None, 3, 1).page()


def test_awaited_code_that_a_newer_card_table_can_read_counts_each_game_once(bench, starter):
    code = deckstrings.write_deckstring([(999_998, 2)], [999_999], 2)
    bench.add({**RESULT, "player_deck": code, "opponent_deck": None})
    assert bench.counts == (0, 1, 1, 0)
    hero = {"dbf_id": 999_999, "name": "New Hero", "type": "HERO", "card_class": "MAGE", "attack": 0}
    cards = starter.featurize.cards.table
    bench.close()
    bench.open(CardIndex(pa.concat_tables([cards, pa.Table.from_pylist([hero], cards.schema)])))
    assert (bench.counts, bench.read("FROM awaited_decks")) == ((0, 1, 0, 0), [])
    bench.add({**RESULT, "game_id": 2, "player_deck": code, "opponent_deck": None})
    assert (bench.counts, bench.read("SELECT wins, losses FROM matchups")) == ((0, 2, 0, 0), [(2, 0)])


def test_lost_or_damaged_sample_file_costs_only_its_own_states(bench):
    for start in range(3):
        bench.add(*states(1, start))
    (bench.folder / "samples/1.arrows").unlink()
    (bench.folder / "samples/2.arrows").write_bytes(b"damaged")
    bench.store.upkeep()
    assert (len(bench.sampled_states), bench.read(count_samples), bench.counts[0]) == (1, 1, 3)


def test_excluded_run_is_counted_but_takes_no_room_in_the_sample(bench):
    bench.store.set_excluded("bad", True)
    bench.add(*states(2), *({**state, "run": "bad"} for state in states(5)))
    bench.store.set_excluded("bad", False)
    assert (bench.counts[0], len(bench.sampled_states)) == (7, 2)


def test_game_that_was_running_through_a_long_stop_keeps_its_later_states(bench):
    bench.add(*states(2))
    bench.now += timedelta(days=3)
    bench.reopen()
    bench.wait(minutes=1)
    assert bench.add(*states(4)).states == 2


def test_old_game_keeps_its_later_states_however_long_the_store_takes_to_reach_them(bench):
    first, second = states(2)
    bench.add(first)
    bench.wait(caught_up=False, days=3)
    bench.wait(minutes=5)
    assert bench.add({**second, "game_id": first["game_id"]}).states == 1
    bench.wait(minutes=5)
    assert bench.read("FROM curves") == []


def test_step_of_upkeep_that_fails_leaves_the_others_to_run(bench, caplog):
    bench.add(*states(2))
    (bench.folder / "samples/folder.arrows").mkdir()
    assert bench.wait(days=2) == 2
    assert "folder.arrows" in caplog.text
    assert bench.read("FROM curves") == []


def test_store_of_schema_1_keeps_its_offsets(starter, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", database.MIGRATIONS[:1])
        with closing(Database(tmp_path)) as old:
            old.execute("INSERT INTO ledger_offsets VALUES ('ledger', 3, 70)")
    with closing(Bench(tmp_path, starter)) as bench:
        assert bench.read(lambda sql: saved_offsets(sql, "ledger")) == Offsets("ledger", {3: 70}, "")


def test_sample_keeps_whole_recent_games_within_its_budget(new_bench):
    bench, some = new_bench(sample_budget=200_000), states(6000)
    sizes = {game: len(list(group)) for game, group in itertools.groupby(some, lambda state: str(state["game_id"]))}
    bench.add(*some[:500])
    bench.wait(minutes=1)
    assert sum(bench.sampled_games.values()) == 500
    for start in range(500, 6000, 500):
        bench.add(*some[start : start + 500])
        bench.wait(minutes=1)
    kept, share = bench.sampled_games, bench.read(current_share)
    assert 100_000 < sum(path.stat().st_size for path in (bench.folder / "samples").iterdir()) <= 200_000
    assert kept == {game: sizes[game] for game in kept}
    assert not set(kept) & set(list(sizes)[:20])
    assert share < 1
    bench.wait(days=3)
    assert bench.read(current_share) == 2 * share


def test_sampled_states_come_back_as_published_from_merged_files_and_from_a_snapshot(bench):
    for start in range(0, 200, 40):
        bench.add(*states(50, start))
    (bench.folder / "samples/7.arrows").write_bytes(b"left by a transaction that failed")
    bench.store.upkeep()
    expected = rows(decoded(lines(states(210))).states)
    assert (bench.sampled_states, len(list((bench.folder / "samples").iterdir()))) == (expected, 1)
    with duckdb.connect(Snapshots(bench.store.database, bench.store.samples).take()) as copy:
        assert copy.sql("FROM sampled_states").to_arrow_table().to_pylist() == expected


def test_drift_names_the_feature_that_moved(bench, starter):
    meter, some = DriftMeter(bench.store.database, bench.store.samples), states(3000)
    assert meter.measure(starter)["features"] == []
    bench.add(*some)
    assert meter.measure(starter)["features"][0]["psi"] < 0.15
    for state in some:
        state["run"], state["opponent"]["hero"]["armor"] = "armored", 25
    bench.add(*some)
    assert meter.measure(starter)["features"][0]["feature"] == "op.armor"
    assert meter.measure(starter)["features"][0]["psi"] > 1
    bench.store.set_excluded("armored", True)
    assert meter.measure(starter)["features"][0]["psi"] < 0.15


def test_failed_append_keeps_neither_rows_nor_offsets_and_can_be_done_again(bench):
    events = whole_games(2)
    bench.add(MAGE, offsets=Offsets("ledger", {0: 5}))
    with pytest.raises(duckdb.Error):
        bench.add(*events, offsets=Offsets("ledger", {2**40: 6}))
    assert (bench.counts[:2], bench.offsets) == ((None, None), {0: 5})
    assert bench.add(*events, offsets=Offsets("ledger", {0: 6}))[:2] == (len(Recount(events).states), 2)
    assert bench.offsets == {0: 6}
    assert len(bench.sampled_states) == len(Recount(events).states)


def test_only_the_latest_rejects_are_kept_but_all_are_counted(bench):
    bench.add(*[{}] * 1200)
    bench.add(*[{}] * 5)
    assert bench.counts[3] == 1205
    assert bench.read("SELECT count(*), min(seq) FROM rejects") == [(1000, 206)]


def test_snapshots_taken_during_appends_are_consistent_and_the_last_three_are_kept(bench):
    snapshots, done = Snapshots(bench.store.database, bench.store.samples), threading.Event()
    bench.add(*sample("deck"), *sample("result", 1))

    def append():
        for start in range(0, 10_000, 50):
            bench.add(*sample("result", 50, start))
            bench.store.upkeep()
            if done.is_set():
                return

    appending, sizes = threading.Thread(target=append), set()
    appending.start()
    while appending.is_alive() and len(sizes) < 4:
        with duckdb.connect(snapshots.take(), read_only=True) as copy:
            query = "SELECT (SELECT count(*) FROM results), (SELECT sum(wins) FROM matchups)"
            ((games, wins),) = copy.execute(query).fetchall()
        assert games == wins
        sizes.add(games)
    done.set()
    appending.join()
    assert (len(sizes), len(list((bench.folder / "snapshots").iterdir()))) == (4, 3)


def test_older_file_is_migrated_whole_or_not_at_all_and_a_newer_one_is_refused(bench, tmp_path, monkeypatch):
    bench.add(RESULT)
    released, migration = database.MIGRATIONS, tmp_path / "next.sql"
    monkeypatch.setattr(database, "MIGRATIONS", [*released, migration])
    migration.write_text("ALTER TABLE games ADD COLUMN turns INTEGER; SELECT error('half way')")
    with pytest.raises(duckdb.Error, match="half way"):
        bench.reopen()
    migration.write_text("ALTER TABLE games ADD COLUMN turns INTEGER DEFAULT 7")
    bench.open()
    assert bench.read("SELECT game_id, turns FROM games") == [("1", 7)]
    monkeypatch.setattr(database, "MIGRATIONS", released)
    with pytest.raises(HearthcastError, match="upgrade"):
        bench.reopen()


def test_index_finds_every_key_as_it_grows(tmp_path):
    index, keys = GameIndex(tmp_path), np.random.default_rng(0).integers(-(2**63), 2**63, 50_000)
    for part in np.array_split(np.arange(40_000), 9):
        index.note(OPENED, keys[part], part + 1)
        index.note(ENDED, keys[part[::2]], part[::2] + 7)
    opened, ended = index.find(keys)
    assert opened.tolist() == [*range(1, 40_001), *[0] * 10_000]
    assert set((ended - opened)[ended > 0]) == {6}


def test_game_keys_are_those_that_stored_files_hold():
    keys = game_keys(pa.table({"run": ["default", "a", "ab"], "game_id": ["g1", "bc", "c"]}))
    assert keys.tolist() == [-8900294770860644817, -4576078434526720644, 6235381262449442483]
