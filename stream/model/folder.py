"""Opens a model of states, and proves that this machine scores its reference states as training did."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.events import STATE
from hearthcast.schemas.manifest import Manifest
from hearthcast.stream.decoding.validation import conform
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.folders import CARDS, REFERENCE, opening, read_folder, read_table
from hearthcast.stream.locations import Where
from hearthcast.stream.model.blend import Blend, mix
from hearthcast.stream.model.device import CPU, Device

STARTER = Path(__file__).with_name("starter")

_TOLERANCE = {"forest": 1e-5, "net": 1e-3, "blend": 1e-4}
"""Forests are held to the kernel's bound. Nets sum in float32, in an order that differs by machine."""


def load_model(location: Where | None = None, device: Device = CPU) -> Blend:
    """Load from a path, or a URI that `pyarrow.fs` opens; by default, the starter model."""
    location = location or STARTER
    with opening(location):
        manifest, files = read_folder(location, "states", Manifest)
        reference = read_table(files[REFERENCE])
        states, _ = conform(STATE, reference["state"].combine_chunks())
        blend = Blend(manifest, read_table(files[CARDS]), files, pa.table(states), device)
        _check(blend, reference)
    return blend


def starter_cards() -> CardIndex:
    return CardIndex(read_table((STARTER / CARDS).read_bytes()))


def _check(blend: Blend, reference: pa.Table) -> None:
    members, raw = blend.manifest.members, blend.raw_scores(blend.reference)
    outputs: list[tuple[str, str, Any]] = [
        (member.file, member.kind, scores) for member, scores in zip(members, raw, strict=True)
    ]
    outputs.append(("blend", "blend", mix(members, raw, blend.reference[blend.manifest.features.index("turn")])))
    # Each of these sizes takes its own path, which would else be unchecked, and compiled in the hot loop.
    for size in blend.engine.sizes:
        outputs.append(("blend", "blend", blend.predict(blend.reference.take(range(size), axis=1, mode="wrap"))))
    for name, kind, scores in outputs:
        gap = np.abs(scores - np.resize(reference[name].to_numpy(), len(scores))).max()
        if not gap <= _TOLERANCE[kind]:
            raise HearthcastError(
                f"{name} scores its reference states differently on {blend.device.name}, by {gap:.2g}"
            )
