"""The tokens that a server accepts, and what each allows."""

import hmac
import re
from dataclasses import dataclass, field
from enum import IntEnum

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.process.addresses import is_loopback

MIN_LENGTH = 16
_HOW_TO_MAKE = "`openssl rand -hex 24` makes one"


class Right(IntEnum):
    """Each includes those before it."""

    NONE = 0
    READ = 1
    WRITE = 2


def token_in(text: str | None, option: str) -> str | None:
    """A secret that was kept in a file often ends in a line break."""
    if text is None:
        return None
    if not re.fullmatch(rf"[!-~]{{{MIN_LENGTH},}}", text.strip()):
        raise HearthcastError(f"{option} must be {MIN_LENGTH} or more ASCII characters with no space; {_HOW_TO_MAKE}")
    return text.strip()


@dataclass(frozen=True)
class Tokens:
    """False if there is none, and then anyone who can connect may do anything."""

    read: str | None = field(default=None, repr=False)
    write: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.read and self.read == self.write:
            raise HearthcastError("--read-token and --write-token must differ, or every reader could write")

    def __bool__(self) -> bool:
        return bool(self.read or self.write)

    def check_for(self, host: str) -> None:
        if not self and not is_loopback(host):
            raise HearthcastError(
                f"other machines could reach --host {host!r}, so it needs a token: "
                f"set HEARTHCAST_READ_TOKEN, HEARTHCAST_WRITE_TOKEN or both; {_HOW_TO_MAKE}"
            )

    def right_of(self, token: str) -> Right:
        return Right.WRITE if _same(token, self.write) else Right.READ if _same(token, self.read) else Right.NONE

    def right_of_cookie(self, cookie: str) -> Right:
        """A browser sends a cookie to every port of a host, so it is no token, and it never allows writing."""
        known = any(_same(cookie, cookie_for(token)) for token in (self.read, self.write) if token)
        return Right.READ if known else Right.NONE


def cookie_for(token: str) -> str:
    return hmac.new(token.encode(), b"hearthcast dashboard", "sha256").hexdigest()


def _same(given: str, secret: str | None) -> bool:
    return secret is not None and hmac.compare_digest(given.encode(), secret.encode())
