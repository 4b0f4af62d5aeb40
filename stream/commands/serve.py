"""`hearthcast serve`."""

import re
from collections.abc import Callable, Mapping
from datetime import time, timedelta
from typing import Annotated

import typer

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.api.tokens import Tokens, token_in
from hearthcast.stream.commands.options import (
    DEFAULT_DATA,
    Cards,
    Data,
    DeviceChoice,
    LogFormat,
    Port,
    command_line,
    with_option_groups,
)
from hearthcast.stream.kafka.settings import KafkaSettings
from hearthcast.stream.process.addresses import LOOPBACK
from hearthcast.stream.registry import REGISTRY_FOLDER

app = command_line()


def _quantity(units: Mapping[str, int], example: str) -> Callable[[str], int]:
    def parse(text: str) -> int:
        found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]+)", text.lower())
        if not found or found[2] not in units:
            raise typer.BadParameter(f"write it as {example}")
        return int(float(found[1]) * units[found[2]])

    return parse


_seconds = _quantity({"s": 1, "m": 60, "h": 3600, "d": 86400}, "90s, 30m, 24h or 7d")
_bytes = _quantity({"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}, "500MB or 2GB")


def _time_of_day(text: str) -> time:
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text)):
        raise typer.BadParameter("write --nightly as a time in UTC, like 03:30")
    return time(int(found[1]), int(found[2]))


@app.command()
@with_option_groups
def serve(
    settings: KafkaSettings,
    data: Data = DEFAULT_DATA,
    host: Annotated[str, typer.Option(help="Where to listen. Beyond this machine, that needs a token.")] = LOOPBACK,
    port: Port = None,
    read_token: Annotated[
        str | None, typer.Option(metavar="TOKEN", help="Allows reading. Best given as HEARTHCAST_READ_TOKEN.")
    ] = None,
    write_token: Annotated[
        str | None, typer.Option(metavar="TOKEN", help="Allows writing too. Best given as HEARTHCAST_WRITE_TOKEN.")
    ] = None,
    models: Annotated[
        str | None,
        typer.Option(metavar="URI", help="A registry to follow, or one model's folder. Default: DIR/models."),
    ] = None,
    device: DeviceChoice = "auto",
    nightly: Annotated[
        str | None, typer.Option(metavar="HH:MM", help="Run `hearthcast nightly` at this time of each day, in UTC.")
    ] = None,
    cards: Cards = None,
    window: Annotated[str, typer.Option(metavar="TIME", help="How long each game's curve is kept.")] = "24h",
    sample_budget: Annotated[str, typer.Option(metavar="SIZE", help="Disk for raw states.")] = "1GB",
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="ORIGIN", help="Let pages of this origin read the API. Can be repeated."),
    ] = None,
    log_format: LogFormat = "text",
) -> None:
    """Run the store, the API and the dashboard.

    With --kafka, it stores what the workers have scored. Without, it takes events at POST /v1/events.
    """
    kept_for, budget = timedelta(seconds=_seconds(window)), _bytes(sample_budget)
    if not timedelta(seconds=1) <= kept_for <= timedelta(days=3650):
        raise typer.BadParameter("--window must be from 1s to 3650d")
    origins = [origin.rstrip("/").lower() for origin in allow_origin or ()]
    if not all(re.fullmatch(r"https?://[^/*\s]+", origin) for origin in origins):
        raise typer.BadParameter("write each origin as https://example.org or http://localhost:3000")
    nightly_at = _time_of_day(nightly) if nightly else None
    tokens = Tokens(token_in(read_token, "--read-token"), token_in(write_token, "--write-token"))
    tokens.check_for(host)
    if nightly_at and tokens and not tokens.write:
        raise HearthcastError("--nightly needs --write-token beside --read-token, to take its snapshots")
    if settings.kafka:
        settings.client_config()

    from hearthcast.schemas.cards import load_cards
    from hearthcast.stream.api.server import run_server
    from hearthcast.stream.features.cards import CardIndex
    from hearthcast.stream.model.device import choose_device
    from hearthcast.stream.process.schedule import Schedule
    from hearthcast.stream.registry.following import open_source
    from hearthcast.stream.registry.registry import Registry
    from hearthcast.stream.service import Service
    from hearthcast.stream.store.database import Database
    from hearthcast.stream.store.store import Retention

    chosen = choose_device(device)

    def build(database: Database) -> Service:
        index = CardIndex(load_cards(cards)) if cards else None
        kafka = settings if settings.kafka else None
        source = open_source(models, chosen, mark=True) if models else Registry(data / REGISTRY_FOLDER, create=True)
        if nightly_at and not isinstance(source, Registry):
            raise HearthcastError("--nightly needs a registry to promote to, and --models names one model's folder")
        schedule = Schedule(nightly_at, data, models, cards, device, token=tokens.write) if nightly_at else None
        return Service(database, source, Retention(kept_for, budget), index, kafka, schedule, chosen)

    run_server(data, port, build, origins, host=host, tokens=tokens)
