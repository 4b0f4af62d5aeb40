"""A farm's own Python values as text."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np


def _as_builtin(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, str):
        return str.__str__(value)
    raise TypeError(f"JSON cannot hold a value of type {type(value).__name__}")


as_json = msgspec.json.Encoder(enc_hook=_as_builtin).encode


def ids_of(event: Mapping[str, Any]) -> str:
    """To follow a noun in a message."""
    ids = [f"{name} {event[name]!r:.60}" for name in ("game_id", "gamestate_id", "name") if name in event]
    return f" ({', '.join(ids)})" if ids else ""
