"""Lets one writer at a time change a registry, with nothing but files, as `pyarrow.fs` has no conditional write.

Each writer leaves a claim and then lists the claims. Of two at once, at least one sees the other, and steps back.
"""

import random
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.locations import Location

LEASE_SECONDS = 60
"""A claim that is older was left by a writer that died."""


@contextmanager
def locked(folder: Location) -> Iterator[Callable[[], None]]:
    """Gives a check to call before each change. It fails if the holder has stalled for half of its lease."""
    deadline = time.monotonic() + 2 * LEASE_SECONDS
    while time.monotonic() < deadline:
        name, claimed_at = uuid.uuid4().hex, time.time()

        def check(claimed_at: float = claimed_at) -> None:
            if time.time() - claimed_at > LEASE_SECONDS / 2:
                raise HearthcastError(f"held the lock in {folder} for too long to be sure of it; try again")

        try:
            (folder / name).write(b"")
            if _is_alone(folder, name):
                yield check
                return
        finally:
            with suppress(HearthcastError):
                (folder / name).remove()
        time.sleep(random.uniform(0.02, 0.5))
    raise HearthcastError(f"other writers have held the lock in {folder} for {2 * LEASE_SECONDS} s; try again")


def _is_alone(folder: Location, name: str) -> bool:
    """Claims are aged against our own, so that hosts need not agree on the time."""
    claims = folder.listing()
    if (now := claims.pop(name, None)) is None:
        return False
    dead = [other for other, written_at in claims.items() if now - written_at > LEASE_SECONDS]
    for other in dead:
        (folder / other).remove()
    return len(dead) == len(claims)
