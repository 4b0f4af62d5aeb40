"""Sends messages to a server's `POST /v1/events`. It loads nothing of the server's."""

import http.client
import urllib.error
import urllib.request
from typing import Any

import msgspec

from hearthcast.schemas.errors import HearthcastError

_TIMEOUT_SECONDS = 300


def post_events(url: str, message: bytes) -> list[dict[str, Any]]:
    """Returns the rejects, once the rest is stored."""
    if not url.startswith(("http://", "https://")):
        raise HearthcastError(f"--url must be like http://127.0.0.1:8484, not {url}")
    request = urllib.request.Request(
        f"{url.rstrip('/')}/v1/events", message, {"Content-Type": "application/octet-stream"}
    )
    try:
        try:
            answer = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            if error.code != 422:
                raise HearthcastError(
                    f"{url} answered {error.code}: {error.read(500).decode(errors='replace')}"
                ) from None
            answer = error
        with answer:
            return msgspec.json.decode(answer.read(), type=_Answer).rejects
    except (OSError, http.client.HTTPException, msgspec.DecodeError) as error:
        raise HearthcastError(f"cannot publish to {url}: {getattr(error, 'reason', error)}") from None


class _Answer(msgspec.Struct):
    rejects: list[dict[str, Any]]
