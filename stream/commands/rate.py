"""`hearthcast rate`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from hearthcast.stream.commands.options import DEFAULT_DATA, Data, command_line
from hearthcast.stream.registry import REGISTRY_FOLDER

log = logging.getLogger(__name__)

app = command_line()


@app.command()
def rate(
    decks: Annotated[
        list[str] | None,
        typer.Argument(metavar="DECK", help="A deck code, a pasted deck, or a file of decks; - is standard input."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="URI", help="What `train decks` wrote, or a registry. Default: DIR/models."),
    ] = None,
    data: Data = DEFAULT_DATA,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .csv, .jsonl or .parquet. Default: CSV on standard output."
        ),
    ] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="DECKS", help="The field, instead of every played deck. Can be repeated."),
    ] = None,
    against_bot: Annotated[str | None, typer.Option(metavar="BOT", help="The field's bot, instead of each.")] = None,
    swaps: Annotated[
        int | None, typer.Option(min=1, max=100, metavar="N", help="Give each deck's N best swaps of one card.")
    ] = None,
    template: Annotated[Path | None, typer.Option(metavar="FILE", help="Fill in this AAIA'18 submission.")] = None,
    effects: Annotated[bool, typer.Option("--effects", help="Give each card's effect. Takes no decks.")] = False,
    cards: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="CardDefs.xml or HearthstoneJSON, for cards newer than the model."),
    ] = None,
) -> None:
    """Predict the win rates of decks, played or not.

    Each has a 95% interval, and is given over all bots and with each.
    """
    if effects == bool(decks) or sum(map(bool, (swaps, template, effects))) > 1:
        raise typer.BadParameter("give decks, with at most one of --swaps and --template; or --effects alone")

    if template and output and output.suffix.lower() in (".jsonl", ".parquet"):
        raise typer.BadParameter("a filled template is text; name a .csv or a .txt")

    import pyarrow as pa

    from hearthcast.schemas.cards import load_cards
    from hearthcast.schemas.errors import HearthcastError
    from hearthcast.stream.decks.files import read_decks
    from hearthcast.stream.decks.folder import load_deck_model
    from hearthcast.stream.decks.swaps import best_swaps
    from hearthcast.stream.decks.template import filled_template
    from hearthcast.stream.encoding.output_files import TABLE_WRITERS, opened, output_apart_from, writer_for
    from hearthcast.stream.registry.registry import Registry, folder_in

    if not model:
        model = str(data / REGISTRY_FOLDER)
        if not (Path(model).is_dir() and Registry(model).pointer("decks").version):
            raise HearthcastError(
                f"{model} has no deck model; run `hearthcast nightly`, or give --model what `train decks` wrote"
            )
    output = output_apart_from(map(Path, [*(decks or ()), *(against or ()), *filter(None, [template])]), output)
    write = writer_for(None if template else output, TABLE_WRITERS)
    rater = load_deck_model(folder_in(model, "decks"), load_cards(cards) if cards else None)
    named = read_decks(decks or (), rater.lists)
    field = rater.field([one.deck for one in read_decks(against or (), rater.lists)], against_bot)
    if unseen := sorted({name for one in named for name in rater.unseen_cards(one.deck)}):
        log.info("%d cards were in no deck at training, such as %s", len(unseen), ", ".join(unseen[:5]))
    with opened(output) as file:
        if template:
            file.write(filled_template(template, rater, named, field))
        elif swaps:
            found = [(one.name, best_swaps(rater, one.deck, swaps, field)) for one in named]
            write(
                pa.concat_tables(some.add_column(0, "deck", pa.repeat(name, len(some))) for name, some in found), file
            )
        elif named:
            write(rater.rate([one.name for one in named], [one.deck for one in named], field), file)
        elif rater.has_intervals:
            write(rater.effects, file)
        else:
            raise HearthcastError("the paper's recipe gives no effects of cards; train with --recipe best")
