"""The demo: our simulated games, replayed through the embedded service."""
