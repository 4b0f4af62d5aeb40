"""`hearthcast accept-loss`."""

from collections.abc import Mapping
from contextlib import closing

from hearthcast.stream.commands.options import DEFAULT_DATA, Data, command_line, with_option_groups
from hearthcast.stream.kafka.settings import KafkaSettings

app = command_line(no_args_is_help=True, help="Go on after Kafka has lost unread messages.")


def _report(gaps: Mapping[int, str], topic: str) -> None:
    from hearthcast.stream.kafka.gaps import describe

    print(f"Accepted: {describe(gaps, topic)}" if gaps else f"Nothing unread is missing from {topic}")


@app.command()
@with_option_groups
def workers(settings: KafkaSettings) -> None:
    """Move the stopped workers past what was lost.

    In each partition with a gap, they go to the earliest event that is left.
    """
    from hearthcast.stream.kafka.cluster import administering, once
    from hearthcast.stream.kafka.gaps import move_the_group

    with once(), administering(settings) as admin:
        _report(move_the_group(admin, settings.topics), settings.topics.events)


@app.command()
@with_option_groups
def store(settings: KafkaSettings, data: Data = DEFAULT_DATA) -> None:
    """Move the stopped store past what was lost.

    In each partition of the ledger with a gap, it goes to the earliest message that is left.
    """
    from hearthcast.stream.kafka.cluster import administering, once
    from hearthcast.stream.kafka.ledger_reader import gaps_of_the_store
    from hearthcast.stream.store.database import Database, look_for_store
    from hearthcast.stream.store.offsets import save_offsets, saved_offsets

    look_for_store(data)
    with closing(Database(data)) as database, database.transaction() as sql, once(), administering(settings) as admin:
        _, past, gaps = gaps_of_the_store(admin, saved_offsets(sql, settings.topics.ledger))
        save_offsets(sql, past)
    _report(gaps, settings.topics.ledger)
