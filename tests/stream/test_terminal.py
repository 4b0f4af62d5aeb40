"""What is printed holds no secret, and no name that a terminal or a spreadsheet would obey."""

import logging
import os
import pty
import socket
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from hearthcast.stream.decoding.files import describe
from hearthcast.stream.encoding.output_files import opened
from hearthcast.stream.encoding.text import csv_text
from hearthcast.stream.process.logs import TextFormatter
from tests.support import hearthcast, read_csv

SECRET = "s3cr3t-0123456789abcdef"
URI = f"s3://key:{SECRET}@bucket/models"
NAME, SPELT = "é\x1b[2J\x9b\r\u202e", r"é\x1b[2J\x9b\r\u202e"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["models", "list", URI], "extra argument"),
        (["models", "init", "--data", URI], "not a URI"),
        (["publish", f"s3://bucket/events?key={SECRET}"], "not a URI"),
        (["publish", "-", "--url", f"farm:{SECRET}@HOST"], "a token goes in --token"),
        (["publish", "-", "--token", f"{SECRET}\n{SECRET}"], "with no space"),
        (["worker", "--kafka", f"farm:{SECRET}@HOST"], "--sasl-password"),
    ],
)
def test_secret_in_the_wrong_place_is_not_repeated(tmp_path, arguments, cause):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        arguments = [one.replace("HOST", f"127.0.0.1:{unused.getsockname()[1]}") for one in arguments]
        said = hearthcast(*arguments, input=b"{}", status=2, cwd=tmp_path).stderr
    assert cause in said
    assert SECRET not in said
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("command", "option"), [("serve", "--write-token"), ("publish", "--token")])
def test_help_shows_no_secret_of_the_environment(command, option):
    names = ["TOKEN", "READ_TOKEN", "WRITE_TOKEN", "SASL_PASSWORD", "MODELS"]
    said = hearthcast(command, "--help", env=os.environ | {f"HEARTHCAST_{name}": SECRET for name in names}).stdout
    assert option in said
    assert SECRET not in said


def test_traceback_of_a_crash_shows_no_login():
    crash = "import os; from hearthcast.stream import cli; cli.keep_idle_threads_still = lambda: float(os.environ['U'])"
    done = subprocess.run(
        [sys.executable, "-c", f"{crash}; cli.main()"], capture_output=True, env=os.environ | {"U": URI}
    )
    assert b"Traceback" in done.stderr
    assert done.stderr.endswith(b"'s3://***@bucket/models'\n")


def test_log_entry_is_one_line_and_its_traceback_shows_no_login():
    failure = (OSError, OSError(f"cannot open {URI}"), None)
    record = logging.makeLogRecord({"msg": "deck %s at %s", "args": (f"{NAME}\nERROR", URI), "exc_info": failure})
    assert TextFormatter().format(record).split("\n") == [
        rf"deck {SPELT}\nERROR at s3://***@bucket/models",
        "OSError: cannot open s3://***@bucket/models",
    ]


def test_report_of_a_reject_spells_out_control_characters():
    assert describe(Path("a"), {"line": 1, "record": 1, "detail": f"cards.{NAME}"}) == f"a:1: cards.{SPELT}"


def test_names_in_csv_are_spelt_out_on_a_terminal_and_unchanged_in_a_pipe(monkeypatch):
    for (far, near), expected in ((pty.openpty(), SPELT), (os.pipe(), NAME)):
        with open(near, "w") as output, open(far, "rb", buffering=0) as screen:  # noqa: PTH123
            monkeypatch.setattr(sys, "stdout", output)
            with opened(None) as file:
                file.write(NAME.encode())
            assert screen.read(100).decode() == expected


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())], ids=str)
def test_formulas_are_defused_in_any_column_of_text_and_numbers_are_not(kind):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\n=1", "\u00a0=1", "\ufeff=1", "\0=1", "\uff1d1+1"]
    names = pa.array([*formulas, "-12", "a=b"], kind)
    rows = read_csv(csv_text(pa.table({"name": names, "change": [-0.5] * len(names)})).decode())
    assert [row["name"] for row in rows] == [*(f"'{one}" for one in formulas), "-12", "a=b"]
    assert {row["change"] for row in rows} == {"-0.5"}
