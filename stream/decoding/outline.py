"""An event's definition as a table of numbers, for the kernel that sorts parsed JSON into its columns."""

from dataclasses import replace

import numpy as np

from hearthcast.schemas.events import TYPE
from hearthcast.schemas.fields import Choice, Field, Flag, Id, Integer, Kind, ListOf, Record, Text, Time
from hearthcast.stream.kernels.flat import Layout

RECORD, LIST, INTEGER, FLAG, TEXT, ID, CHOICE, TYPE_WORD = range(8)
_KINDS = {Record: RECORD, ListOf: LIST, Integer: INTEGER, Flag: FLAG, Text: TEXT, Id: ID, Choice: CHOICE}

ABSENT = -(2**31)
"""A cell with no value."""

NODE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "kind",
            "parent",
            "rows",  # The list whose items are its rows, or else the root.
            "depth",
            "bit",  # Among its record's fields.
            "first",  # Of its fields, or of a choice's words.
            "next",  # The one after it; after the last comes the first.
            "fields",  # The bits of all its fields.
            "required",  # The bits of those that must be given; or, for a word, that it makes so.
            "low",
            "high",
            "default",  # A cell.
            "length",  # Of its name.
        )
    ]
    + [("name", np.int64, 3), ("mask", np.int64, 3)]
)


class Outline:
    """The first nodes are the columns of `layout`. Then come the root, the event's type, and choices' words."""

    def __init__(self, event: Record) -> None:
        # A time is read as text, and parsed when its column is checked.
        fields = tuple(replace(one, kind=Text()) if isinstance(one.kind, Time) else one for one in event.fields)
        self.layout = Layout(Record(event.title, fields).schema)
        self.typed = fields == event.fields
        """Whether the layout has the event's own types."""
        self.root = len(self.layout.columns)
        self._count = self.root + 1
        self._nodes, self._defaults = np.zeros(2 * self.root + 16, NODE), bytearray()
        spellings = Choice((event.title, event.title.title(), event.title.upper()))
        type_word = Field(TYPE.name, spellings, TYPE.doc, required=event.title != TYPE.default)
        self._describe(self.root, Record(event.title, (*fields, type_word)), "", self.root, 1)
        self.nodes = self._nodes[: self._count]
        self.defaults = np.frombuffer(self._defaults, np.uint8)
        """Texts, each behind its length."""

    def _new_node(self) -> int:
        self._count += 1
        return self._count - 1

    def _describe(self, number: int, kind: Kind, path: str, rows: int, depth: int) -> None:
        node = self._nodes[number]
        is_type = isinstance(kind, Choice) and number > self.root
        node["kind"], node["rows"], node["depth"] = TYPE_WORD if is_type else _KINDS[type(kind)], rows, depth
        if isinstance(kind, Integer):
            node["low"], node["high"] = max(kind.low, ABSENT + 1), kind.high
        elif isinstance(kind, Flag):
            node["high"] = 1
        elif isinstance(kind, ListOf):
            self._nodes[number + 1]["parent"] = number
            self._describe(number + 1, kind.item, f"{path}item.", number, depth + 1)
        elif isinstance(kind, Record):
            columns = self.layout.columns
            members = [
                columns[path + one.name] if path + one.name in columns else self._new_node() for one in kind.fields
            ]
            self._adopt(number, members, [field.name for field in kind.fields])
            node["fields"], node["required"] = (
                _bits([True] * len(members)),
                _bits([one.required for one in kind.fields]),
            )
            for member, field in zip(members, kind.fields, strict=True):
                self._describe(member, field.kind, f"{path}{field.name}.", rows, depth + 1)
                self._nodes[member]["default"] = self._cell_of(field.default)
                if isinstance(field.kind, Choice):
                    self._describe_words(member, field.kind.words, kind.fields if field.name == "type" else ())

    def _describe_words(self, choice: int, words: tuple[str, ...], governed: tuple[Field, ...]) -> None:
        members = [self._new_node() for _ in words]
        self._adopt(choice, members, list(words))
        for member, word in zip(members, words, strict=True):
            self._nodes[member]["required"] = _bits([word in field.required_for for field in governed])

    def _adopt(self, parent: int, members: list[int], names: list[str]) -> None:
        self._nodes[parent]["first"] = members[0]
        for place, (member, name) in enumerate(zip(members, names, strict=True)):
            node = self._nodes[member]
            node["parent"], node["bit"], node["next"] = parent, 1 << place, members[(place + 1) % len(members)]
            node["length"] = len(name)
            node["name"] = np.frombuffer(name.encode().ljust(24, b"\0"), np.int64)
            node["mask"] = np.frombuffer((b"\xff" * len(name)).ljust(24, b"\0"), np.int64)

    def _cell_of(self, default: str | bool | None) -> int:
        if not isinstance(default, str):
            return ABSENT if default is None else default
        self._defaults += len(default).to_bytes(4, "little") + default.encode()
        return len(self._defaults) - 4 - len(default)


def _bits(flags: list[bool]) -> int:
    return sum(flag << place for place, flag in enumerate(flags))
