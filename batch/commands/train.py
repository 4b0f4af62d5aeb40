"""`hearthcast train`."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import typer

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.commands.options import HALF_LIFE_DAYS, Cards, DeviceChoice, Files, HalfLife, command_line

log = logging.getLogger(__name__)

app = command_line(no_args_is_help=True)


@app.callback()
def train() -> None:
    """Train a model of states or of decks, from files."""


@app.command()
def states(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new model folder.")],
    recipe: Annotated[Literal["best", "paper"], typer.Option(help="How to train.")] = "best",
    cards: Cards = None,
    folds: Annotated[int, typer.Option(min=1, max=9, help="How many of the nine folds to train.")] = 9,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="How many times to train each fold: 1, or the paper's 3.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**30, help="The first seed.")] = 0,
    min_turn: Annotated[int | None, typer.Option(help="Leave out earlier turns.")] = None,
    max_turn: Annotated[int | None, typer.Option(help="Leave out later turns.")] = None,
    run: Annotated[list[str] | None, typer.Option(help="Train on this run only. Can be repeated.")] = None,
    context: Annotated[
        bool, typer.Option(help="Learn from the names of bots and decks, where states have them.")
    ] = True,
    skip_rejects: Annotated[
        bool, typer.Option("--skip-rejects", help="Train even though some records were rejected.")
    ] = False,
    device: DeviceChoice = "auto",
) -> None:
    """Train the blend that scores states.

    Labels come from each state's `decision`, or from result events in any of the files.
    """
    from hearthcast.batch.folders import check_destination
    from hearthcast.batch.reporting import print_quality
    from hearthcast.batch.states.corpus import Selection
    from hearthcast.batch.states.training import Recipe
    from hearthcast.schemas.cards import load_cards
    from hearthcast.stream.features.cards import CardIndex
    from hearthcast.stream.file_scoring import FileRun
    from hearthcast.stream.model.device import choose_device

    reading, plan = (
        FileRun(files),
        Recipe(recipe, folds, seeds, seed, Selection(min_turn, max_turn, run or ()), context),
    )
    check_destination(out)
    nets_on = choose_device(device)
    log.info("Reading cards and states")
    corpus = plan.corpus_of(reading.decoded(), CardIndex(load_cards(cards)))
    if reading.rejected and not skip_rejects:
        raise HearthcastError(f"{reading.rejected:,} records were rejected; fix them, or pass --skip-rejects")
    manifest = plan.train(corpus, out, nets_on)
    print_quality(f"Model {manifest.version}, out of fold", manifest.evaluation)
    log.info("Wrote %s", out)


@app.command()
def decks(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new model folder.")],
    decks: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Deck lists, played or not. Can be repeated. Results may give codes instead."
        ),
    ] = None,
    games: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A table of games, or result events. Can be repeated.")
    ] = None,
    rates: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A table of deck and win_rate, and perhaps games and bot.")
    ] = None,
    snapshot: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A snapshot of the store.")] = None,
    cards: Cards = None,
    recipe: Annotated[Literal["best", "paper"], typer.Option(help="How to train.")] = "best",
    half_life: HalfLife = HALF_LIFE_DAYS,
    epochs: Annotated[
        int | None,
        typer.Option(min=1, help="For the paper's recipe: scales all its epochs, as if its 5,000 were this."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**30, help="For the paper's recipe.")] = 0,
) -> None:
    """Train the model that rates decks, from games or win rates."""
    if bool(games) + len(rates or ()) + len(snapshot or ()) != 1:
        raise typer.BadParameter("give --games, or one --rates, or one --snapshot")
    if epochs and recipe != "paper":
        raise typer.BadParameter("--epochs is for --recipe paper")

    from hearthcast.batch.decks.evidence import Roster
    from hearthcast.batch.decks.game_files import read_games
    from hearthcast.batch.decks.games import gather_games
    from hearthcast.batch.decks.rate_files import read_rates
    from hearthcast.batch.decks.training import Recipe, train_deck_model
    from hearthcast.batch.folders import check_destination
    from hearthcast.batch.reporting import print_deck_quality, stages
    from hearthcast.schemas.cards import load_cards
    from hearthcast.stream.decks.files import read_decks
    from hearthcast.stream.decks.lists import DeckLists
    from hearthcast.stream.features.cards import CardIndex

    check_destination(out)
    log.info("Reading cards, decks and results")
    index = CardIndex(load_cards(cards))
    roster = Roster(lists := DeckLists(index), read_decks(decks or (), lists))
    if rates:
        evidence = read_rates(rates[0], roster)
    elif snapshot:
        from hearthcast.batch.decks.snapshot import define_stored_decks, stored_games
        from hearthcast.batch.snapshots import reading

        with TemporaryDirectory() as scratch, reading(snapshot[0], Path(scratch)) as sql:
            define_stored_decks(sql, roster)
            evidence = gather_games(stored_games(sql), roster, half_life)
    else:
        evidence = gather_games(read_games(games or (), roster), roster, half_life)
    with stages() as report:
        manifest = train_deck_model(evidence, index, out, Recipe(recipe, epochs, seed), report)
    print_deck_quality(manifest)
    log.info("Wrote %s", out)
