import json

from tests.recount import Recount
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


def test_store_stops_at_a_ledger_format_that_it_does_not_know(deployment, tmp_path):
    deployment.send([b"from the future"], topic=deployment.topics.ledger)
    done = hearthcast("serve", *deployment.options, "--data", tmp_path, status=2)
    assert "not in ledger format" in done.stderr
