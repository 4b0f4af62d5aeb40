"""Deck lists, and the model that rates them."""
