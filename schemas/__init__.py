"""The contracts: events, outputs, cards, decks and the model manifest."""
