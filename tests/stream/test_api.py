import itertools
import json
import math
import signal
import socket
from contextlib import ExitStack

import duckdb
import httpx
import pytest
from sklearn import metrics

from hearthcast.stream.api.event_stream import MAX_READERS
from hearthcast.stream.encoding.arrow import arrow_stream
from hearthcast.stream.explanation import explain_scores, explain_swings
from tests.recount import Recount, tallies
from tests.services import Service, listening_addresses
from tests.support import (
    ROOT,
    decoded,
    hearthcast,
    line,
    lines,
    read_csv,
    sample,
    states,
    table_of,
    wait_for,
    whole_games,
)

FRIEND = "https://charts.example"
HOSTILE = "=cmd|'/C calc'!A0\"; DROP TABLE games; --/<b>"


def dated_events():
    events = [*whole_games(150), *sample("deck", start=120), *sample("result", 1500)]
    for number, result in enumerate(event for event in events if event.get("type") == "result"):
        result["played_at"] = f"2026-12-{10 + number % 5}T12:00:00Z"
        if number % 50 == 0 and result["run"] == "hearthbreaker":
            result["winner"] = "draw"
    return events


EVENTS = dated_events()
RECOUNT = Recount(EVENTS)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """A server that was sent everything backwards, results before states and decks, and then again."""
    folder = tmp_path_factory.mktemp("full")
    server = Service(folder, "serve", "--data", folder / "data", "--allow-origin", FRIEND).ready()
    server.scores = [score for start in range(0, len(EVENTS), 900) for score in server.post(EVENTS[::-1][start:][:900])]
    hearthcast("publish", "-", "--url", server.url, input=lines(EVENTS))
    yield server
    assert server.stop() == 0
    assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """For tests that write, each to a run of its own."""
    folder = tmp_path_factory.mktemp("shared")
    server = Service(folder, "serve", "--data", folder / "data").ready()
    server.empty = {
        path: server.http.get(path) for path in server.get("/openapi.json")["paths"] if "stream" not in path
    }
    yield server
    server.stop()


def read_stream(server, count, **request):
    """Triples of id, kind and data."""
    found, fields = [], {}
    with server.http.stream("GET", "/v1/stream", **request) as answer:
        for text in answer.iter_lines():
            fields.update([text.split(": ", 1)] if text else [])
            if not text and "data" in fields:
                found.append((fields["id"], fields["event"], json.loads(fields.pop("data"))))
                if len(found) == count:
                    return found
    raise AssertionError("the stream ended")


def test_every_count_equals_a_recount(full):
    RECOUNT.check(full)


@pytest.mark.parametrize(
    ("query", "keep"),
    [
        ({"run": "fireplace"}, lambda side: side["run"] == "fireplace"),
        ({"bot": "face"}, lambda side: side["bot"] == "face"),
        ({"class": "mage"}, lambda side: side["class"] == "Mage"),
        ({"since": "2026-12-11", "until": "2026-12-12"}, lambda side: "2026-12-11" <= side["day"] <= "2026-12-12"),
    ],
)
def test_filters_choose_the_games_that_they_name(full, query, keep):
    decks = RECOUNT.outcomes(lambda side: side["deck"] if keep(side) else None)
    found = tallies(full.items("/v1/decks", min_games=3, **query), "code")
    assert found == {code: tally for code, tally in decks.items() if sum(tally) >= 3} != {}
    assert tallies(full.items("/v1/matchups", **query), "player", "opponent") == RECOUNT.outcomes(
        lambda side: (side["class"], side["opponent_class"]) if keep(side) else None
    )
    assert max(card["games"] for card in full.items("/v1/cards", **query)) <= sum(map(sum, decks.values()))
    sides = sum(map(sum, decks.values()))
    assert sides / 2 <= len(full.items("/v1/games", **query)) <= sides


def test_deck_is_found_by_id_name_or_code_and_carries_a_wilson_interval(full):
    listed = next(deck for deck in full.items("/v1/decks") if deck["draws"])
    pages = [full.get("/v1/decks/" + listed[name].replace("/", "%2F")) for name in ("deck", "name", "code")]
    assert pages[0] == pages[1] == pages[2]
    assert pages[0].items() >= listed.items()
    assert {name["run"] for name in pages[0]["names"]} == {"fireplace", "hearthbreaker"}
    assert sum(card["copies"] for card in pages[0]["cards"]) == 30
    assert tallies(pages[0]["by_day"], "day") == RECOUNT.outcomes(
        lambda side: side["day"] if side["deck"] == listed["code"] else None
    )
    rate = (listed["wins"] + listed["draws"] / 2) / listed["games"]
    assert listed["win_rate"] == pytest.approx(rate)
    for bound in (listed["low"], listed["high"]):
        assert abs(rate - bound) / math.sqrt(bound * (1 - bound) / listed["games"]) == pytest.approx(1.96, abs=1e-3)


def test_card_has_the_results_of_the_decks_that_hold_it(full):
    card = full.items("/v1/cards", sort="win_rate", **{"class": "Mage"})[0]
    pages = [full.get(f"/v1/decks/{deck['deck']}") for deck in full.items("/v1/decks", **{"class": "Mage"})]
    holders = [page for page in pages if card["name"] in [one["name"] for one in page["cards"]]]
    assert (card["decks"], card["wins"]) == (len(holders), sum(page["wins"] for page in holders))


@pytest.mark.parametrize("path", ["/v1/decks", "/v1/games", "/v1/cards", "/v1/matchups"])
def test_pages_and_csv_hold_the_same_rows_as_one_long_page(full, path):
    whole, paged, offset = full.get(path, limit=10_000)["items"], [], 0
    while offset is not None:
        page = full.get(path, limit=len(whole) // 3 + 1, offset=offset)
        paged, offset = paged + page["items"], page["next_offset"]
    assert paged == whole
    table = read_csv(full.http.get(path, headers={"Accept": "text/csv"}).text)
    assert set(table[0]) == set(whole[0])
    name = "game_id" if "game_id" in whole[0] else "wins"
    assert [row[name] for row in table] == [str(item[name]) for item in whole]
    assert "offset=2" in full.http.get(path, params={"format": "csv", "limit": 2}).links["next"]["url"]


def test_live_quality_matches_scikit_learn_overall_and_by_turn(full, starter):
    won = {str(event["gamestate_id"]): event["decision"] for event in EVENTS if "decision" in event}
    (model,) = full.items("/v1/models")
    assert (model["version"], model["serving"]) == (starter.version, True)
    turn_five = next(one for one in model["by_turn"] if one["turn"] == 5)
    for found, scores in ((model["live"], full.scores), (turn_five, [one for one in full.scores if one["turn"] == 5])):
        labels, chances = [won[one["gamestate_id"]] for one in scores], [one["win_probability"] for one in scores]
        assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, chances), abs=2e-3)
        assert found["log_loss"] == pytest.approx(metrics.log_loss(labels, chances), abs=1e-6)
        assert found["brier"] == pytest.approx(metrics.brier_score_loss(labels, chances), abs=1e-6)
    assert full.metric("hearthcast_live_auc", model=starter.version) == model["live"]["auc"]


def test_curve_is_in_the_order_of_play_and_seen_by_the_results_player(full):
    game_id = next(str(event["game_id"]) for event in EVENTS if event.get("first") is False)
    game, scores = full.get(f"/v1/games/{game_id}"), [one for one in full.scores[::-1] if one["game_id"] == game_id]
    chances = [point["win_probability"] for point in game["curve"]]
    assert chances == pytest.approx([1 - score["win_probability"] for score in scores], abs=1e-6)
    changes = [after - before for before, after in itertools.pairwise(chances)]
    assert game["swings"][0]["change"] == pytest.approx(max(changes, key=abs), abs=1e-6)
    assert game in full.items("/v1/live", limit=200)


@pytest.mark.parametrize("first", [True, False])
def test_reasons_follow_the_curve_and_are_told_for_the_results_player(full, starter, first):
    game_id = next(one["game_id"] for one in EVENTS if "turn" in one and one.get("first", True) is first)
    seen = decoded(lines(one for one in EVENTS if "turn" in one and one["game_id"] == game_id)).states
    told = full.get("/v1/reasons", game_id=game_id, run="fireplace")["states"]
    assert [one["gamestate_id"] for one in told] == seen["gamestate_id"].to_pylist()
    assert [one["score"] for one in told] == explain_scores(starter, seen, turned=not first).to_pylist()
    swings = explain_swings(starter, seen[:-1], seen[1:], turned=not first).to_pylist()
    assert [one["swing"] for one in told] == [None, *swings]


def test_game_with_no_states_has_no_reasons(full):
    game_id = next(one["game_id"] for one in EVENTS if "winner" in one and one["run"] == "hearthbreaker")
    assert full.get("/v1/reasons", game_id=game_id)["states"] == []


def test_excluded_run_leaves_every_figure_and_snapshot_until_it_is_taken_back(full, tmp_path):
    assert full.http.put("/v1/runs/fireplace/excluded").status_code == 204
    try:
        Recount([event for event in EVENTS if event["run"] != "fireplace"]).check(full)
        assert not full.items("/v1/live")
        assert [run["run"] for run in full.items("/v1/runs") if run["excluded"]] == ["fireplace"]
        name = full.http.post("/v1/snapshots").json()["name"]
        (tmp_path / "copy.duckdb").write_bytes(full.http.get(f"/v1/snapshots/{name}").content)
        with duckdb.connect(tmp_path / "copy.duckdb", read_only=True) as copy:
            views = "SELECT run FROM results UNION SELECT run FROM matchups UNION SELECT run FROM sampled_states"
            assert copy.execute(views).fetchall() == [("hearthbreaker",)]
            example = (ROOT / "docs/store.md").read_text().split("```sql\n")[1].split("```")[0]
            assert len(copy.execute(example).fetchall()) == 10
    finally:
        assert full.http.delete("/v1/runs/fireplace/excluded").status_code == 204
    RECOUNT.check(full)


def test_only_named_origins_may_read_and_no_other_page_may_write(full):
    def ask(method, **headers):
        return full.http.request(method, "/v1/summary" if method == "GET" else "/v1/events", headers=headers)

    assert ask("GET", origin=FRIEND).headers["access-control-allow-origin"] == FRIEND
    assert "access-control-allow-origin" not in ask("GET", origin="https://other.example").headers
    assert [ask("POST", origin=origin).status_code for origin in (FRIEND, "https://other.example", "null")] == [403] * 3
    assert ask("GET", host="other.example").status_code == 403


def test_score_stores_nothing_and_takes_arrow_too(full):
    some = states(5, start=20_000)
    answers = [full.http.post("/v1/score", content=body).json() for body in (lines(some), arrow_stream(table_of(some)))]
    assert answers[0] == answers[1]
    assert [score["gamestate_id"] for score in answers[0]["scores"]] == [str(one["gamestate_id"]) for one in some]
    assert full.get("/v1/summary", run="") == RECOUNT.summary


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/v1/decks?class=Bard", 422, "Druid"),
        ("/v1/decks?since=last+week", 422, "since"),
        ("/v1/decks?limit=0", 422, "limit"),
        ("/v1/decks/nothing", 404, "nothing"),
        ("/v1/games/nothing", 404, "nothing"),
        ("/v1/snapshots/..%2Fhearthcast.duckdb", 404, ""),
        ("/v1/stream?after=99999999-1", 422, "not the id"),
    ],
)
def test_bad_request_names_its_cause(full, path, status, cause):
    answer = full.http.get(path)
    assert (answer.status_code, cause in answer.text) == (status, True)


def test_empty_store_answers_every_route(shared):
    for path, answer in shared.empty.items():
        named = "{" in path or path in ("/v1/deck", "/v1/game", "/v1/reasons")
        assert answer.status_code in ((404, 405, 422) if named else (200, 405)), path


def test_rejects_are_in_the_answer_in_the_store_and_in_the_report_of_publish(shared):
    result = {"type": "result", "run": "rejects", "game_id": 1, "winner": "player"}
    body = b"\n".join([line(result), b"", b"junk", line({**result, "winner": "draw"})])
    answer = shared.http.post("/v1/events", content=body)
    assert [(one["record"], one["reason"]) for one in answer.json()["rejects"]] == [(2, "malformed"), (3, "conflict")]
    assert [one["reason"] for one in shared.items("/v1/rejects")[:2]] == ["conflict", "malformed"]
    assert (answer.status_code, shared.http.post("/v1/events", content=b"").status_code) == (200, 422)
    assert shared.http.post("/v1/events", content=b" " * 2**25 + b"{}").status_code == 413
    report = hearthcast("publish", "-", "--url", shared.url, input=body, status=1).stderr
    assert "standard input:4: game_id already has a different result" in report


def test_names_stay_text_in_sql_urls_and_csv(shared):
    deck = {**sample("deck", 1)[0], "run": HOSTILE, "name": HOSTILE}
    result = {"type": "result", "run": HOSTILE, "game_id": HOSTILE, "winner": "player"}
    shared.post([deck, {**result, "player_deck": HOSTILE, "player_bot": HOSTILE}])
    escaped = "".join(f"%{byte:02X}" for byte in HOSTILE.encode())
    assert shared.get(f"/v1/games/{escaped}")["player_bot"] == shared.get(f"/v1/decks/{escaped}")["name"] == HOSTILE
    query = {"run": HOSTILE, "bot": HOSTILE, "search": HOSTILE, "format": "csv"}
    assert [row["name"] for row in read_csv(shared.http.get("/v1/decks", params=query).text)] == ["'" + HOSTILE]
    assert shared.http.put(f"/v1/runs/{escaped}/excluded").status_code == 204
    assert shared.get("/v1/summary", run=HOSTILE)["games"] == 0


def test_stream_resumes_after_any_event_with_nothing_missed_or_repeated(shared):
    events = [{**event, "run": "stream"} for event in whole_games(130)]
    scores = shared.post(events)
    request = {"params": {"run": "stream", "after": "1-1"}}
    whole = read_stream(shared, 261, **request)
    streamed = [(data["game_id"], one) for _, kind, data in whole if kind == "score" for one in data["scores"]]
    assert [(game, one["win_probability"]) for game, one in streamed] == [
        (one["game_id"], one["win_probability"]) for one in scores
    ]
    for cut in (1, 60, 200):
        rest = read_stream(shared, 20, headers={"Last-Event-ID": whole[cut][0]}, **request)
        assert rest == whole[cut + 1 :][:20]


def test_stream_gives_what_arrives_while_it_is_open(shared):
    with shared.http.stream("GET", "/v1/stream") as answer:
        shared.post([{"type": "result", "run": "now", "game_id": 1, "winner": "draw"}])
        data = next(text for text in answer.iter_lines() if text.startswith("data: "))
    assert json.loads(data[6:]).items() >= {"run": "now", "game_id": "1", "winner": "draw"}.items()


def test_readers_that_take_nothing_hold_up_neither_writers_nor_other_readers(shared):
    result = {"type": "result", "run": "idle", "winner": "draw", "player_bot": "b" * 200, "opponent_bot": "b" * 200}

    def reader(run):
        connection = ending.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        connection.settimeout(60)
        connection.connect(("127.0.0.1", shared.port))
        connection.sendall(b"GET /v1/stream?run=%b HTTP/1.1\r\nHost: localhost\r\n\r\n" % run)
        return int(connection.recv(12)[9:])

    with ExitStack() as ending:
        assert [reader(b"idle") for _ in range(5)] == [200] * 5
        # More than the sockets' buffers hold.
        shared.post([{**result, "game_id": game} for game in range(12_000)])
        assert read_stream(shared, 12_000, params={"run": "idle", "after": "1-1"})[-1][2]["game_id"] == "11999"
        statuses = [reader(b"none") for _ in range(MAX_READERS)]
        assert (statuses[0], statuses[-1], shared.status("/v1/summary")) == (200, 429, 200)
    wait_for(lambda: _stream_opens(shared), "a place")


def _stream_opens(server):
    with server.http.stream("GET", "/v1/stream") as answer:
        return answer.status_code == 200


def test_server_listens_on_loopback_alone(shared):
    assert listening_addresses(shared) == {"127.0.0.1"}


def test_second_server_says_who_holds_the_folder_and_a_killed_one_loses_nothing(start, tmp_path):
    first, events = start("serve", "--data", tmp_path / "data").ready(), whole_games(20)
    refusal = hearthcast("serve", "--data", tmp_path / "data", status=2).stderr
    assert f"process {first.process.pid}" in refusal
    assert first.url in refusal
    first.post(events)
    first.process.send_signal(signal.SIGKILL)
    first.process.wait()
    with pytest.raises(httpx.TransportError):
        first.get("/v1/summary")
    second = start("serve", "--data", tmp_path / "data", "--window", "3s").ready()
    Recount(events).check(second)
    second.post(events)
    wait_for(lambda: not second.items("/v1/live"), "the window to pass")
    assert read_stream(second, 1, params={"after": "1-1"})[0][1] == "gap"
    Recount(events).check(second)
