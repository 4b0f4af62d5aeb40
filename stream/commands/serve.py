"""`hearthcast serve`."""

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from hearthcast.stream.commands.options import Cards, Models, Port, command_line, with_option_groups
from hearthcast.stream.kafka.settings import KafkaSettings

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


@app.command()
@with_option_groups
def serve(
    settings: KafkaSettings,
    data: Annotated[Path, typer.Option(metavar="DIR", help="The store's folder.")] = Path("hearthcast-data"),
    port: Port = None,
    models: Models = None,
    cards: Cards = None,
    window: Annotated[str, typer.Option(metavar="TIME", help="How long each game's curve is kept.")] = "24h",
    sample_budget: Annotated[str, typer.Option(metavar="SIZE", help="Disk for raw states.")] = "1GB",
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="ORIGIN", help="Let pages of this origin read the API. Can be repeated."),
    ] = None,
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
    if settings.kafka:
        settings.client_config()

    from hearthcast.schemas.cards import load_cards
    from hearthcast.stream.api.server import run_server
    from hearthcast.stream.features.cards import CardIndex
    from hearthcast.stream.model.folder import load_model
    from hearthcast.stream.service import Service
    from hearthcast.stream.store.database import Database
    from hearthcast.stream.store.store import Retention

    def build(database: Database) -> Service:
        index = CardIndex(load_cards(cards)) if cards else None
        kafka = settings if settings.kafka else None
        return Service(database, load_model(models), Retention(kept_for, budget), index, kafka)

    run_server(data, port, build, origins)
