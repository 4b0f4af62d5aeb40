"""The names of a deployment's topics, and the size of what goes on them."""

from dataclasses import dataclass

MAX_MESSAGE_BYTES = 900_000
"""What Hearthcast writes stays under this, and so under Kafka's default limit of 1 MiB."""


@dataclass(frozen=True)
class Topics:
    prefix: str = "hearthcast"

    @property
    def events(self) -> str:
        return f"{self.prefix}.events"

    @property
    def scores(self) -> str:
        return f"{self.prefix}.scores"

    @property
    def dead_letters(self) -> str:
        return f"{self.prefix}.dead-letters"

    @property
    def ledger(self) -> str:
        return f"{self.prefix}.ledger"

    @property
    def all(self) -> tuple[str, ...]:
        return self.events, self.scores, self.dead_letters, self.ledger

    @property
    def group(self) -> str:
        """The workers' consumer group."""
        return f"{self.prefix}.workers"
