import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from hearthcast.batch.nightly.job import STEPS, run_nightly
from hearthcast.batch.nightly.settings import Settings
from hearthcast.batch.nightly.step import Trial
from hearthcast.batch.nightly.stores import LiveStore, store_in
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.game_keys import game_keys
from hearthcast.stream.process.schedule import Schedule
from hearthcast.stream.quality import log_losses
from hearthcast.stream.registry.kinds import STATES
from hearthcast.stream.registry.registry import UNSET, Registry
from hearthcast.stream.registry.runs import Runs
from hearthcast.stream.service import Service
from hearthcast.stream.store.database import Database
from hearthcast.stream.store.store import Retention
from tests.registries import PLAIN, plain_folder
from tests.support import COMMAND, hearthcast, line, lines, states, wait_for, whole_games

SMALL = ["--min-held-out", 30, "--min-new-games", 200, "--folds", 1]
SETTINGS = Settings(min_held_out=30, min_new_games=200, folds=1)
STATES_ONLY = {STATES: STEPS[STATES]}


def upside_down(events, run="fireplace"):
    """A farm on which the loser wins, so that a few hundred games are enough to beat the starter."""
    other = {"player": "opponent", "opponent": "player", "draw": "draw"}
    events = [{name: value for name, value in event.items() if name != "decision"} for event in events]
    return [
        {**event, "run": run} | ({"winner": other[event["winner"]]} if "winner" in event else {}) for event in events
    ]


def held_out(events):
    """The ids of the held-out games, and of the others."""
    results = [event for event in events if "winner" in event]
    ids = np.array([str(result["game_id"]) for result in results])
    keys = game_keys(pa.table({"run": [result["run"] for result in results], "game_id": ids}))
    tenth = keys.view(np.uint64) // 2**32 % 10 == 0
    return set(ids[tenth]), set(ids[~tenth])


def fill(data, starter, events, excluded=None):
    with closing(Database(data)) as database:
        service = Service(database, starter, Retention())
        service.ingest(lines(events), time.time())
        if excluded:
            service.store.set_excluded(excluded, True)


@pytest.fixture(scope="module")
def games():
    return whole_games(500)


@pytest.fixture(scope="module")
def stored(games, starter, tmp_path_factory):
    """Upside-down games, and the same games the right way up in a run that is excluded."""
    data = tmp_path_factory.mktemp("stored")
    fill(data, starter, [*upside_down(games, "odd"), *games], excluded="fireplace")
    return data


@pytest.fixture
def data(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "data")


def test_whole_loop_promotes_swaps_under_traffic_and_rolls_back(deployment, start, starter, games, tmp_path):
    registry, events = tmp_path / "data/models", upside_down(games)
    hearthcast("models", "init", "--models", registry)
    services = worker, server = (
        start("worker", *deployment.options, "--models", registry),
        start("serve", *deployment.options, "--data", tmp_path / "data"),
    )
    hearthcast("publish", "-", *deployment.options, input=lines(events))
    wait_for(lambda: server.ready().get("/v1/summary")["games"] == 500, "the games")
    published = sum("turn" in event for event in events)
    wait_for(lambda: server.get("/v1/summary")["states"] == published, "their states")
    (probe,), stop = states(1), threading.Event()

    def traffic():
        answers = []
        while not stop.wait(0.2):
            state = line({**probe, "run": "traffic", "game_id": len(answers)})
            deployment.send([state])
            answer = server.http.post("/v1/score", content=state).json()
            answers.append((answer["model"], answer["scores"][0]["win_probability"]))
        return answers

    def all_serve(version):
        for service in services:
            wait_for(lambda one=service: one.metric("hearthcast_model_info", kind="states", version=version), version)
        scored = [service.metric("hearthcast_states_total") for service in services]
        for service, before in zip(services, scored, strict=True):
            wait_for(lambda one=service, least=before + 3: one.metric("hearthcast_states_total") >= least, "traffic")

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(traffic)
        try:
            all_serve(starter.version)
            assert "states: promoted" in hearthcast("nightly", "--url", server.url, *SMALL).stdout
            all_serve(version := Registry(registry).pointer("states").version)
            hearthcast("models", "rollback", "--models", registry, "--kind", "states")
            all_serve(starter.version)
        finally:
            stop.set()
    answers = sending.result()
    scores = deployment.wait_for_scores(published + len(answers))
    assert len({score[:3] for score in scores}) == len(scores) == published + len(answers)
    wait_for(lambda: server.get("/v1/summary")["states"] == len(scores), "the store to have every state")
    messages = [json.loads(message.value) for message in deployment.read(deployment.topics.scores)]
    scored = [(one["model"], one["scores"][0]["win_probability"]) for one in messages if one["run"] == "traffic"]
    chances = dict(answers)
    assert set(dict(scored)) == set(chances) == {starter.version, version}
    assert all(chance == pytest.approx(chances[model], abs=2e-4) for model, chance in scored + answers)
    assert abs(chances[version] - chances[starter.version]) > 0.01
    assert worker.metric("hearthcast_model_swaps_total") == 2

    (run,) = wait_for(lambda: server.get("/v1/nightly")["runs"], "the record")
    report = server.http.get(run["report"])
    assert (report.headers["content-type"][:9], report.text.count("<svg")) == ("text/html", 5)
    assert version in report.text
    assert server.http.get("/v1/nightly/..%2Fstates").status_code == 404
    again = run_nightly(
        store_in(tmp_path / "data"), None, Settings(min_held_out=30, min_new_games=0, folds=1), STATES_ONLY
    )
    assert "no game has come since" in again.verdicts[0].reason
    assert Registry(registry).pointer("states").version is None
    assert [service.stop() for service in services] == [0, 0]


def test_two_runs_at_once_promote_one_model_that_never_saw_held_out_or_excluded_games(data, games, start):
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: hearthcast("nightly", "--data", data, *SMALL), range(2)))
    outcomes = sorted(run.stdout.split(": ")[1] for run in runs)
    assert outcomes in (["promoted", "superseded"], ["promoted", "skipped"])
    registry, (tenth, rest) = Registry(data / "models"), held_out(events := upside_down(games, "odd"))
    pointer = registry.pointer("states")
    assert pointer.history == [None]
    blend = registry.load(STATES, pointer.version)
    played = [str(event["game_id"]) for event in events if "turn" in event]
    assert (blend.manifest.training.games, blend.manifest.training.states) == (
        len(rest),
        sum(game in rest for game in played),
    )
    assert "0 new games" in run_nightly(store_in(data), None, SETTINGS, STATES_ONLY).verdicts[0].reason

    server = start("serve", "--data", data).ready()
    winners, losses = {str(one["game_id"]): one["winner"] for one in events if "winner" in one}, {}
    some = [event for event in events if "turn" in event and str(event["game_id"]) in tenth]
    for state, score in zip(some, server.http.post("/v1/score", content=lines(some)).json()["scores"], strict=True):
        won = {"player": 1, "opponent": 0, "draw": 0.5}[winners[score["game_id"]]]
        chance = score["win_probability"] if state.get("first", True) else 1 - score["win_probability"]
        losses.setdefault(score["game_id"], []).append(-won * np.log(chance) - (1 - won) * np.log(1 - chance))
    expected = np.mean([np.mean(game) for game in losses.values()])
    of_states = {"kind": "states"}
    assert server.metric("hearthcast_nightly_log_loss", model="candidate", **of_states) == pytest.approx(expected, 2e-3)
    assert server.metric("hearthcast_nightly_held_out_games", **of_states) == len(tenth)
    assert 0 < time.time() - server.metric("hearthcast_nightly_last_success_timestamp_seconds") < 600
    assert server.metric("hearthcast_nightly_duration_seconds") > 0

    # From another host, the same path is some other folder.
    shutil.rmtree(data / "models"), Registry(data / "models", create=True)
    with pytest.raises(HearthcastError, match="not the registry that the server"):
        run_nightly(LiveStore(server.url), None, SETTINGS)


def test_candidate_that_is_worse_than_the_starter_is_rejected(games, starter, tmp_path, monkeypatch):
    monkeypatch.setattr("hearthcast.batch.nightly.states._PAGE", 1000)
    tenth, _ = held_out(games)
    events = [event if str(event.get("game_id")) in tenth else upside_down([event])[0] for event in games]
    fill(tmp_path, starter, events)
    run = run_nightly(store_in(tmp_path), None, Settings(min_held_out=30, max_states=2500, folds=1), STATES_ONLY)
    (verdict, *_), registry = run.verdicts, Registry(tmp_path / "models")
    assert (verdict.outcome, run.error) == ("rejected", None)
    assert [(one.role, one.passed) for one in verdict.comparisons] == [("starter", False), ("constant", False)]
    assert verdict.comparisons[0].rival_loss < 0.55
    assert 2400 < verdict.counts["States trained on"] <= 2500
    assert (registry.pointer("states"), registry.folders("states")) == (UNSET, [])


def test_too_little_data_is_said_and_changes_nothing(data):
    for settings, lack in ((Settings(), "--min-new-games"), (Settings(min_new_games=1), "--min-held-out")) * 2:
        run = run_nightly(store_in(data), None, settings)
        assert (run.verdicts[0].outcome, run.error) == ("skipped", None)
        assert lack in run.verdicts[0].reason
    registry = Registry(data / "models")
    assert (registry.pointer("states"), registry.folders("states")) == (UNSET, [])
    assert len(list(data.glob("snapshots/*"))) == 3


def test_killed_run_changes_nothing_and_the_next_clears_its_scratch(data, tmp_path, monkeypatch):
    (scratch := tmp_path / "tmp").mkdir()
    registry, env = Registry(data / "models", create=True), {**os.environ, "TMPDIR": str(scratch)}
    command = [COMMAND, "nightly", "--data", data, *map(str, SMALL)]
    # The claim is dated ahead, so that the run cannot end before it is killed.
    (claim := data / "models/locks/another-writer").touch()
    os.utime(claim, (time.time() + 3600,) * 2)
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as run:
        try:
            assert any("Training on" in text for text in run.stderr)
        finally:
            run.kill()
    shutil.rmtree(claim.parent)
    assert (registry.pointer("states"), Runs(registry).newest_first) == (UNSET, [])
    (left,) = scratch.glob("hearthcast-nightly-*")
    os.utime(left, (time.time() - 120,) * 2)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert run_nightly(store_in(data), None, Settings()).error is None
    assert list(scratch.glob("hearthcast-nightly-*")) == []


def test_second_kind_goes_through_the_same_gate(data, starter, games, tmp_path):
    outcomes, skills = np.arange(100) % 2.0, {"blind": 0.5, "fair": 0.6, "poor": 0.55, "good": 0.7, "manual": 0.6}

    def night_with(version, meanwhile=lambda: None, failing=None):
        def step(night):
            plain_folder(tmp_path, version).rename(night.out), meanwhile(), seen.append(night.seen)
            return Trial(outcomes, lambda model: log_losses(abs(1 - outcomes - skills[model.version]), outcomes), {})

        run = run_nightly(store_in(data), None, SETTINGS, {**(failing or {}), PLAIN: step})
        return run.verdicts[-1].outcome, registry.pointer("decks").version, run.error

    registry, seen = Registry(data / "models", create=True), []
    assert night_with("blind") == ("rejected", None, None)
    assert night_with("fair") == ("promoted", "fair", None)
    assert night_with("poor") == ("rejected", "fair", None)
    by_hand = plain_folder(tmp_path, "manual")
    assert night_with("good", lambda: registry.promote_folder(PLAIN, by_hand)) == ("superseded", "manual", None)
    assert night_with("good") == ("promoted", "good", None)
    registry.rollback(PLAIN)
    assert night_with("good") == ("skipped", "manual", None)
    fill(data, starter, upside_down(games[-1:], "late"))
    outcome, version, error = night_with("good", failing={STATES: lambda night: (data / "gone").read_text()})
    assert (outcome, version, "states: [Errno 2]" in error) == ("promoted", "good", True)
    fill(data, starter, games[-1:], excluded="late")
    night_with("poor")
    assert seen == [0, 0, 1000, 1000, 1000, 1000, 0]


def test_scheduled_child_reports_to_a_registry_on_s3_and_no_secret_shows(s3, start, tmp_path, capfd):
    uri, data, now = s3.new_uri(), tmp_path / "data", [datetime.now(UTC)]
    Registry(uri, create=True)
    at = (now[0] + timedelta(hours=12)).replace(second=0, microsecond=0)
    server = start("serve", "--data", data, "--nightly", f"{at:%H:%M}", env={"HEARTHCAST_MODELS": uri}).ready()
    assert datetime.fromisoformat(server.get("/v1/nightly")["next_run_at"]) == at
    with pytest.raises(HearthcastError, match="keeps its secrets; name a registry with --models") as refusal:
        run_nightly(LiveStore(server.url), None, SETTINGS)

    schedule = Schedule(at.time(), data, uri, clock=lambda: now[0])
    schedule.turn()
    assert schedule.child is None
    now[0] = at
    schedule.turn()
    assert (schedule.child.wait(300), schedule.due) == (0, at + timedelta(days=1))
    (run,) = wait_for(lambda: server.get("/v1/nightly")["runs"], "the record")
    report = server.http.get("/v1/nightly/latest").text
    assert "Too little data" in report
    texts = [
        refusal.value,
        server.log,
        report,
        run,
        server.get("/v1/registry"),
        schedule.child.args,
        capfd.readouterr(),
    ]
    assert "s3cr3t" not in str(texts)


def test_schedule_outlives_a_failed_run_and_ends_its_child_at_shutdown(tmp_path, caplog):
    now, stop = [datetime(2027, 1, 2, tzinfo=UTC)], threading.Event()
    schedule = Schedule(now[0].time(), tmp_path, cards=tmp_path / "no-cards.xml", clock=lambda: now[0])
    now[0] += timedelta(days=1)
    schedule.turn()
    assert schedule.child.wait(300) == 2
    now[0] += timedelta(days=1)
    # A pipe in the store's place keeps the next run from ending by itself.
    os.mkfifo(tmp_path / "hearthcast.duckdb"), (tmp_path / "no-cards.xml").touch()
    schedule.turn()
    assert "ended with status 2" in caplog.text
    stop.set(), schedule.run(stop)
    assert schedule.child.returncode in (-15, 143, -9)
