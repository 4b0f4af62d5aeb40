"""Trains the model that rates decks."""
