import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.registry import NightlyRun, last_success
from hearthcast.stream.locations import shown
from hearthcast.stream.registry.lock import LEASE_SECONDS
from hearthcast.stream.registry.pruning import ABANDONED_SECONDS, prune
from hearthcast.stream.registry.registry import ROLLBACKS, UNSET, Kind, Registry, SupersededError
from hearthcast.stream.registry.runs import KEPT_RUNS, Runs
from hearthcast.stream.registry.versions import listed
from tests.registries import PLAIN, plain_folder, starter_as
from tests.support import ROOT, hearthcast


@pytest.fixture(params=["folder", "s3"])
def where(request, tmp_path):
    return tmp_path / "models" if request.param == "folder" else request.getfixturevalue("s3").new_uri()


@pytest.fixture
def registry(where):
    return Registry(where, create=True)


@pytest.fixture
def promote(registry, tmp_path):
    return lambda version, **options: registry.promote_folder(PLAIN, plain_folder(tmp_path, version), **options)


def statuses(registry):
    return {entry.version: entry.status for entry in listed(registry)}


def much_later():
    return time.time() + ABANDONED_SECONDS + 60


def test_repeated_rollbacks_walk_back_to_no_model(registry, promote):
    for version in ("a", "b", "b", "c"):
        promote(version)
    assert statuses(registry) == {"c": "serving", "b": "rollback 1", "a": "rollback 2"}
    assert registry.pointer("states") == UNSET
    assert [registry.rollback(PLAIN) for _ in range(3)] == ["b", "a", None]
    with pytest.raises(HearthcastError, match="no earlier model"):
        registry.rollback(PLAIN)
    registry.promote(PLAIN, "c")
    assert statuses(registry) == {"c": "serving", "b": "spare", "a": "spare"}


def test_damaged_version_is_neither_promoted_nor_rolled_back_to_until_it_is_mended(registry, promote, tmp_path):
    promote("a"), promote("b")
    (registry.folder("decks", "a") / "weights.txt").write(b"rot")
    for move in (lambda: registry.promote(PLAIN, "a"), lambda: registry.rollback(PLAIN)):
        with pytest.raises(HearthcastError, match=r"weights\.txt is damaged"):
            move()
    with pytest.raises(HearthcastError, match="never overwritten"):
        registry.promote_folder(PLAIN, plain_folder(tmp_path, "b", "other weights"))
    assert registry.load(PLAIN, registry.pointer("decks").version).version == "b"
    promote("a")
    assert registry.load(PLAIN, registry.pointer("decks").version).version == "a"


def test_pointer_that_moved_is_not_promoted_over_even_if_it_moved_back(registry, promote):
    promote("a")
    compared = registry.pointer("decks")
    promote("b"), registry.rollback(PLAIN)
    with pytest.raises(SupersededError):
        promote("c", over=compared)
    assert registry.pointer("decks").version == "a"


def test_writers_at_once_lose_no_promotion_and_only_one_wins_a_comparison(registry, promote):
    def over_nothing(version):
        try:
            return promote(version, over=UNSET)
        except SupersededError:
            return None

    with ThreadPoolExecutor(4) as pool:
        (winner,) = filter(None, pool.map(over_nothing, "abcd"))
        list(pool.map(promote, "efgh"))
    pointer = registry.pointer("decks")
    assert sorted([pointer.version, *pointer.history[:3]]) == list("efgh")
    assert pointer.history[3:] == [winner, None]


def test_pruning_keeps_what_serves_what_rollback_reaches_and_three_more(registry, promote):
    versions = [promote(f"v{number:02}") for number in range(ROLLBACKS + 6)]
    prune(registry)
    assert sorted(registry.folders("decks")) == versions[2:]
    assert [registry.rollback(PLAIN) for _ in range(ROLLBACKS)] == versions[-2::-1][:ROLLBACKS]
    prune(registry, much_later())
    assert sorted(registry.folders("decks")) == [versions[5], *versions[-3:]]


def test_pruning_spares_an_upload_in_progress_and_clears_an_abandoned_one(registry, promote, tmp_path):
    def load_while_others_work(location):
        if "uploading" in str(location):
            for number in range(4):
                (registry.folder("decks", f"z{number}") / "manifest.json").write(b"{}")
            prune(registry)
        return PLAIN.load(location)

    (registry.folder("decks", "killed") / "weights.txt").write(b"half")
    registry.promote_folder(Kind("decks", load_while_others_work), plain_folder(tmp_path, "uploading"))
    assert sorted(registry.folders("decks")) == ["killed", "uploading", "z1", "z2", "z3"]
    assert "killed" not in statuses(registry)
    prune(registry, much_later())
    assert sorted(registry.folders("decks")) == ["uploading", "z1", "z2", "z3"]


KILLED_WRITER = """
import os, signal, sys
from hearthcast.stream.registry.registry import Kind, Registry
renames = iter(range(int(sys.argv[3])))
def die_at_a_rename(event, arguments):
    if event == "os.rename" and str(arguments[1]).startswith(sys.argv[1]) and next(renames, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die_at_a_rename)
from hearthcast.stream.folders import read_folder, Folder
Registry(sys.argv[1]).promote_folder(Kind("decks", lambda at: read_folder(at, "decks", Folder)[0]), sys.argv[2])
"""


def test_writer_killed_at_any_step_leaves_the_old_model_and_nothing_that_lasts(tmp_path):
    new = plain_folder(tmp_path, "new")
    for step in range(20):
        registry = Registry(root := tmp_path / f"models-{step}", create=True)
        registry.promote_folder(PLAIN, plain_folder(tmp_path, "old"))
        status = subprocess.run([sys.executable, "-c", KILLED_WRITER, root, new, str(step)], cwd=ROOT).returncode
        if status == 0:
            break
        assert status == -signal.SIGKILL
        assert registry.pointer("decks").version == "old"
        assert all(registry.load(PLAIN, version) for version in statuses(registry))
        for claim in (root / "locks").iterdir():
            os.utime(claim, (time.time() - LEASE_SECONDS - 5,) * 2)
        prune(registry, much_later())
        registry.promote_folder(PLAIN, new)
        assert statuses(registry) == {"new": "serving", "old": "rollback 1"}
        assert [*root.rglob(".*"), *(root / "locks").iterdir()] == []
    assert (step, registry.pointer("decks").version) == (7, "new")


def test_s3_gets_the_manifest_last_and_then_the_pointer_in_one_put(s3, tmp_path):
    registry = Registry(s3.new_uri(), create=True)
    registry.promote_folder(PLAIN, plain_folder(tmp_path, "a"))
    writes = re.findall(rf"(PUT|POST) /{registry.root.path}/(decks\S*(?:txt|json)\S*)", s3.log.read_text())
    files = ["decks/a/weights.txt", "decks/a/cards.txt", "decks/a/manifest.json", "decks.json"]
    assert writes == [("PUT", file) for file in files]


@pytest.mark.parametrize("name", ["..", "../a", "a/b", ".hidden", "a\n", ""])
def test_version_that_is_no_name_is_refused(name, tmp_path):
    registry = Registry(tmp_path / "models", create=True)
    with pytest.raises(HearthcastError, match="not a version's name"):
        registry.promote(PLAIN, name)
    with pytest.raises(HearthcastError, match="not a version's name"):
        registry.promote_folder(PLAIN, plain_folder(tmp_path, name, "weights"))


def test_only_a_registry_or_an_empty_folder_opens(where, tmp_path):
    with pytest.raises(HearthcastError, match="there is no registry"):
        Registry(where)
    assert Registry(where, create=True).id == Registry(where).id
    (tmp_path / "empty").mkdir()
    assert Registry(tmp_path / "empty").pointer("states") == UNSET
    with pytest.raises(HearthcastError, match="neither a registry"):
        Registry(tmp_path, create=True)


def test_secrets_stay_out_of_messages(s3):
    good = s3.new_uri()
    faulty = [good, good + "&token=s3cr3t", good.replace("%2F", "/"), "x" + good]
    for uri in faulty:
        with pytest.raises(HearthcastError, match=r"s3://\*\*\*@") as error:
            Registry(uri)
        assert not re.search("s3cr3t|farm-key", str(error.value))
    assert shown("/srv/a@b?c=d") == "/srv/a@b?c=d"
    assert shown("abfs://box/models?sig=s3cr3t&region=eu") == "abfs://box/models?sig=***&region=eu"


def test_old_reports_are_pruned_but_the_last_success_is_kept(tmp_path):
    runs = Runs(registry := Registry(tmp_path, create=True))
    for number in range(KEPT_RUNS + 5):
        runs.add(NightlyRun(f"20270101T{number:012}Z", datetime.now(UTC), number, [], "no" if number > 1 else None), "")
    runs.prune()
    kept = Runs(registry).newest_first
    assert len(kept) == len(list(tmp_path.glob("nightly/*.html"))) == KEPT_RUNS + 1
    assert last_success(kept).seconds == 1


def test_commands_promote_list_show_and_roll_back(tmp_path):
    def models(*arguments, status=0):
        return hearthcast("models", *arguments, "--data", tmp_path / "data", status=status)

    assert "models init" in models("list", status=2).stderr
    assert "Promoted mine as the model of states" in models("promote", starter_as(tmp_path, "mine")).stdout
    assert json.loads(models("show").stdout)["version"] == "mine"
    Registry(tmp_path / "data/models").promote_folder(PLAIN, plain_folder(tmp_path, "theirs"))
    assert re.fullmatch(r"states +mine .* serving\ndecks +theirs .* serving\n", models("list").stdout)
    assert json.loads(models("show", "theirs").stdout)["kind"] == "decks"
    assert "not a version's name" in models("show", "../..", status=2).stderr
    assert "--kind states or --kind decks" in models("rollback", status=2).stderr
    assert "back to the starter" in models("rollback", "--kind", "states").stdout
    models("promote", "mine")
    assert [one["status"] for one in json.loads(models("list", "--json", "--kind", "states").stdout)] == ["serving"]
