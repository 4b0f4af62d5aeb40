import json
import os
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from tests.support import hearthcast

TROUBLES = """
import logging, os, subprocess, sys, threading, warnings
from hearthcast.stream.process import logs

logs.start()
logs.choose_format("json")
uri = os.environ["URI"]
logging.getLogger("kafka.conn").warning('lost "%s"\\n\\x1b', uri)
warnings.warn("old")
thread = threading.Thread(target=float, args=[uri])
thread.start()
thread.join()
type("Broken", (), {"__del__": lambda self: float(uri)})()
subprocess.run([sys.executable, "-m", "hearthcast.stream.cli", "worker"])
float(uri)
"""


def test_libraries_warnings_children_and_crashes_each_give_one_object_with_no_login():
    environment = os.environ | {"URI": "s3://key:s3cr3t@bucket"}
    said = subprocess.run([sys.executable, "-c", TROUBLES], capture_output=True, text=True, env=environment).stderr
    library, warning, thread, clean_up, child, crash = map(json.loads, said.splitlines())
    assert datetime.fromisoformat(library.pop("time")).utcoffset() == timedelta(0)
    assert library == {"level": "WARNING", "logger": "kafka.conn", "message": r'lost "s3://***@bucket"\n\x1b'}
    assert "UserWarning: old" in warning["message"]
    assert "name the brokers" in child["message"]
    for entry in (thread, clean_up, crash):
        assert entry["traceback"].startswith("Traceback")
        assert entry["traceback"].endswith("'s3://***@bucket'")
    assert "s3cr3t" not in said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["serve", "--port", "high"], "--port"), (["nightly", "--data", "a", "--url", "b"], "give either")],
)
def test_bad_option_is_reported_as_json(arguments, cause):
    entry = json.loads(hearthcast(*arguments, "--log-format", "json", status=2).stderr)
    assert entry["level"] == "ERROR"
    assert cause in entry["message"]
