"""Text for a terminal or a log, in which a name can neither move the cursor nor begin a line of its own."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# One slash is enough, as that is what a URI has once it has been taken for a path.
_LOGIN = re.compile(r"(?<=\w:/)(/?)[^\s/@:]*:(?!\d+/)\S*@")


def printable(text: str) -> str:
    """One line, with control characters spelt out, as in `\\x1b`."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def error_text(text: str) -> str:
    """A library's message can quote a URI that it was given, login and all."""
    return printable_lines(_LOGIN.sub(r"\1***@", text))
