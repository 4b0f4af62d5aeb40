"""The kinds of model that a registry holds, and how each is loaded."""

from typing import Any

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.model.folder import STARTER, load_model
from hearthcast.stream.registry.registry import Kind

STATES = Kind("states", load_model, STARTER)

KINDS: tuple[Kind[Any], ...] = (STATES,)


def kind_named(name: str) -> Kind[Any]:
    for kind in KINDS:
        if kind.name == name:
            return kind
    raise HearthcastError(f"this Hearthcast cannot load a model of {name}; upgrade it")
