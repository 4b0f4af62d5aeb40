"""Feeds a real server whole games, flat out, far past its window and its sample budget."""

import argparse
import tempfile
import time
from pathlib import Path

from hearthcast.stream.encoding.arrow import arrow_stream
from tests.benchmarks.farm import Farm, as_events
from tests.benchmarks.timing import print_table
from tests.services import Service

MARKS = 8


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=8)
    mark_seconds = parser.parse_args().minutes * 60 / MARKS
    farm, marks = Farm(decks=1000), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        server = Service(folder, "serve", "--data", folder, "--window", "10s", "--sample-budget", "100MB").ready()
        server.post(farm.decks())
        for _ in range(MARKS):
            deadline, memory, size = time.monotonic() + mark_seconds, 0, 0
            while time.monotonic() < deadline:
                table, results = farm.round()
                for body in (arrow_stream(table), as_events(results)):
                    server.http.post("/v1/events", content=body).raise_for_status()
                memory = max(memory, int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]) * 4096)
                size = max(size, (folder / "hearthcast.duckdb").stat().st_size)
            marks.append((farm.games, memory, size, sum(path.stat().st_size for path in folder.glob("samples/*"))))
        assert server.get("/v1/summary")["games"] == farm.games
        server.stop()
    rows = [[f"{games:,}", *(f"{amount / 1e6:,.0f}" for amount in rest)] for games, *rest in marks]
    print_table(["Games", "Peak memory, MB", "File, MB", "Sample, MB"], rows)
    (games, _, size, _), (last_games, _, last_size, _) = marks[1], marks[-1]
    print(f"From the second row on, the file grew by {(last_size - size) / (last_games - games):.0f} bytes a game")


if __name__ == "__main__":
    main()
