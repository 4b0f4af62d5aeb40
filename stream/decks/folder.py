"""Opens a model of decks, and proves that this machine rates its reference decks as training did."""

import numpy as np
import pyarrow as pa
import safetensors.numpy

from hearthcast.schemas.cards import with_newer
from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.manifest import DeckManifest
from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.decks.model import DeckModel
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.folders import CARDS, opening, read_folder, read_table
from hearthcast.stream.locations import Where

ARRAYS, EFFECTS = "arrays.safetensors", "effects.parquet"

_TOLERANCE = 0.005
"""In log-odds, which is about a tenth of a point. Sums are in float32, in an order that differs by machine."""


def load_deck_model(location: Where, newer_cards: pa.Table | None = None) -> DeckModel:
    """Of `newer_cards`, those that the model's own table lacks are added to it."""
    with opening(location):
        manifest, files = read_folder(location, "decks", DeckManifest)
        table = read_table(files[CARDS])
        if newer_cards is not None:
            table = with_newer(table, newer_cards)
        try:
            arrays = safetensors.numpy.load(files[ARRAYS])
            model = DeckModel(manifest, CardIndex(table), arrays, read_table(files[EFFECTS]))
            found = model.believe(Holdings.from_arrays(arrays, "reference", model.cards)).mean
        except (safetensors.SafetensorError, IndexError) as error:
            raise HearthcastError(f"{ARRAYS} does not fit the manifest: {error}") from None
        if not (gap := np.abs(found - arrays["reference.strengths"]).max()) <= _TOLERANCE:
            raise HearthcastError(f"it rates its reference decks differently here, by {gap:.2g} in log-odds")
    return model
