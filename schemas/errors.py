"""The error that is shown to users as a message, with no traceback."""


class HearthcastError(Exception):
    """Something that the user can put right. The message names the cause."""
