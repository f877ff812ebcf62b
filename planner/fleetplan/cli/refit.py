"""`fleetplan refit`: makes the shipped engine profiles again."""

from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.options import AsJson
from fleetplan.cli.output import print_json, warn


def refit(
    output: Annotated[Path, typer.Option("-o", "--output", help="Folder for the profiles.")],
    points: Annotated[
        list[Path] | None, typer.Argument(help="Published runs, in the CSV form of `predict`.")
    ] = None,
    later: Annotated[
        list[Path] | None,
        typer.Option(help="Runs of newer cards and models, which set only their own coefficients."),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Write predicted against measured, as SVG.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit every engine's profile afresh, and print its errors on configurations left out."""
    from rich.console import Console

    from fleetplan.calibration.accuracy import (
        accuracy_by_class,
        accuracy_plot,
        coverage_by_tail,
        coverage_table,
    )
    from fleetplan.calibration.refit import refit as refit_profiles
    from fleetplan.calibration.scores import LEGEND, score_table, scores_document
    from fleetplan.catalog.profile import ENGINES, profile_text
    from fleetplan.inputs.refusal import raise_problems
    from fleetplan.saving.guard import (
        require_file_replaceable,
        require_replaceable,
        save,
        save_file,
    )
    from fleetplan.saving.kinds import PLOT, REFITTED_PROFILE

    if not (sources := [*(points or ()), *(later or ())]):
        raise typer.BadParameter("give a table of runs", param_hint="POINTS")
    require_replaceable(output, {f"{name}.yaml": REFITTED_PROFILE for name in ENGINES}, sources)
    if plot:
        require_file_replaceable(plot, PLOT, sources)
    with Console(stderr=True).status("Fitting; about seven minutes for 1,600 points"):
        result = refit_profiles(points or (), later or ())
    if not result.profiles:
        raise_problems(result.skipped)
    for problem in result.skipped:
        warn(f"left out {problem}")
    files = {
        f"{p.engine}.yaml": (REFITTED_PROFILE, profile_text(p, "refit")) for p in result.profiles
    }
    save(output, files, sources)
    if plot:
        save_file(plot, PLOT, accuracy_plot(result.left_out), sources)
    classes, tails = accuracy_by_class(result.left_out), coverage_by_tail(result.left_out)
    if as_json:
        errors = {name: scores_document(scores) for name, scores in classes.items()}
        coverage = {name: covered._asdict() for name, covered in tails.items()}
        profiles = [str(output / name) for name in files]
        print_json({"profiles": profiles, "errors": errors, "coverage": coverage})
    else:
        typer.echo(f"{score_table(classes)}\n\n{LEGEND}\n\n{coverage_table(tails)}")
