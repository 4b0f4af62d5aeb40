"""Addresses, tokens, and our own clients."""

import os
import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.api import client
from hearthcast.stream.api.client import answer_of, post_events
from hearthcast.stream.process.addresses import is_loopback, listen, url_of
from hearthcast.stream.process.schedule import Schedule
from tests.services import Service, bearer
from tests.support import hearthcast, line, lines, states

READ, WRITE, WRONG = "read-0123456789abcdef", "write-0123456789abcdef", "wrong-0123456789abcdef"
FRIEND = "https://charts.example"
RESULT = line({"type": "result", "game_id": 1, "winner": "draw"})
OPEN = {("GET", "/livez"), ("GET", "/readyz"), ("GET", "/metrics"), ("DELETE", "/v1/session")}
STORING_NOTHING = {("POST", "/v1/score"), ("POST", "/v1/rate"), ("POST", "/v1/session")}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    tokens = {"HEARTHCAST_READ_TOKEN": READ + "\n", "HEARTHCAST_WRITE_TOKEN": WRITE}
    options = ["--data", folder / "data", "--host", "0.0.0.0", "--allow-origin", FRIEND]
    server = Service(folder, "serve", *options, env=tokens, token=WRITE).ready()
    server.data = folder / "data"
    yield server
    shown = [server.http.get(path).text for path in ("/metrics", "/openapi.json", "/v1/health", "/v1/nightly/latest")]
    shown.append((server.data / "owner.txt").read_text())
    assert server.stop() == 0
    assert not re.search("0123456789abcdef|Traceback", "".join([*shown, server.log]))


def status(server, method, path, **headers):
    with server.http.stream(method, path, headers={"Authorization": "", **headers}) as answer:
        return answer.status_code


def test_stranger_may_sign_out_but_upload_nothing(guarded):
    answers = [
        guarded.http.request("DELETE", "/v1/session", headers={"Authorization": ""}, content=body)
        for body in (None, b"x")
    ]
    assert [answer.status_code for answer in answers] == [204, 401]


def test_every_route_needs_its_right_and_so_does_one_that_is_not_there_yet(guarded):
    paths = guarded.get("/openapi.json")["paths"]
    routes = {(method.upper(), re.sub(r"{\w+}", "x", path)) for path in paths for method in paths[path]}
    assert routes > OPEN | STORING_NOTHING
    others = {("GET", "/openapi.json"), ("GET", "/v2/new"), ("PATCH", "/v2/new"), ("POST", "/metrics"), ("PUT", "/")}
    cookie = httpx.post(f"{guarded.url}/v1/session", headers=bearer(WRITE), trust_env=False).headers["set-cookie"]
    senders = [{}, bearer(WRONG), bearer(READ), {"Cookie": cookie.partition(";")[0]}, bearer(WRITE)]
    for route in sorted(routes | others):
        found = []
        for headers in senders:
            guarded.http.cookies.clear()
            found.append(code if (code := status(guarded, *route, **headers)) in (401, 403) else None)
        reads = route[0] == "GET" or route in STORING_NOTHING
        expected = [401, 401, None, None, None] if reads else [401, 401, 403, 403, None]
        assert found == ([None] * 5 if route in OPEN else expected), route
    guarded.http.cookies.clear()


def test_cookie_is_no_token_and_scripts_cannot_read_it(guarded):
    headers = {**bearer(WRITE), "Host": "cast.example", "Origin": "https://cast.example"}
    cookie = httpx.post(f"{guarded.url}/v1/session", headers=headers, trust_env=False).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(cookie.split("; "))
    assert status(guarded, "GET", "/v1/summary", **bearer(re.search("=(.*?);", cookie)[1])) == 401
    assert status(guarded, "GET", "/v1/summary", Cookie=f"hearthcast-{guarded.port}={READ}") == 401


def test_only_the_dashboards_own_files_are_open(guarded):
    assert [status(guarded, "GET", path) for path in ("/", "/dashboard/main.js", "/plotly.min.js")] == [200] * 3
    for path in ("/dashboard/%2e%2e/v1/summary", "/dashboard/%2e%2e/api/tokens.py", "/livez/%2e%2e/v1/summary"):
        assert status(guarded, "GET", path) in (401, 404)


def test_named_origin_reads_with_a_token_and_no_page_of_another_site_writes_with_one(guarded):
    asks = {"Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": "authorization"}
    assert status(guarded, "OPTIONS", "/v1/summary", Origin=FRIEND, **asks) == 200
    assert guarded.http.get("/v1/summary", headers={"Origin": FRIEND}).headers["access-control-allow-origin"] == FRIEND
    for headers, expected in [
        ({"Origin": FRIEND}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://behind-a-proxy.example"}, 200),
    ]:
        assert guarded.http.post("/v1/events", content=RESULT, headers=headers).status_code == expected


def test_publish_and_nightly_send_their_token(guarded):
    publish = ["publish", "-", "--url", guarded.url]
    assert "HEARTHCAST_TOKEN" in hearthcast(*publish, input=RESULT, status=2).stderr
    hearthcast(*publish, "--token", WRITE, input=lines(states(3)))
    assert guarded.get("/v1/summary")["states"] == 3
    done = hearthcast("nightly", "--data", guarded.data, env=os.environ | {"HEARTHCAST_TOKEN": WRITE})
    assert "skipped" in done.stdout


def test_scheduled_run_is_given_the_token_but_not_on_its_command_line(tmp_path, capfd):
    now = [datetime(2027, 1, 2, tzinfo=UTC)]
    schedule = Schedule(time(3), tmp_path, clock=lambda: now[0], token="too-short")
    now[0] += timedelta(days=1)
    schedule.turn()
    assert schedule.child.wait(60) == 2
    assert "--token must be" in capfd.readouterr().err
    assert "too-short" not in str(schedule.child.args)


@pytest.mark.parametrize(
    ("token", "size", "cause"),
    [(WRONG, 2**24, "401.*not one of"), (READ, 2**24, "403.*write token"), (WRITE, 2**26, "413.*over 32 MiB")],
)
def test_refusal_reaches_a_client_that_is_still_sending(guarded, token, size, cause):
    with pytest.raises(HearthcastError, match=cause):
        post_events(guarded.url, b" " * size, token)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", ""], "needs a token"),
        (["--read-token", "s3cr3t"], "16 or more"),
        (["--write-token", ""], "16 or more"),
        (["--read-token", WRITE, "--write-token", WRITE], "must differ"),
        (["--read-token", READ, "--nightly", "03:00"], "needs --write-token"),
    ],
)
def test_server_does_not_start_with_unsafe_access(tmp_path, options, cause):
    said = hearthcast("serve", "--data", tmp_path / "data", *options, status=2).stderr
    assert cause in said
    assert not re.search("s3cr3t|0123456789abcdef", said)
    assert not (tmp_path / "data").exists()


def test_only_loopback_addresses_count_as_local():
    assert all(map(is_loopback, ["127.0.0.1", "127.8.8.8", "::1", "LocalHost"]))
    assert not any(map(is_loopback, ["", "0.0.0.0", "::", "0", "192.0.2.1", "localhost.example", "127.0.0.1.example"]))


def test_ipv6_address_is_served_and_written_in_brackets():
    if not Path("/proc/net/if_inet6").exists() or "0" * 31 + "1" not in Path("/proc/net/if_inet6").read_text():
        pytest.skip("this machine has no IPv6 loopback")
    with listen("::1", [0]) as listener:
        assert url_of(listener) == f"http://[::1]:{listener.getsockname()[1]}"


@contextmanager
def answering(*answers):
    """A server that gives these answers in turn: its address, and the headers of each request."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            code, headers = answers[min(len(heard), len(answers) - 1)]
            heard.append(self.headers)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(code)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b'{"rejects":[]}' if code == 200 else bytes(self.headers))

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


@pytest.mark.parametrize("body", [None, b"{}"])
@pytest.mark.parametrize("code", [302, 307])
def test_client_follows_no_redirect_and_says_where_it_led(code, body):
    with answering((200, {})) as (elsewhere, overheard), answering((code, {"Location": elsewhere})) as (url, heard):
        with (
            pytest.raises(HearthcastError, match=f"moved to {elsewhere}"),
            answer_of(url, "/", "ask", body, token=READ),
        ):
            pass
        assert ([one["Authorization"] for one in heard], overheard) == ([f"Bearer {READ}"], [])


def test_client_waits_as_long_as_it_is_asked_to_but_not_for_ever(monkeypatch):
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=(pauses := []).append, monotonic=lambda: sum(pauses)))
    with answering((429, {"Retry-After": "20"}), (429, {}), (200, {})) as (url, heard):
        assert (post_events(url, RESULT), len(heard)) == ([], 3)
    assert 20 <= pauses[0] <= 30
    assert 2 <= pauses[1] <= 3
    with answering((429, {"Retry-After": "100"})) as (url, _), pytest.raises(HearthcastError, match="429"):
        post_events(url, RESULT)


def test_client_refuses_a_url_with_a_secret_and_does_not_repeat_it():
    with answering((200, {})) as (url, heard):
        for bad in (f"{url}/?token={READ}", url.replace("//", f"//farm:{READ}@")):
            with pytest.raises(HearthcastError, match="a token goes in --token") as refusal:
                post_events(bad, RESULT)
            assert READ not in str(refusal.value)
    assert not heard


def test_token_that_an_error_page_quotes_is_not_repeated():
    with answering((502, {})) as (url, _), pytest.raises(HearthcastError, match=r"Bearer \*\*\*"):
        post_events(url, RESULT, WRITE)
