"""Makes requests of a server. It loads nothing of the server's."""

import http.client
import urllib.error
import urllib.request
from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.locations import shown

_TIMEOUT_SECONDS = 300


@contextmanager
def answer_of(
    url: str,
    path: str,
    doing: str,
    body: bytes | None = None,
    seconds: float = _TIMEOUT_SECONDS,
    expected: Container[int] = (),
) -> Iterator[Any]:
    """A POST if there is a body. Any failure, also in reading the answer, says what it was `doing` with the server."""
    if not url.startswith(("http://", "https://")) or "@" in url:
        raise HearthcastError(f"--url must be like http://127.0.0.1:8484, not {shown(url)}")
    # A proxy that the environment names could not reach this host's loopback.
    direct = [urllib.request.ProxyHandler({})] if url.startswith("http://127.0.0.1:") else []
    try:
        request = urllib.request.Request(url.rstrip("/") + path, body, {"Content-Type": "application/octet-stream"})
        try:
            answer = urllib.request.build_opener(*direct).open(request, timeout=seconds)
        except urllib.error.HTTPError as error:
            if error.code not in expected:
                raise HearthcastError(
                    f"{url} answered {error.code}: {error.read(500).decode(errors='replace')}"
                ) from None
            answer = error
        with answer:
            yield answer
    except (OSError, ValueError, http.client.HTTPException, msgspec.DecodeError) as error:
        raise HearthcastError(f"cannot {doing} {url}: {getattr(error, 'reason', error)}") from None


def post_events(url: str, message: bytes) -> list[dict[str, Any]]:
    """Returns the rejects, once the rest is stored."""
    with answer_of(url, "/v1/events", "publish to", message, expected=[422]) as answer:
        return msgspec.json.decode(answer.read(), type=_Answer).rejects


class _Answer(msgspec.Struct):
    rejects: list[dict[str, Any]]
