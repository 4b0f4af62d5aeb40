"""Training of the blend that scores game states."""
