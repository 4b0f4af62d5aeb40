"""`POST /v1/score` against FastAPI over the peers' stack: servers on one core, a client that waits for each answer."""

import gc
import http.client
import json
import time
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from tests.benchmarks.processes import Meter, leave_the_first_core, pinned, stop
from tests.benchmarks.rivals import Rates, rivals
from tests.benchmarks.workload import Workload, command_line
from tests.services import Service
from tests.support import COMMAND

SIZES = (1, 256)
_ANSWER = {"model", "scores", "rejects"}, {"run", "game_id", "gamestate_id", "turn", "win_probability"}


def started(rival, folder):
    if rival.forests:
        python, flag, *arguments = rival.peer_command("server")
        return Service(folder, *arguments, program=pinned(python, flag))
    options = ["--data", folder / rival.model.name, "--models", rival.model, "--device", "cpu"]
    return Service(folder, "serve", *options, program=pinned(COMMAND))


def turn(rival, server, workload, requests, seconds):
    """How many states it scored, and at what cost."""
    sent, answers = [], []
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
        meter, deadline = Meter(server.process), time.perf_counter() + seconds
        while time.perf_counter() < deadline:
            numbers, body = next(requests)
            connection.request("POST", "/v1/score", body, {"Content-Type": "application/x-ndjson"})
            answers.append(connection.getresponse().read())
            sent += numbers
        cost = meter.read()
    answers = list(map(json.loads, answers))
    if any(one.keys() != _ANSWER[0] or one["rejects"] or one["scores"][0].keys() != _ANSWER[1] for one in answers):
        raise AssertionError(f"{rival.name} gave an answer of another form, such as {str(answers[0])[:500]}")
    workload.check(rival, sent, pa.Table.from_pylist([score for one in answers for score in one["scores"]]))
    return len(sent), cost


def main():
    parser = command_line(__doc__, rounds=5)
    parser.add_argument("--seconds", type=float, default=1, help="of each round")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="states in a request")
    options = parser.parse_args()
    leave_the_first_core()
    gc.disable()
    everyone, workload, rates = rivals(options), Workload(options, 2**15), Rates()
    lines = list(workload.lines())
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        servers = {}
        for rival in everyone:
            servers[rival] = started(rival, Path(scratch))
            stack.callback(stop, servers[rival].process)
            servers[rival].ready()
        for size in options.sizes:
            # Every 31st, so that even a few requests hold states from all stages of a game.
            starts = [start * 31 % (len(lines) // size) * size for start in range(len(lines) // size)]
            bodies = [(range(start, start + size), b"".join(lines[start : start + size])) for start in starts]
            requests = {rival: cycle(bodies) for rival in everyone}
            for number in range(options.rounds + 1):
                for rival, server in servers.items():
                    found = turn(rival, server, workload, requests[rival], options.seconds)
                    if number:
                        rates.add(f"{size:,} a request", rival.name, *found)
    rates.print("`POST /v1/score`")


if __name__ == "__main__":
    main()
