"""`hearthcast score`."""

from pathlib import Path
from typing import Annotated

import typer

from hearthcast.stream.commands.options import DeviceChoice, Files, Model, command_line
from hearthcast.stream.process.memory import expect_batches, keep_arrow_in_the_heap

app = command_line()


@app.command()
def score(
    files: Files,
    model: Model = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .jsonl, .parquet or .txt (one number a line). Default: CSV on standard output.",
        ),
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add a column that says what drives each score.")] = False,
    device: DeviceChoice = "auto",
) -> None:
    """Score the states in files, in their order.

    Rejected records are reported on standard error, and make the exit status 1.
    """
    if explain and output and output.suffix.lower() == ".txt":
        raise typer.BadParameter("a .txt file holds only numbers; --explain needs .csv, .jsonl or .parquet")
    keep_arrow_in_the_heap()

    from hearthcast.stream.encoding.output_files import opened, output_apart_from, writer_for
    from hearthcast.stream.encoding.score_files import COLUMNS, EXPLAINED, SCORE_WRITERS
    from hearthcast.stream.explanation import with_reasons
    from hearthcast.stream.file_scoring import FileRun
    from hearthcast.stream.model.device import choose_device
    from hearthcast.stream.model.folder import load_model
    from hearthcast.stream.registry.registry import folder_in

    expect_batches()
    output = output_apart_from(files, output)
    reading, write = FileRun(files), writer_for(output, SCORE_WRITERS)
    with opened(output) as file:
        blend = load_model(folder_in(model, "states") if model else None, choose_device(device))
        if explain:
            write((with_reasons(blend, scored) for scored in reading.scored(blend)), EXPLAINED, file)
        else:
            write(reading.scored(blend), COLUMNS, file)
    if reading.rejected:
        typer.echo(f"hearthcast: rejected {reading.rejected:,} of the records", err=True)
        raise typer.Exit(1)
