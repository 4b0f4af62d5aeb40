"""How much goes in a micro-batch: what has arrived, up to a limit. Nothing waits for a batch to fill."""

from dataclasses import dataclass, field
from typing import Any

MAX_BYTES = 16 * 2**20
MAX_MESSAGES = 8192
MAX_SIP = 128
"""The most messages asked for at once. It bounds a batch whose messages turn out far larger than expected."""


@dataclass
class Gathering:
    """The messages of the batch being gathered."""

    expected_size: int
    """The largest message of the batch before."""
    messages: list[Any] = field(default_factory=list)
    size: int = 0
    largest: int = 0

    def add(self, messages: list[Any]) -> None:
        sizes = [max(message.serialized_value_size, 1) for message in messages]
        self.messages += messages
        self.size += sum(sizes)
        self.largest = max([self.largest, *sizes])

    def room(self) -> int:
        """How many more messages to ask for; 0 when the batch is full."""
        fitting = (MAX_BYTES - self.size) // (self.largest or self.expected_size)
        return max(min(fitting, MAX_MESSAGES - len(self.messages), MAX_SIP), 0 if self.messages else 1)
