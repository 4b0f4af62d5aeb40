"""The log on standard error, as text or as one JSON object a line. Libraries' lines and crashes go the same way."""

import json
import logging
import os
import sys
import threading
from datetime import UTC, datetime
from typing import Any

from hearthcast.stream.process.terminal import error_text, printable

log = logging.getLogger(__name__)

_handler = logging.StreamHandler()


class _Formatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        return error_text(super().formatException(ei))


class TextFormatter(_Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return error_text(printable(super().formatMessage(record)))


class JsonFormatter(_Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": error_text(printable(record.getMessage())),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def start() -> None:
    _handler.setFormatter(TextFormatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S"))
    logging.basicConfig(handlers=[_handler])
    logging.getLogger("hearthcast").setLevel(logging.INFO)
    logging.captureWarnings(True)
    sys.excepthook = lambda *failure: log.critical("Crashed", exc_info=failure)
    threading.excepthook = lambda failure: log.error("A thread crashed", exc_info=failure.exc_value)
    sys.unraisablehook = lambda failure: log.warning("A clean-up failed", exc_info=failure.exc_value)


def choose_format(name: str) -> str:
    """For this process, and for a nightly run that it starts."""
    os.environ["HEARTHCAST_LOG_FORMAT"] = name
    if name == "json":
        _handler.setFormatter(JsonFormatter())
    return name


def are_json() -> bool:
    return isinstance(_handler.formatter, JsonFormatter)


def report_failure(error: Exception) -> None:
    """Why a command could not do its job."""
    if are_json():
        log.error("%s", error)
    else:
        print(error_text(f"hearthcast: {error}"), file=sys.stderr)
