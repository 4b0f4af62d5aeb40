import json
import shutil
from datetime import UTC, datetime, time, timedelta, timezone

import pyarrow.compute as pc
import pytest
from prometheus_client import CollectorRegistry

from hearthcast.batch.folders import identity_of, parquet_bytes
from hearthcast.batch.nightly.stores import LiveStore
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.metrics import ModelMetrics
from hearthcast.stream.process.schedule import next_run
from hearthcast.stream.registry.following import Follower
from hearthcast.stream.registry.kinds import STATES
from hearthcast.stream.registry.registry import Kind, Registry
from tests.registries import PLAIN, S3Server, plain_folder, starter_as
from tests.support import hearthcast, lines, sample, states, wait_for


class Bench:
    def __init__(self, where, folder):
        self.registry, self.folder, self.loads = Registry(where, create=True), folder, 0

    def follow(self):
        def counted(location):
            self.loads += 1
            return PLAIN.load(location)

        self.metrics = CollectorRegistry()
        return Follower(self.registry, Kind("decks", counted), ModelMetrics(self.metrics))

    def promote(self, version):
        self.registry.promote_folder(PLAIN, plain_folder(self.folder, version))

    def overwrite(self, version, weights):
        (self.registry.folder("decks", version) / "weights.txt").write(weights)

    def metric(self, name, **labels):
        return self.metrics.get_sample_value(f"hearthcast_model_{name}", {"kind": "decks", **labels})


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "models", tmp_path)


def errors(caplog):
    return [record.message for record in caplog.records if record.levelname == "ERROR"]


def test_kind_with_no_starter_has_no_model_before_a_promotion_and_after_its_rollback(bench):
    follower = bench.follow()
    assert follower.model is None
    bench.promote("a"), follower.look(0), follower.look(1)
    assert (follower.model.version, bench.loads, bench.metric("info", version="a")) == ("a", 1, 1)
    bench.registry.rollback(PLAIN), follower.look(2)
    assert (follower.model, bench.metric("info", version="a"), bench.metric("swaps_total")) == (None, None, 2)


def test_damaged_folder_is_refused_once_and_taken_when_the_fault_has_passed(bench, caplog):
    bench.promote("a")
    follower = bench.follow()
    bench.promote("b"), bench.overwrite("b", b"rot")
    for second in range(1000):
        follower.look(second)
    assert (follower.model.version, bench.metric("refusals_total"), bench.metric("stale")) == ("a", 1, 1)
    assert 5 < bench.loads < 15
    (message,) = errors(caplog)
    assert "weights.txt is damaged" in message
    bench.overwrite("b", b"b"), follower.look(1300)
    assert (follower.model.version, follower.problem, bench.metric("stale")) == ("b", None, 0)


def test_process_that_starts_on_a_damaged_folder_takes_the_model_before(bench):
    bench.promote("a"), bench.promote("b"), bench.overwrite("b", b"rot")
    assert (bench.follow().model.version, bench.metric("stale")) == ("a", 1)


@pytest.mark.parametrize("mishap", [shutil.rmtree, lambda root: (root / "decks.json").write_text("{")])
def test_lost_registry_or_damaged_pointer_leaves_the_model(bench, mishap, tmp_path, caplog):
    bench.promote("a")
    follower = bench.follow()
    mishap(tmp_path / "models"), follower.look(0), follower.look(1)
    assert (follower.model.version, bench.metric("stale"), len(errors(caplog))) == ("a", 1, 1)


def test_s3_that_goes_down_leaves_the_model(tmp_path, caplog):
    server = S3Server(tmp_path)
    try:
        bench = Bench(server.new_uri(), tmp_path)
        follower = bench.follow()
        bench.promote("a"), follower.look(0)
    finally:
        server.stop()
    follower.look(1)
    assert (follower.model.version, bench.metric("stale")) == ("a", 1)
    (message,) = errors(caplog)
    assert "cannot read s3://***@" in message
    assert "s3cr3t" not in message


def without_a_card(folder, starter, name):
    """The card keeps its name and its place among the model's features, but can no longer be in a deck."""
    table = starter.featurize.cards.table
    collectible = pc.and_(table["collectible"], pc.not_equal(table["name"], name))
    data = parquet_bytes(table.set_column(table.schema.get_field_index("collectible"), "collectible", collectible))
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["checksums"] |= identity_of({"cards.parquet": data})["checksums"]
    (folder / "cards.parquet").write_bytes(data)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def test_server_swaps_refuses_damage_and_keeps_its_card_table_through_a_restart(start, starter, tmp_path):
    serve, deck = ["serve", "--data", tmp_path / "data"], {"type": "deck", "hero": "Mage", "cards": {"Fireball": 2}}
    server = start(*serve).ready()
    server.post([*states(600), *sample("deck", 1), {**deck, "name": "before"}])
    assert server.get("/v1/drift")["model"] == starter.version
    registry = Registry(tmp_path / "data/models")
    registry.promote_folder(STATES, without_a_card(starter_as(tmp_path, "mine"), starter, "Fireball"))
    wait_for(lambda: server.get("/v1/health")["model"] == "mine", "the swap")
    assert server.get("/v1/drift")["model"] == server.http.post("/v1/score", content=lines(states(1))).json()["model"]
    assert [one["version"] for one in server.items("/v1/models") if one["serving"]] == ["mine"]
    server.post([{**deck, "name": "after"}])

    broken = starter_as(tmp_path, "broken")
    (broken / "net.safetensors").write_bytes(b"rot")
    broken.rename(tmp_path / "data/models/states/broken")
    (registry.root / "states.json").write(b'{"version": "broken", "history": ["mine", null]}')
    wait_for(lambda: server.metric("hearthcast_model_stale", kind="states"), "the refusal")
    assert server.stop() == 0
    assert server.log.count("safetensors is damaged") == 1
    server = start(*serve).ready()
    followed = server.get("/v1/registry")["kinds"][0]
    assert (followed["serving"], followed["promoted"]) == ("mine", "broken")
    assert "is damaged" in followed["problem"]
    server.post([{**deck, "name": "restarted"}])
    assert server.get("/v1/summary")["decks"] == 2


def test_server_with_one_model_folder_follows_no_registry_and_nightly_says_so(start, tmp_path):
    server = start("serve", "--data", tmp_path / "data", "--models", starter_as(tmp_path, "fixed")).ready()
    assert server.get("/v1/health")["model"] == "fixed"
    assert server.get("/v1/nightly")["runs"] == []
    with pytest.raises(HearthcastError, match="follows no registry"):
        LiveStore(server.url).registry(None)


def test_mistyped_models_option_stops_the_server(tmp_path):
    done = hearthcast("serve", "--data", tmp_path / "data", "--models", tmp_path / "modles", "--port", 0, status=2)
    assert "there is no registry at" in done.stderr
    assert "like 03:30" in hearthcast("serve", "--data", tmp_path / "data", "--nightly", "24:00", status=2).stderr


@pytest.mark.parametrize(
    ("now", "due"),
    [
        (datetime(2027, 1, 2, 3, 29, 59, tzinfo=UTC), (2027, 1, 2)),
        (datetime(2027, 1, 2, 3, 30, tzinfo=UTC), (2027, 1, 3)),
        (datetime(2027, 12, 31, 23, 59, tzinfo=UTC), (2028, 1, 1)),
        (datetime(2027, 1, 2, 22, tzinfo=timezone(timedelta(hours=-8))), (2027, 1, 4)),
    ],
)
def test_next_run_is_the_first_such_time_in_utc(now, due):
    assert next_run(time(3, 30), now) == datetime(*due, 3, 30, tzinfo=UTC)
