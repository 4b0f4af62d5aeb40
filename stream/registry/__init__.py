"""Immutable model versions behind one pointer for each kind, and the processes that follow them."""

REGISTRY_FOLDER = "models"
"""Within a store's folder, unless another place is named."""
