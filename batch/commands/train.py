"""`hearthcast train`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.commands.options import Cards, DeviceChoice, Files, command_line

log = logging.getLogger(__name__)

app = command_line(no_args_is_help=True)


@app.callback()
def train() -> None:
    """Train a model."""


@app.command()
def states(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new model folder.")],
    recipe: Annotated[Literal["paper"], typer.Option(help="How to train.")] = "paper",
    cards: Cards = None,
    folds: Annotated[int, typer.Option(min=1, max=9, help="How many of the nine folds to train.")] = 9,
    seeds: Annotated[int, typer.Option(min=1, help="How many times to train each fold.")] = 3,
    seed: Annotated[int, typer.Option(min=0, max=2**30, help="The first seed.")] = 0,
    min_turn: Annotated[int | None, typer.Option(help="Leave out earlier turns.")] = None,
    max_turn: Annotated[int | None, typer.Option(help="Leave out later turns.")] = None,
    run: Annotated[list[str] | None, typer.Option(help="Train on this run only. Can be repeated.")] = None,
    skip_rejects: Annotated[
        bool, typer.Option("--skip-rejects", help="Train even though some records were rejected.")
    ] = False,
    device: DeviceChoice = "auto",
) -> None:
    """Train the blend that scores states.

    Labels come from each state's `decision`, or from result events in any of the files.
    """
    from hearthcast.batch.folders import check_destination
    from hearthcast.batch.reporting import print_quality, progress
    from hearthcast.batch.states import paper
    from hearthcast.batch.states.corpus import Selection, build_corpus
    from hearthcast.batch.states.saving import save_model
    from hearthcast.schemas.cards import load_cards
    from hearthcast.schemas.manifest import Training
    from hearthcast.stream.features.cards import CardIndex
    from hearthcast.stream.file_scoring import FileRun
    from hearthcast.stream.model.device import choose_device

    reading, selection = FileRun(files), Selection(min_turn, max_turn, run or ())
    check_destination(out)
    nets_on = choose_device(device)
    log.info("Reading cards and states")
    corpus = build_corpus(reading.decoded(), selection, CardIndex(load_cards(cards)), paper.choose_features)
    if reading.rejected and not skip_rejects:
        raise HearthcastError(f"{reading.rejected:,} records were rejected; fix them, or pass --skip-rejects")
    games = int(corpus.games.max()) + 1
    log.info("Training on %s states%s", f"{len(corpus.labels):,}", f" of {games:,} games" if games else "")
    with progress(folds * seeds) as report:
        trained = paper.train(corpus, folds, range(seed, seed + seeds), report, nets_on)
    training = Training(recipe, len(corpus.labels), games, folds, seeds, seed, min_turn, max_turn, run or [])
    manifest = save_model(out, corpus, trained, training)
    print_quality(f"Model {manifest.version}, out of fold", manifest.evaluation)
    log.info("Wrote %s", out)
