import json
import subprocess

import httpx

from deploy.kafka.broker import free_port
from tests.recount import Recount
from tests.services import program
from tests.support import hearthcast, line, lines, wait_for, whole_games


def test_counts_equal_a_recount_through_repeats_and_a_killed_store(deployment, start, tmp_path):
    events, serve = whole_games(300), ["serve", *deployment.options, "--data", tmp_path / "data"]
    worker, store = start("worker", *deployment.options), start(*serve).ready()
    deployment.send([(b"%d" % event.get("game_id", 0), line(event)) for event in events[::-1][:3000]] + [b"junk"])
    wait_for(lambda: store.get("/v1/summary")["rejected"], "the store to start")
    assert store.http.post("/v1/events", content=b"{}").status_code == 409
    store.process.kill()
    store = start(*serve)
    for _ in range(2):
        hearthcast("publish", "-", *deployment.options, input=lines(events))
    recount = Recount(events, rejected=1)
    wait_for(lambda: worker.metric("hearthcast_decks_total") == 240, "the worker to finish")
    wait_for(lambda: store.ready().get("/v1/summary") == recount.summary, "the store to catch up")
    wait_for(lambda: store.metric("hearthcast_store_lag_messages") == 0, "no lag")
    recount.check(store)
    (letter,) = (json.loads(message.value)["origin"] for message in deployment.read(deployment.topics.dead_letters))
    assert store.items("/v1/rejects")[0]["origin"] == "{topic}/{partition}/{offset}".format(**letter)
    assert store.stop() == 0


def test_prometheus_scrapes_a_worker_and_the_store(deployment, start, tmp_path):
    events, address = whole_games(40), f"127.0.0.1:{free_port()}"
    count = len(Recount(events).states)
    services = {
        "worker": start("worker", *deployment.options, "--sample-share", 0.5),
        "store": start("serve", *deployment.options, "--data", tmp_path / "data"),
    }
    jobs = [{"job_name": job, "static_configs": [{"targets": [one.url[7:]]}]} for job, one in services.items()]
    (tmp_path / "scrape.yml").write_text(json.dumps({"global": {"scrape_interval": "2s"}, "scrape_configs": jobs}))
    command = [program("prometheus"), "--config.file=scrape.yml", f"--web.listen-address={address}"]

    def query(expression):
        try:
            answer = httpx.get(f"http://{address}/api/v1/query", params={"query": expression})
        except httpx.TransportError:
            return []
        return [float(one["value"][1]) for one in answer.json()["data"]["result"]] if answer.is_success else []

    with subprocess.Popen([*command, "--storage.tsdb.path=tsdb"], cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            deployment.send([lines(events[start : start + 100]) for start in range(0, len(events), 100)])
            for total in ('hearthcast_states_total{job="worker"}', 'hearthcast_live_states{job="store"}'):
                wait_for(lambda total=total: query(total) == [count], total)
            assert 0 < services["store"].get("/v1/health")["sampled_states"] < count
            assert query("up") == [1, 1]
            for name in ("publish_to_score", "publish_to_store", "store_commit_duration", "request_duration"):
                slowest = f"histogram_quantile(0.99, sum by (le) (hearthcast_{name}_seconds_bucket))"
                assert wait_for(lambda slowest=slowest: query(slowest), slowest)[0] > 0
            assert query("hearthcast_store_size_bytes")[0] > 10_000
            assert 0.6 < query("hearthcast_live_auc")[0] < 1
        finally:
            server.terminate()
    for service in services.values():
        exposition = service.http.get("/metrics").content
        checked = subprocess.run([program("promtool"), "check", "metrics"], input=exposition, capture_output=True)
        assert (checked.returncode, checked.stderr) == (0, b"")


def test_store_stops_at_a_ledger_format_that_it_does_not_know(deployment, tmp_path):
    deployment.send([b"from the future"], topic=deployment.topics.ledger)
    done = hearthcast("serve", *deployment.options, "--data", tmp_path, status=2)
    assert "not in ledger format" in done.stderr
