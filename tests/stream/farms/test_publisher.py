import json
import pickle
import queue
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from hearthstone.enums import PlayState
from kafka import KafkaAdminClient

from deploy.kafka.broker import free_port
from hearthcast.stream import BadEventError, DeliveryError, HearthcastError, Publisher, RejectedError
from hearthcast.stream.farms.checking import checked
from tests.services import Service
from tests.stream.farms.recorded import POSITIONS, game_of
from tests.support import ROOT, decoded, lines, rows, states, wait_for, whole_games

TOKEN = "write-0123456789abcdef"
NEVER = 3600


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    service = Service(folder, "serve", "--data", folder / "data", env={"HEARTHCAST_WRITE_TOKEN": TOKEN}, token=TOKEN)
    yield service.ready()
    service.stop()


@pytest.fixture
def puppet():
    """A server that notes each body, and holds its answer until the test gives it a status."""
    bodies, statuses = [], queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(statuses.get(timeout=90))
            self.end_headers()
            self.wfile.write(b'{"rejects":[]}')

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        answer = lambda *some: list(map(statuses.put, some))  # noqa: E731
        yield SimpleNamespace(url=f"http://127.0.0.1:{http.server_port}", bodies=bodies, answer=answer)
        http.shutdown()


def to_kafka(deployment, **settings):
    return Publisher(deployment.settings.kafka, topic_prefix=deployment.topics.prefix, partitions=4, **settings)


def on_topic(deployment):
    return decoded(*(message.value for message in deployment.read(deployment.topics.events)))


def result(game, winner="player", run="default"):
    return {"type": "result", "run": run, "game_id": str(game), "winner": winner}


def test_threads_share_a_publisher_and_each_game_arrives_once_in_order_on_one_partition(deployment):
    def play(thread):
        for number, state in enumerate(states(120)):
            publisher.publish(state | {"game_id": f"{thread}-{number // 40}", "gamestate_id": number})

    with to_kafka(deployment, buffer_bytes=100_000) as publisher, ThreadPoolExecutor(4) as pool:
        list(pool.map(play, range(4)))
    messages = deployment.read(deployment.topics.events)
    games = {}
    for state in decoded(*(message.value for message in messages)).states.to_pylist():
        games.setdefault(state["game_id"], []).append(
            (messages[state["message"]].partition, int(state["gamestate_id"]))
        )
    assert (publisher.delivered, len(games)) == (480, 12)
    for game, arrived in games.items():
        assert arrived == [(arrived[0][0], int(game[-1]) * 40 + number) for number in range(40)]
    assert len({message.partition for message in messages}) > 1


def test_quiet_farms_events_are_sent_as_they_were_given_without_the_bad_one(deployment):
    first, second = states(2)
    expected = rows(decoded(lines([first, second])).states)
    with to_kafka(deployment) as publisher:
        publisher.publish(first)
        first["player"]["hero"]["hp"] = "dead"
        first["player"]["hand"].clear()
        with pytest.raises(BadEventError, match=r"player\.hero\.hp"):
            publisher.publish(first)
        publisher.publish(second)
        wait_for(lambda: publisher.delivered == 2, "the states to be sent with no flush")
    assert rows(on_topic(deployment).states) == expected
    with pytest.raises(HearthcastError, match="closed"):
        publisher.publish(second)


def test_message_that_kafka_refuses_stops_the_publisher_which_says_what_was_not_delivered(deployment):
    layout = {"num_partitions": 4, "replication_factor": 1, "configs": {"max.message.bytes": "2000"}}
    with closing(KafkaAdminClient(**deployment.settings.client_config())) as admin:
        admin.create_topics({deployment.topics.events: layout})
        admin.wait_for_topics([deployment.topics.events])
        publisher = to_kafka(deployment, linger=NEVER)
        assert deployment.topics.scores not in admin.list_topics(), "a farm's login may be allowed only the events"
    publisher.publish(result(1))
    publisher.flush()
    for state in states(50):
        publisher.publish(state)
    with pytest.raises(DeliveryError, match=r"MessageSizeTooLarge.*delivered: 1, undelivered: 50") as raised:
        publisher.close()
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.delivered, error.undelivered) == (1, [checked(state)[0] for state in states(50)])
    assert (len((arrived := on_topic(deployment)).results), len(arrived.states)) == (1, 0)


def test_server_stores_whole_games_and_its_reject_is_raised_with_the_event(server, monkeypatch):
    monkeypatch.setenv("HEARTHCAST_TOKEN", TOKEN)
    monkeypatch.setenv("HEARTHCAST_KAFKA", "127.0.0.1:1")
    events, before = whole_games(5), server.get("/v1/summary")
    with Publisher(url=server.url) as publisher:
        for event in [*events, result(1, run="twice"), result(1, "draw", "twice"), result(2, run="twice")]:
            publisher.publish(event)
        with pytest.raises(RejectedError, match="rejected 1 of the events") as raised:
            publisher.flush()
        publisher.publish(result(3, run="twice"))
    ((event, reason, _),) = raised.value.rejects
    assert (event, reason) == (result(1, "draw", "twice"), "conflict")
    added = {name: server.get("/v1/summary")[name] - before[name] for name in ("states", "games")}
    assert added == {"states": sum("turn" in event for event in events), "games": 8}


def test_wrong_token_fails_the_first_message_and_is_not_repeated(server):
    with pytest.raises(DeliveryError, match="401") as raised, Publisher(url=server.url, token=TOKEN[::-1]) as publisher:
        publisher.publish(result(1))
    assert raised.value.undelivered == [result(1)]
    assert TOKEN[::-1] not in str(raised.value)


def test_full_buffer_blocks_the_farm_and_a_failure_then_accounts_for_every_event(puppet):
    given = []

    def farm():
        with Publisher(url=puppet.url, buffer_bytes=10 * checked(result(1000))[1], linger=NEVER) as publisher:
            for game in range(1000, 9999):
                given.append(result(game))
                publisher.publish(given[-1])

    with ThreadPoolExecutor() as pool:
        farming = pool.submit(farm)
        wait_for(lambda: len(given) > 10, "the buffer to fill")
        puppet.answer(200)
        wait_for(lambda: len(puppet.bodies) == 2, "the second message")
        puppet.answer(500)
        error = farming.exception(90)
    assert isinstance(error, DeliveryError)
    assert error.delivered == puppet.bodies[0].count(b"\n")
    assert error.undelivered == given[error.delivered :]
    assert len(error.undelivered) <= 11


def test_batch_that_fails_halfway_lists_only_the_messages_that_failed(puppet):
    puppet.answer(200, 500)
    publisher = Publisher(url=puppet.url, linger=NEVER)
    for event in (result(1), *states(3), result(2)):
        publisher.publish(event)
    with pytest.raises(DeliveryError) as raised:
        publisher.close()
    assert (raised.value.delivered, raised.value.undelivered) == (3, [result(1), result(2)])


def test_failure_of_one_publisher_does_not_hide_that_of_another(puppet):
    def mirror():
        with Publisher(url=puppet.url, linger=NEVER) as outer, Publisher(url=puppet.url) as inner:
            outer.publish(result(1))
            inner.publish(result(2))

    puppet.answer(500, 500)
    with pytest.raises(DeliveryError) as raised:
        mirror()
    assert (raised.value.undelivered, raised.value.__context__.undelivered) == ([result(1)], [result(2)])


def test_busy_or_restarting_server_is_waited_out(puppet):
    puppet.answer(429, 200, 503, 200)
    with Publisher(url=puppet.url) as publisher:
        for game in (1, 2):
            publisher.publish(result(game))
            publisher.flush()
    assert [decoded(body).results["game_id"].to_pylist() for body in puppet.bodies] == [["1"], ["1"], ["2"], ["2"]]


def test_server_that_never_answered_is_not_waited_for():
    publisher = Publisher(url=f"http://127.0.0.1:{free_port()}", timeout=NEVER)
    publisher.publish(result(1))
    with pytest.raises(DeliveryError, match="refused"):
        publisher.close()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "give either kafka= or url="),
        ({"kafka": "127.0.0.1:1", "url": "http://127.0.0.1:1"}, "give either"),
        ({"kafka": "http://127.0.0.1:1"}, "give the address of a server as url="),
        ({"url": "127.0.0.1:1"}, "must be like http://"),
        ({"url": "http://127.0.0.1:1", "token": "short"}, "16 or more"),
        ({"url": "http://127.0.0.1:1", "linger": -1}, "linger must be"),
        ({"kafka": "127.0.0.1:1", "tls_ca": "absent.pem"}, "absent.pem"),
        ({"kafka": "127.0.0.1:1", "sasl_mechanism": "plain"}, "SASL needs all"),
        ({"kafka": "127.0.0.1:1", "prefix": "x"}, "no setting 'prefix'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_setting_is_named(settings, message):
    with pytest.raises((HearthcastError, TypeError), match=message):
        Publisher(**settings)


FARM = """
import multiprocessing, pickle, sys
from hearthcast.stream import HearthcastError, Publisher, fireplace

def child():
    for misuse in (lambda: inherited.publish(state), lambda: pickle.dumps(inherited)):
        try:
            misuse()
        except HearthcastError as error:
            print(error, flush=True)
    Publisher().publish(state | {"game_id": "child"})

state, inherited = pickle.load(sys.stdin.buffer), Publisher()
inherited.publish(state | {"game_id": "before"})
inherited.flush()
process = multiprocessing.get_context("fork").Process(target=child)
process.start()
process.join()
print(sorted({"torch", "numba", "duckdb", "fireplace"} & set(sys.modules)))
inherited.publish(state | {"game_id": "after"})
"""


def test_forking_farm_that_never_closes_loses_nothing_and_loads_no_heavy_library(deployment, monkeypatch):
    for name, value in zip(deployment.options[::2], deployment.options[1::2], strict=True):
        monkeypatch.setenv("HEARTHCAST_" + name[2:].upper().replace("-", "_"), str(value))
    done = subprocess.run(
        [sys.executable, "-c", FARM], input=pickle.dumps(*states(1)), capture_output=True, timeout=300
    )
    refusal = "a Publisher works only in the process that made it; make one in each process"
    assert done.stdout.decode().splitlines() == [refusal, refusal, "[]"], done.stderr.decode()
    assert sorted(on_topic(deployment).states["game_id"].to_pylist()) == ["after", "before", "child"]


def test_examples_of_the_manual_run(server, monkeypatch, tmp_path):
    class GameOver(Exception):
        pass

    def play_turn(game):
        game.turn += 1
        if game.turn > 3:
            game.player1.playstate = PlayState.WON
            raise GameOver

    def run(example, url=server.url):
        names = {"state": json.loads(state), "game": game, "play_turn": play_turn, "GameOver": GameOver}
        exec(example.replace("http://127.0.0.1:8484", url), names)
        return names

    monkeypatch.setenv("HEARTHCAST_TOKEN", TOKEN)
    monkeypatch.chdir(tmp_path)
    state = re.search(r"```json\n(.*?)```", (ROOT / "docs/events.md").read_text(), re.S)[1]
    publishing, saving, scoring, recording = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/farms.md").read_text(), re.S
    )
    game = game_of(POSITIONS[0])
    game.turn = 1

    assert run(publishing)["publisher"].delivered == 2
    run(saving, f"http://127.0.0.1:{free_port()}")
    assert rows(decoded((tmp_path / "undelivered.jsonl").read_bytes()).states) == rows(decoded(state.encode()).states)
    assert run(scoring)["best"] == 1
    run(recording)
    summary = server.get("/v1/summary", run="tuesday")
    assert (summary["states"], summary["games"], summary["decks"]) == (3, 1, 2)
