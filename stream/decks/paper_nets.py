"""Runs the four nets of the paper's recipe. A card that no deck held in training counts for nothing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearthcast.stream.decks.holdings import Holdings

_VARIANTS, _LAYERS = 4, 5


def paper_rates(arrays: Mapping[str, NDArray[Any]], decks: Holdings) -> NDArray[np.float64]:
    """A row for each deck, and a column for each bot."""
    rates = []
    for variant in range(_VARIANTS):
        units = decks.copies[:, arrays["known"]]
        for layer in range(_LAYERS):
            units = np.maximum(units @ arrays[f"{variant}.{layer}.weights"] + arrays[f"{variant}.{layer}.bias"], 0)
        rates.append(np.minimum(units, 1))
    return np.asarray(np.mean(rates, axis=0))
