"""`hearthcast evaluate`."""

from typing import Annotated

import typer

from hearthcast.stream.commands.options import DeviceChoice, Files, Model, command_line

app = command_line()


@app.command()
def evaluate(
    files: Files,
    model: Model = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    device: DeviceChoice = "auto",
) -> None:
    """Measure a model's AUC, log loss and calibration.

    Labels come from each state's `decision`, or from result events in any of the files.
    Exits with 1 if a record was rejected.
    """
    import msgspec

    from hearthcast.batch.evaluation import evaluate_scores
    from hearthcast.batch.reporting import print_quality
    from hearthcast.stream.file_scoring import FileRun
    from hearthcast.stream.model.device import choose_device
    from hearthcast.stream.model.folder import load_model
    from hearthcast.stream.registry.registry import folder_in

    reading, blend = FileRun(files), load_model(folder_in(model, "states") if model else None, choose_device(device))
    quality = evaluate_scores(reading.scored(blend))
    if as_json:
        print(msgspec.json.encode({"model": blend.version, **msgspec.to_builtins(quality)}).decode())
    else:
        print_quality(f"Model {blend.version}", {"blend": quality})
    raise typer.Exit(1 if reading.rejected else 0)
