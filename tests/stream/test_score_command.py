import gzip
import json
import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import hearthcast, line, lines, read_csv, sample, states, table_of

COUNT = 2500


@pytest.fixture(scope="module")
def clean():
    scores = read_csv(hearthcast("score", "-", input=lines(states(COUNT))).stdout)
    return [(row["gamestate_id"], row["game_id"], int(row["turn"]), float(row["win_probability"])) for row in scores]


def assert_same(found, expected):
    assert [row[:3] for row in found] == [row[:3] for row in expected]
    assert [row[3] for row in found] == pytest.approx([row[3] for row in expected], abs=1e-6)


def test_scores_come_in_the_order_of_the_input(clean):
    expected = [(str(one["gamestate_id"]), str(one["game_id"]), one["turn"]) for one in states(COUNT)]
    assert [row[:3] for row in clean] == expected


def test_every_kind_of_file_gives_the_same_scores(clean, tmp_path):
    some = states(COUNT)
    (tmp_path / "array.json").write_text(json.dumps(some))
    (tmp_path / "pretty.JSON.GZ").write_bytes(gzip.compress(json.dumps(some, indent=2).encode(), 1))
    (tmp_path / "windows.jsonl").write_bytes(b"\xef\xbb\xbf" + lines(some).replace(b"\n", b"\r\n\r\n"))
    (tmp_path / "empty.jsonl").touch()
    with pa.output_stream(tmp_path / "mixed.jsonl.zst") as file:
        file.write(lines([*sample("deck", 2), *some, *sample("result", 2)]))
    pq.write_table(table_of(some), tmp_path / "states.parquet", row_group_size=1000)

    hearthcast("score", *sorted(tmp_path.iterdir()), "-o", tmp_path / "scores.parquet")
    assert_same([tuple(row.values()) for row in pq.read_table(tmp_path / "scores.parquet").to_pylist()], clean * 5)


def test_rejects_are_reported_by_line_and_the_rest_is_scored(clean, tmp_path):
    some = states(COUNT)
    del some[2400]["player"]["hero"]["hp"]
    (tmp_path / "in.jsonl").write_bytes(b"Exported states\n\n" + lines(some))
    done = hearthcast("score", "in.jsonl", status=1, cwd=tmp_path, env={**os.environ, "HEARTHCAST_OUTPUT": "out.jsonl"})
    assert "in.jsonl:1: not valid JSON" in done.stderr
    assert "in.jsonl:2403: player.hero.hp is missing" in done.stderr
    found = [tuple(json.loads(text).values()) for text in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert_same(found, clean[:2400] + clean[2401:])


def test_submission_keeps_a_line_for_a_rejected_state(clean, tmp_path):
    first, second, third = map(line, states(3))
    text = b"\n".join([first, second.replace(b'"turn"', b'"round"'), b'{"type": "result"}', third])
    hearthcast("score", "-", "-o", tmp_path / "out.txt", input=text, status=1)
    numbers = list(map(float, (tmp_path / "out.txt").read_text().splitlines()))
    assert numbers == pytest.approx([clean[0][3], float("nan"), clean[2][3]], abs=1e-6, nan_ok=True)


def test_submission_is_refused_when_its_lines_could_shift(tmp_path):
    done = hearthcast("score", "-", "-o", tmp_path / "out.txt", input=lines(states(3))[50:], status=2)
    assert "standard input:1" in done.stderr
    assert not list(tmp_path.iterdir())


def test_array_that_is_cut_between_records_is_reported():
    done = hearthcast("score", "-", input=json.dumps(states(3))[:-1].encode(), status=1)
    assert "never closed" in done.stderr
    assert len(read_csv(done.stdout)) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in.jsonl", "gone.jsonl", "-o", "old.csv"], "gone.jsonl: no such file"),
        (["in.jsonl", "cut.jsonl.gz", "-o", "old.csv"], "cut.jsonl.gz: cannot be read"),
        (["in.jsonl", "-o", "in.jsonl"], "also an input"),
        (["in.jsonl", "-o", "out.xlsx"], "must end in"),
        (["in.jsonl", "--model", "."], "no manifest.json"),
    ],
)
def test_failure_names_its_cause_and_changes_no_file(arguments, cause, tmp_path):
    files = {
        "in.jsonl": lines(states(5)),
        "cut.jsonl.gz": gzip.compress(lines(states(50)))[:-99],
        "old.csv": b"old",
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert cause in hearthcast("score", *arguments, status=2, cwd=tmp_path).stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_help_loads_no_large_library():
    script = "import sys; from hearthcast.stream.cli import main; main()"
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", script, "--help"], capture_output=True, text=True)
    imported = {text.rpartition("|")[2].strip() for text in done.stderr.splitlines()}
    assert "worker" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "pyarrow", "kafka", "lightgbm", "duckdb", "fastapi"}
