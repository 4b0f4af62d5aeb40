"""The HTTP API over the store and the model, and the server that carries it."""
