"""Makes requests of a server. It loads nothing of the server's."""

import http.client
import logging
import random
import re
import time
import urllib.error
import urllib.request
from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import msgspec

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.locations import HIDDEN, shown
from hearthcast.stream.process.addresses import is_loopback

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 300


class UnavailableError(HearthcastError):
    """The server did not answer, or a proxy says that it is away. Asking again may work."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would take the token to any host, and turn a POST into a GET."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


@contextmanager
def answer_of(
    url: str,
    path: str,
    doing: str,
    body: bytes | None = None,
    seconds: float = _TIMEOUT_SECONDS,
    expected: Container[int] = (),
    token: str | None = None,
) -> Iterator[Any]:
    """A POST if there is a body. Any failure, also in reading the answer, says what it was `doing` with the server."""
    check_url(url)
    headers = {"Content-Type": "application/octet-stream"} | ({"Authorization": f"Bearer {token}"} if token else {})
    try:
        with _once_served(urllib.request.Request(url.rstrip("/") + path, body, headers), seconds) as answer:
            if answer.status >= 300 and answer.status not in expected:
                kind = UnavailableError if answer.status in (502, 503, 504) else HearthcastError
                raise kind(f"{url} answered {answer.status}: {_complaint(answer, token)}")
            yield answer
    except (OSError, ValueError, http.client.HTTPException, msgspec.DecodeError) as error:
        raise UnavailableError(f"cannot {doing} {url}: {getattr(error, 'reason', error)}") from None


def check_url(url: str) -> None:
    if not re.fullmatch(r"https?://[^@?#]+", url) or url.rstrip("/").endswith("/v1/events"):
        raise HearthcastError(
            "url must be like http://127.0.0.1:8484, with no route, login or query; a token goes in --token or token="
        )


def _once_served(request: urllib.request.Request, seconds: float) -> Any:
    """The first answer that is not 429, or the last 429 that `seconds` leave time for."""
    # A proxy that the environment names could not reach this host's loopback.
    direct = [urllib.request.ProxyHandler({})] if is_loopback(urlsplit(request.full_url).hostname or "") else []
    opener, deadline = urllib.request.build_opener(_NoRedirects, *direct), time.monotonic() + seconds
    refusals = 0
    while True:
        try:
            return opener.open(request, timeout=seconds)
        except urllib.error.HTTPError as error:
            asked = error.headers.get("Retry-After", "")
            # Clients that were refused together must not come back together.
            pause = max(int(asked) if asked.isdecimal() else 0, min(2**refusals, 8)) * random.uniform(1, 1.5)
            if error.code != 429 or time.monotonic() + pause > deadline:
                return error
            error.close()
        if not refusals:
            log.info("The server is busy; waiting for it")
        refusals += 1
        time.sleep(pause)


def _complaint(answer: Any, token: str | None) -> str:
    if answer.status == 401 and not token:
        return "it needs a token; give it as HEARTHCAST_TOKEN or --token"
    if answer.status < 400:
        text = f"it has moved to {shown(answer.headers.get('Location'))}; if you trust that, give it as --url"
    else:
        text = answer.read(2**16).decode(errors="replace")
    # A proxy's error page may quote the request's headers.
    return (text.replace(token, HIDDEN) if token else text)[:500]


def post_events(
    url: str, message: bytes, token: str | None = None, seconds: float = _TIMEOUT_SECONDS
) -> list[dict[str, Any]]:
    """Returns the rejects, once the rest is stored."""
    with answer_of(url, "/v1/events", "publish to", message, seconds, expected=[422], token=token) as answer:
        return msgspec.json.decode(answer.read(), type=_Answer).rejects


class _Answer(msgspec.Struct):
    rejects: list[dict[str, Any]]
