"""Back-pressure, over real connections. The app is a small one, whose work lasts until the test lets it end."""

import asyncio
import http.client
import socket
import threading
from contextlib import ExitStack, suppress

import httpx
import pytest
import uvicorn
from fastapi import FastAPI, Request, Response

from hearthcast.stream.api import connections
from hearthcast.stream.api.client import post_events
from hearthcast.stream.api.load import Limits, Load
from hearthcast.stream.process.addresses import listen, url_of
from tests.support import wait_for

MIB = 2**20
LARGE = bytes(range(256)) * 2**17


class Server:
    def __init__(self, ending, **limits):
        self.ending, self.may_work, self.begun = ending, threading.Event(), 0
        app = FastAPI()

        @app.post("/v1/events")
        async def work(request: Request):
            self.begun += 1
            while not self.may_work.is_set():
                await asyncio.sleep(0.01)
            return {"rejects": [], "size": len(await request.body())}

        app.api_route("/large", methods=["GET", "POST"], operation_id="large")(lambda: Response(LARGE))
        app.get("/small")(lambda: "small")
        app.get("/livez")(lambda: "OK")
        self.load = Load(app, Limits(**{"slow_seconds": 600, "reader_seconds": 600} | limits))
        listener = ending.enter_context(listen("127.0.0.1", [0]))
        self.address, self.url = listener.getsockname(), url_of(listener)
        server = uvicorn.Server(uvicorn.Config(self.load, http=connections.Connection, lifespan="off", log_config=None))
        self._server, self._thread = server, threading.Thread(target=server.run, args=[[listener]], daemon=True)
        self._thread.start()
        ending.callback(self.stop)
        ending.callback(self.may_work.set)
        self.http = ending.enter_context(httpx.Client(base_url=self.url, timeout=60, verify=False, trust_env=False))

    def stop(self):
        self._server.should_exit = True
        self._thread.join(60)
        assert not self._thread.is_alive()

    def send(self, data):
        connection = self.ending.enter_context(socket.create_connection(self.address, 60))
        connection.sendall(data)
        return connection

    def upload(self, size, sent=None):
        head = b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % size
        return self.send(head + b" " * (size if sent is None else sent))

    def post(self, size):
        return self.http.post("/v1/events", content=b" " * size)

    def wait_for_free_bytes(self, size):
        wait_for(lambda: self.load._bodies.free == size, f"{size} free bytes")


@pytest.fixture
def serve():
    with ExitStack() as ending:
        yield lambda **limits: Server(ending, **limits)


def status_on(connection):
    answer = http.client.HTTPResponse(connection)
    answer.begin()
    with answer:
        return answer.status


def test_full_lane_gives_429_which_our_client_waits_out_while_others_are_served(serve, caplog):
    server = serve(scoring_turns=1, waiting=2, all_body_bytes=MIB)
    taken = [server.upload(10) for _ in range(3)]
    server.wait_for_free_bytes(MIB - 30)
    refused = server.post(10)
    assert (refused.status_code, refused.headers["retry-after"], server.begun) == (429, "1", 1)
    assert [server.http.get(path).status_code for path in ("/small", "/livez")] == [200, 200]

    caplog.set_level("INFO", "hearthcast")
    threading.Thread(target=lambda: wait_for(lambda: "busy" in caplog.text, "a 429") and server.may_work.set()).start()
    assert post_events(server.url, b"{}") == []
    assert [status_on(one) for one in taken] == [200] * 3
    assert server.begun == 4


def test_bodies_together_never_exceed_their_room_and_give_it_all_back(serve):
    server = serve(all_body_bytes=4 * MIB)
    first, abandoned = server.upload(2 * MIB), server.upload(2 * MIB, sent=MIB)
    server.wait_for_free_bytes(MIB)
    assert server.post(MIB + 1).status_code == 429
    abandoned.close()
    server.may_work.set()
    assert status_on(first) == 200
    server.wait_for_free_bytes(4 * MIB)
    assert server.post(4 * MIB).json()["size"] == 4 * MIB


def test_unfinished_uploads_hold_no_turn(serve):
    server = serve(scoring_turns=1, waiting=0, all_body_bytes=MIB)
    server.may_work.set()
    slow = [server.upload(2, sent=1) for _ in range(50)]
    server.wait_for_free_bytes(MIB - 50)
    assert server.post(10).status_code == 200
    slow[0].sendall(b" ")
    assert status_on(slow[0]) == 200


def test_slow_uploads_may_hold_only_half_of_the_room():
    """With the loop's clock in the test's hands."""

    async def upload(size):
        loop, sent = asyncio.get_running_loop(), []
        loop.time = lambda: now[0]

        async def receive():
            now[0] += 4
            return {"type": "http.request", "body": b" " * size * (now[0] == 4), "more_body": now[0] < 12}

        async def send(message):
            sent.append(message)

        now, headers = [0], [(b"content-length", b"%d" % size)]
        scope = {"type": "http", "method": "POST", "path": "/", "headers": headers, "state": {}}
        await Load(Response(), Limits(all_body_bytes=100))(scope, receive, send)
        return sent[0]["status"]

    assert [asyncio.run(upload(size)) for size in (40, 60)] == [200, 429]


def test_stalled_upload_is_given_up(serve):
    assert status_on(serve(slow_seconds=0.05).upload(2, sent=1)) == 408


def test_oversized_body_is_refused_by_its_length_or_as_it_comes(serve):
    server = serve(body_bytes=MIB)
    server.may_work.set()
    assert status_on(server.upload(MIB + 1, sent=0)) == 413
    assert server.http.post("/v1/events", content=iter([b" " * MIB, b" "])).status_code == 413
    assert server.http.post("/v1/events", content=iter([b" " * MIB])).status_code == 200


def test_unread_large_answer_holds_back_only_other_large_reads(serve):
    server = serve(all_answer_bytes=len(LARGE))
    idle = server.send(b"GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert idle.recv(12) == b"HTTP/1.1 200"
    assert [server.http.get(path).status_code for path in ("/large", "/small")] == [429, 200]
    assert server.http.post("/large").content == LARGE
    idle.close()
    wait_for(lambda: server.http.get("/large").content == LARGE, "room for the answer")


def test_reader_that_takes_nothing_of_a_large_answer_loses_its_room(serve):
    server = serve(all_answer_bytes=len(LARGE), reader_seconds=0.05)
    assert server.send(b"GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n").recv(12) == b"HTTP/1.1 200"
    wait_for(lambda: server.load._answers.free == len(LARGE), "the room")


def test_reader_that_takes_nothing_does_not_keep_the_server_from_stopping(serve, monkeypatch):
    monkeypatch.setattr(connections, "LAST_SECONDS", 0.05)
    server = serve()
    assert server.send(b"GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n").recv(12) == b"HTTP/1.1 200"
    server.stop()


def test_endless_head_loses_its_connection(serve):
    server = serve()
    assert server.http.get("/small", headers={"X-Long": "x" * 100_000}).status_code == 200
    connection = server.send(b"GET /small HTTP/1.1\r\nX-Long: ")
    with pytest.raises(ConnectionError):
        connection.sendall(b"x" * 64 * MIB)


@pytest.mark.parametrize("head", [b"", b"GET /small HTTP/1.1\r\n"])
def test_late_head_loses_its_connection(serve, monkeypatch, head):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 0.05)
    with suppress(ConnectionError):
        assert serve().send(head).recv(1) == b""
