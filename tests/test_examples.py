"""Runs the manual's examples, taken from its pages. The demo's file is cut down to keep them short."""

import csv
import json
import re
import shutil
from itertools import product
from multiprocessing import forkserver
from pathlib import Path

import pyarrow as pa
import pytest

from tests.faults.rigs import Processes
from tests.manual import PAGES, Reader, blocks, page, sections
from tests.services import Deployment
from tests.support import ROOT, lines, read_csv, sample, states, wait_for, whole_games

RUN_ELSEWHERE = {
    "README.md#install": "tests/deploy/installs.sh, as it downloads; and tests/batch/test_demo.py",
    "farms.md#publishing": "tests/stream/farms/test_publisher.py",
    "farms.md#errors": "tests/stream/farms/test_publisher.py",
    "farms.md#scoring-in-a-bot": "tests/stream/farms/test_publisher.py",
    "farms.md#fireplace": "tests/stream/farms/test_publisher.py",
}
NOT_RUN = {
    "access.md#access": "It listens on every address",
    "api.md#the-event-stream": "It never ends",
    "farms.md#other-languages": "Kafka's scripts are not in its jars; test_other_languages.py runs their classes",
    "gpu.md#choosing-a-device": "It needs a GPU",
    "gpu.md#benchmark": "It needs a GPU, or minutes",
    "nightly.md#on-s3": "It needs the reader's bucket",
    "workers.md#workers": "It needs the reader's brokers and bucket",
    "operations.md#the-image": "It needs Docker",
    "operations.md#compose": "It needs Docker",
    "operations.md#kubernetes": "It needs a cluster",
}
"""The commands of these still go through the parser, in test_docs.py. So do the benchmarks of performance.md."""

PLAYED = whole_games(40)
STATES = [event for event in PLAYED if "type" not in event]
DECKS = [deck for deck in sample("deck") if deck["run"] == "hearthbreaker"]
RESULTS = [result for result in sample("result") if result["run"] == "hearthbreaker"][:2500]
GAMES = 40 + len(RESULTS)


@pytest.fixture
def processes(tmp_path, monkeypatch):
    """In a folder with the files that the manual names."""
    forkserver.ensure_running()  # Started in another folder, it would not find what to import ahead.
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "docs", "docs")
    Path("batch/demo").mkdir(parents=True)
    with pa.output_stream("batch/demo/games.jsonl.zst") as file:
        file.write(lines([*DECKS, *RESULTS, *PLAYED]))
    with Processes(tmp_path) as started:
        yield started


def check_routes(paths):
    """The reference has each route with its methods, and no page names another."""
    served = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    documented = set()
    for text in re.findall(r"(?:`[A-Z]+`, )?`[A-Z]+ /[^`]*`(?:, `/[^`]*`)*", page("api.md")):
        documented |= set(product(re.findall("[A-Z]{3,}", text), re.findall(r"/[\w/{}-]+", text)))
    assert documented == served
    patterns = [re.sub(r"\{\w+\}", "[^/]+", path) for path in paths]
    named = {path for name in PAGES for path in re.findall(r"/v1/[\w/{}-]+", page(name))}
    assert [path for path in named if not any(re.fullmatch(pattern, path) for pattern in patterns)] == []


def test_every_example_is_run_or_has_a_reason_not_to_be():
    with_code = {
        f"{name}#{anchor}"
        for name, path in PAGES.items()
        for anchor, text in sections(path).items()
        if blocks(text, "sh", "python") and name not in ("performance.md", "architecture.md")
    }
    followed = set(re.findall(r'follow\("(.*?)"\)', Path(__file__).read_text()))
    assert with_code == followed | RUN_ELSEWHERE.keys() | NOT_RUN.keys()


def test_quick_start_leads_from_a_first_event_to_a_restored_backup(processes):
    reader = Reader(processes)

    def predicts():
        return reader.server.get("/v1/decks")["items"][0]["predicted"] is not None

    reader.follow("quickstart.md#start-a-server")
    reader.follow("quickstart.md#connect-a-farm")
    summary, game = map(json.loads, reader.follow("quickstart.md#watch-it"))
    assert (summary["states"], summary["games"], summary["waiting_games"]) == (len(STATES) + 1, GAMES + 1, 0)
    assert (game["winner"], len(game["curve"])) == ("player", 1)
    assert "burn" in [deck["name"] for deck in reader.server.items("/v1/decks")]

    outcomes, versions = reader.follow("quickstart.md#retrain")
    assert "decks: promoted" in outcomes
    assert re.fullmatch(r"decks .* serving\n", versions)
    wait_for(predicts, "the deck model")
    (rates,) = map(read_csv, reader.follow("quickstart.md#rate-a-pasted-deck"))
    assert {rate["deck"] for rate in rates} == {"My Druid"}

    Path("deck.txt").write_text(reader.names["druid"])
    pasted, listed = map(json.loads, reader.follow("api.md#predictions"))
    assert pasted["rates"][0]["win_rate"] == pytest.approx(float(rates[0]["win_rate"]), abs=1e-4)
    assert (len(pasted["decks"][0]["swaps"]), len(listed["decks"])) == (5, 1)
    scored, mages = reader.follow("api.md#http-api")
    assert len(json.loads(scored)["scores"]) == 1
    assert {deck["class"] for deck in read_csv(mages)} == {"Mage"}

    reader.follow("quickstart.md#back-up")
    reader.follow("quickstart.md#roll-back")
    wait_for(lambda: not predicts(), "the rollback")
    assert "run `hearthcast nightly`" in processes.run("rate", "deck.txt", status=2).log
    reader.stop()
    reader.follow("quickstart.md#restore")
    assert reader.server.get("/v1/summary") == summary
    wait_for(predicts, "the restored deck model")

    reader.follow("store.md#excluding-a-run")
    assert reader.server.get("/v1/summary")["games"] == 41
    (snapshot,) = map(json.loads, reader.follow("store.md#snapshots"))
    assert Path(snapshot["path"]).is_file()


def test_quick_start_on_kafka_mends_a_dead_letter_and_has_no_loss_to_accept(processes, kafka):
    reader = Reader(processes, deployment := Deployment(kafka, partitions=1))
    reader.follow("quickstart.md#scale-out-with-kafka")
    deployment.send([lines([states(1, start=20_000)[0] | {"turn": "one"}])])
    wait_for(lambda: reader.server.get("/v1/summary")["rejected"], "the reject")
    reader.follow("guarantees.md#publishing-dead-letters-after-a-fix")
    wait_for(lambda: reader.server.get("/v1/summary")["states"] == len(STATES) + 1, "the mended state")
    assert reader.server.get("/v1/summary")["games"] == GAMES
    reader.stop()
    answers = reader.follow("guarantees.md#when-kafka-has-lost-something")
    assert [answer.startswith("Nothing unread is missing") for answer in answers] == [True, True]


def test_readme_scores_rates_and_publishes_to_a_server_with_nightly_runs(processes):
    reader = Reader(processes)
    assert reader.follow("nightly.md#nightly-runs-and-the-registry")[1].count("skipped") == 2
    state = json.loads(Path("docs/state.json").read_text())
    losing = json.loads(json.dumps(state).replace('"hp": 27', '"hp": 1'))
    reader.names |= {"state": state, "candidates": [losing, state]}
    *_, rates = reader.follow("README.md#use")
    assert len(read_csv(Path("scores.csv").read_text())) == len(STATES)
    assert {"", "hb_random", "face"} <= {rate["bot"] for rate in read_csv(rates)}
    assert (reader.names["best"], reader.server.get("/v1/summary")["games"]) == (1, 1)
    check_routes(reader.server.get("/openapi.json")["paths"])


def test_models_are_trained_from_files_used_and_promoted(processes):
    Path("games.jsonl").write_bytes(lines(PLAYED))
    Path("other-games.jsonl").write_bytes(lines(others := whole_games(5, start=40)))
    Path("decks.json").write_bytes(lines(DECKS))
    Path("new-decks.txt").write_text(DECKS[0]["code"])
    with Path("games.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, ["run", "player_deck", "opponent_deck", "winner"], extrasaction="ignore")
        table.writeheader()
        table.writerows(RESULTS[:300])
    reader = Reader(processes, added={"hearthcast train states": ["--folds", "1"]})

    _, _, scores, promoted = reader.follow("models.md#models")
    assert len([row["reasons"] for row in read_csv(scores)]) == sum("type" not in event for event in others)
    assert promoted.split()[1] in Path("report.html").read_text()
    _, rates, _, swaps = reader.follow("decks.md#deck-win-rates")
    assert (read_csv(rates)[0]["deck"], len(read_csv(swaps))) == (DECKS[0]["code"], 5)
