"""`hearthcast evaluate`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from hearthcast.stream.commands.options import DeviceChoice, Files, Model, command_line

app = command_line()


@app.command()
def evaluate(
    files: Files,
    model: Model = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write a report, to this .html file.")
    ] = None,
    device: DeviceChoice = "auto",
) -> None:
    """Measure a model's AUC, log loss and calibration.

    Labels come from each state's `decision`, or from result events in any of the files.
    Exits with 1 if a record was rejected.
    """
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter("the report's name must end in .html", param_hint="--output")

    import msgspec
    import pyarrow as pa

    from hearthcast.batch.evaluation.labelled import labelled_scores, quality_of_all
    from hearthcast.batch.evaluation.report import report_page
    from hearthcast.batch.reporting import print_quality
    from hearthcast.stream.encoding.output_files import opened, output_apart_from
    from hearthcast.stream.file_scoring import FileRun
    from hearthcast.stream.model.device import choose_device
    from hearthcast.stream.model.folder import load_model
    from hearthcast.stream.registry.registry import folder_in

    reading, output = FileRun(files), output_apart_from(files, output)
    with opened(output) if output else nullcontext() as report:
        blend = load_model(folder_in(model, "states") if model else None, choose_device(device))
        labelled = labelled_scores(reading.scored(blend))
        quality = quality_of_all(kept := list(labelled) if report else labelled)
        if report:
            report.write(report_page(blend, pa.concat_tables(kept), files).encode())
    if as_json:
        print(msgspec.json.encode({"model": blend.version, **msgspec.to_builtins(quality)}).decode())
    else:
        print_quality(f"Model {blend.version}", {"blend": quality})
    raise typer.Exit(1 if reading.rejected else 0)
