"""Immutable model versions behind one pointer for each kind, and the processes that follow them."""
