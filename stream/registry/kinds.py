"""The kinds of model that a registry holds, and how each is loaded."""

from dataclasses import replace
from functools import partial
from typing import Any

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decks.folder import load_deck_model
from hearthcast.stream.model.blend import Blend
from hearthcast.stream.model.device import Device
from hearthcast.stream.model.folder import STARTER, load_model
from hearthcast.stream.registry.registry import Kind

STATES = Kind("states", load_model, STARTER)
DECKS = Kind("decks", load_deck_model)

KINDS: tuple[Kind[Any], ...] = (STATES, DECKS)


def states_on(device: Device) -> Kind[Blend]:
    """`STATES` itself loads on the CPU, which is enough to check a folder."""
    return replace(STATES, loader=partial(load_model, device=device))


def kind_named(name: str) -> Kind[Any]:
    for kind in KINDS:
        if kind.name == name:
            return kind
    raise HearthcastError(f"this Hearthcast cannot load a model of {name}; upgrade it")
