"""The steps at which a process can be struck, in the order in which it takes them."""

OF_A_WORKER = ("scored", "sent", "flushed", "offsets_sent", "committed")
OF_AN_APPEND = ("scores_added", "sample_written", "games_added", "offsets_saved", "appended")
OF_A_PROMOTION = ("lock_held", "model_uploading", "pointer_written")

TIMEOUT_SECONDS = 3
"""Of a worker's session and of its transactions. With the usual 10 s, most of a run would be spent waiting."""
PATIENCE_SECONDS = 600
"""For anything that must come to pass, on however busy a machine."""
