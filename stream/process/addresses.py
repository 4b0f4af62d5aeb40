"""Where Hearthcast's servers listen."""

import errno
import socket
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address

from hearthcast.schemas.errors import HearthcastError

LOOPBACK = "127.0.0.1"


@lru_cache(16)
def is_loopback(host: str) -> bool:
    """No name is looked up, as its owner could make it resolve to anything."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listen(host: str, ports: Iterable[int]) -> socket.socket:
    """On the first of the ports that is free. `::` takes IPv4 too."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in ports:
        try:
            return socket.create_server((host, port), family=family, backlog=2048, dualstack_ipv6=host == "::")
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise HearthcastError(f"cannot listen on port {port} of {host}: {error}") from None
    raise HearthcastError(f"port {port} of {host} is in use; name another with --port")


def url_of(listener: socket.socket) -> str:
    """By which this machine reaches it."""
    host, port = listener.getsockname()[:2]
    host = LOOPBACK if ip_address(host).is_unspecified else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
