"""Who may ask what. A route that is not named here needs the right to read for a GET, and else the right to write."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from hearthcast.stream.api.refusals import Refusal, has_body
from hearthcast.stream.api.tokens import Right, Tokens
from hearthcast.stream.process.addresses import is_loopback

PROBES = ("/livez", "/readyz", "/metrics")
READING_METHODS = ("GET", "HEAD")

_DASHBOARD_FILES = re.compile(r"/|/plotly\.min\.js|/dashboard/.*")
_STORING_NOTHING = {
    ("POST", "/v1/score"): Right.READ,
    ("POST", "/v1/rate"): Right.READ,
    ("POST", "/v1/session"): Right.READ,
    ("DELETE", "/v1/session"): Right.NONE,
}


def bearer_token(request: HTTPConnection) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def cookie_name(request: HTTPConnection) -> str:
    """Servers on one host share a browser's cookies."""
    return f"hearthcast-{_name_and_port(request)[1]}"


class Gate:
    def __init__(self, app: ASGIApp, origins: Sequence[str], tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens
        self._hosts = {urlsplit(origin).hostname for origin in origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(HTTPConnection(scope)) or self._app)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> Refusal | None:
        method, path = request.scope["method"], request.scope["path"]
        if method in READING_METHODS and path in PROBES:
            return None
        if method not in READING_METHODS and _from_another_site(request):
            return Refusal(403, "another site's page may not write to this server")
        if self._tokens:
            # Uploads share a bounded room, which a stranger must not be able to fill.
            least = Right.READ if method not in READING_METHODS and has_body(request.scope) else Right.NONE
            return self._lack_of(max(_needed(method, path), least), request)
        # A site can make its own name resolve to this machine. Its pages then have no token, but they have that name.
        name = _name_and_port(request)[0]
        if not is_loopback(name) and name not in self._hosts:
            return Refusal(403, "without tokens, this server answers only to localhost and the hosts of --allow-origin")
        return None

    def _lack_of(self, needed: Right, request: HTTPConnection) -> Refusal | None:
        if (token := bearer_token(request)) is not None:
            held, lack = self._tokens.right_of(token), "that is not one of this server's tokens"
        else:
            held = self._tokens.right_of_cookie(request.cookies.get(cookie_name(request), ""))
            lack = "this server needs a token; send it as `Authorization: Bearer TOKEN`, or sign in to the dashboard"
        if held >= needed:
            return None
        if held is Right.NONE:
            return Refusal(401, lack, {"WWW-Authenticate": "Bearer"})
        if not self._tokens.write:
            return Refusal(403, "this server has no --write-token, so nothing may write to it over HTTP")
        challenge = {"WWW-Authenticate": 'Bearer error="insufficient_scope"'}
        return Refusal(403, "this needs the server's write token", challenge)


def _needed(method: str, path: str) -> Right:
    if method in READING_METHODS:
        return Right.NONE if _DASHBOARD_FILES.fullmatch(path) else Right.READ
    return _STORING_NOTHING.get((method, path), Right.WRITE)


def _from_another_site(request: HTTPConnection) -> bool:
    """The browser's own word comes first, as it is right also behind a proxy that rewrites Host."""
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _name_and_port(request: HTTPConnection) -> tuple[str, str]:
    host = request.headers.get("host", "localhost").lower()
    name, port = found.groups() if (found := re.fullmatch(r"(.*):([0-9]+)", host)) else (host, "")
    return name.strip("[]"), port
