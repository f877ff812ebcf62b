"""`fleetplan predict`: latency and throughput at given operating points."""

from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.options import GPU_HELP, AsJson
from fleetplan.cli.output import EXIT_ANSWER_IS_NO, print_json, warn

MOST_NOTES_SHOWN = 10


def predict(
    points: Annotated[Path, typer.Argument(help="A CSV or Excel table of operating points.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The table with predictions, as CSV.")
    ] = None,
    profile: Annotated[
        Path | None, typer.Option(help="One from `fleetplan calibrate`, for its engine's rows.")
    ] = None,
    gpu: Annotated[
        str | None, typer.Option(help=f"{GPU_HELP} For the rows that name it, or name none.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Predict TTFT, TPOT and throughput for each row, and compare them with any measured."""
    from fleetplan.calibration.predictions import predict_file
    from fleetplan.calibration.summaries import predictions_document, predictions_summary
    from fleetplan.catalog import load_profile
    from fleetplan.saving.guard import require_file_replaceable, save_file
    from fleetplan.saving.kinds import PREDICTIONS

    if output and output.suffix.lower() == ".xlsx":
        raise typer.BadParameter("the predictions are written as CSV; name a .csv file")
    if output:
        require_file_replaceable(output, PREDICTIONS, [points])
    result = predict_file(points, load_profile(profile) if profile else None, gpu)
    if output:
        save_file(output, PREDICTIONS, result.csv(), [points])
    notes = [f"{result.table.file}:{r.row.line}: {r.note}" for r in result.rows if r.note]
    if len(notes) > MOST_NOTES_SHOWN:
        notes[MOST_NOTES_SHOWN:] = [f"and {len(notes) - MOST_NOTES_SHOWN} more; see pred_note"]
    for note in [*result.table.notes, *notes]:
        warn(note)
    if as_json:
        print_json(predictions_document(result))
    else:
        typer.echo(predictions_summary(result, output))
    if not result.predicted:
        raise typer.Exit(EXIT_ANSWER_IS_NO)
