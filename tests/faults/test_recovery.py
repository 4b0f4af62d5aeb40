"""Backups, and dead letters that are published again."""

import json
import zipfile

import pytest
from kafka import TopicPartition

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.encoding.arrow import arrow_stream
from hearthcast.stream.encoding.dead_letters import payload_fields
from hearthcast.stream.kafka.cluster import administering
from hearthcast.stream.registry.kinds import STATES
from hearthcast.stream.registry.registry import Registry
from hearthcast.stream.store.backups import restore_backup
from tests.recount import Recount
from tests.registries import starter_as
from tests.services import Deployment
from tests.support import line, lines, states, table_of, wait_for, whole_games


def test_backup_of_a_running_or_a_stopped_store_restores_its_counts_sample_and_model(processes, tmp_path):
    data, events = tmp_path / "data", whole_games(30)
    Registry(data / "models", create=True).promote_folder(STATES, starter_as(tmp_path, "kept"))
    server = processes.service("serve", "--data", data).ready()
    server.post(events[:400])
    processes.run("backup", tmp_path / "running.zip", "--url", server.url)
    server.post(events[400:])
    server.process.kill()
    server.process.wait()
    processes.run("backup", tmp_path / "stopped.zip", "--data", data)
    assert "never overwritten" in processes.run("backup", tmp_path / "stopped.zip", "--data", data, status=2).log

    for name, held in (("running", events[:400]), ("stopped", events)):
        processes.run("restore", tmp_path / f"{name}.zip", "--data", tmp_path / name)
        restored = processes.service("serve", "--data", tmp_path / name).ready()
        Recount(held).check(restored)
        assert restored.get("/v1/health")["model"] == "kept"
        restored.post(events)
        Recount(events).check(restored)
        assert restored.get("/v1/drift")["states"] == len(Recount(events).states)

    with pytest.raises(HearthcastError, match="is not empty"):
        restore_backup(tmp_path / "running.zip", data)
    whole = (tmp_path / "running.zip").read_bytes()
    zipfile.ZipFile(other := tmp_path / "other.zip", "w").close()
    for damaged in (whole[:-100], whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:], other.read_bytes()):
        other.write_bytes(damaged)
        with pytest.raises(HearthcastError, match="is not a whole file"):
            restore_backup(other, tmp_path / "new")
        assert not (tmp_path / "new").exists()


def test_dead_letters_of_every_form_are_exported_whole_and_count_once_they_are_fixed(kafka, processes, tmp_path):
    deployment, some = Deployment(kafka, partitions=1), states(5)
    # Quotes double in size inside a letter, so this record fits in a message and its letter does not.
    large = {**some[1], "turn": "one", "padding": '"' * 300_000}
    deck = {"type": "deck", "name": "burn", "hero": "Mage", "cards": {"Firebal": 2}}
    rows = table_of([{**some[2], "turn": None}, some[3]])
    cut_short = arrow_stream(table_of([some[4]]))
    deployment.send([lines([{**some[0], "turn": "one"}, large, deck]), arrow_stream(rows), cut_short[:-200]])
    processes.service("worker", *deployment.options)
    store = processes.service("serve", *deployment.options, "--data", tmp_path / "data").ready()
    wait_for(lambda: len(deployment.read(deployment.topics.dead_letters)) == 5, "all five letters")

    letters = list(map(json.loads, processes.run("dead-letters", *deployment.options).output.splitlines()))
    assert [letter["truncated"] for letter in letters] == [False] * 5
    assert letters[1]["payload"] == line(large).decode()
    assert letters[4]["origin"] == {**letters[0]["origin"], "record": 3, "line": None}
    for letter in letters[:3]:
        letter["payload"] = json.dumps({**json.loads(letter["payload"]), "turn": 1})
    letters[4]["payload"] = letters[4]["payload"].replace("Firebal", "Fireball")
    mended = {**letters[3], **payload_fields(cut_short)}
    (file := tmp_path / "fixed.jsonl").write_bytes(
        lines([*letters, mended, {**letters[0], "truncated": True}, some[0]])
    )

    report = processes.run("publish", "--dead-letters", file, *deployment.options, status=1).log
    for problem in (":4: letter not sent: not a valid Arrow", ":7: letter not sent: it is truncated", ":8: letter"):
        assert f"{file}{problem}" in report
    summary = {"states": 5, "games": 0, "decks": 1, "rejected": 5, "waiting_games": 0}
    wait_for(lambda: store.get("/v1/summary") == summary, "the fixed records")
    assert sorted(int(score[2]) for score in deployment.scores()) == sorted(one["gamestate_id"] for one in some)

    with administering(deployment.settings) as admin:
        admin.delete_records({TopicPartition(deployment.topics.events, 0): 1})
    deployment.send([b"junk"], topic=deployment.topics.dead_letters)
    export = processes.run("dead-letters", *deployment.options, status=1)
    assert f"no longer at {deployment.topics.events}/0/0" in export.log
    assert "is not a dead letter" in export.log
    assert [json.loads(text)["truncated"] for text in export.output.splitlines()].count(True) == 1
