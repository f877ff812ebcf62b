import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fleetplan.cli.options import (
    AsJson,
    Gap,
    NoCache,
    Overrides,
    PeriodName,
    Solver,
    SolverName,
    Threads,
    TimeLimit,
)
from fleetplan.cli.output import EXIT_ANSWER_IS_NO, print_json, warn
from fleetplan.cli.progress import searching
from fleetplan.errors import InputError, Problem
from fleetplan.files import require_writable

if TYPE_CHECKING:
    from fleetplan.plans.plan import Plan

MODEL_FORMS: dict[str, Literal["lp", "mps"]] = {".lp": "lp", ".mps": "mps"}


def plan(
    scenario: Annotated[Path, typer.Argument(help="The scenario, in YAML or JSON.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="outputs/<scenario>/ if left out."),
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    solver: Solver = SolverName.highs,
    time_limit: TimeLimit = None,
    gap: Gap = None,
    threads: Threads = None,
    no_cache: NoCache = False,
    export_model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the model of one --period, as .lp or .mps."),
    ] = None,
    period: PeriodName = None,
) -> None:
    """Find the cheapest fleet, replay it, and write plan.json and the reports."""
    from fleetplan.loading import load_scenario

    loaded = load_scenario(scenario, overrides)  # An error shows before the slow imports.

    from fleetplan.loading.named_files import named_files
    from fleetplan.plans.plan_file import period_number
    from fleetplan.saving import kinds
    from fleetplan.saving.guard import require_file_replaceable, require_replaceable, save_file
    from fleetplan.scenario import periods

    folder = output or Path("outputs", scenario.stem)
    if export_model and export_model.suffix.lower() not in MODEL_FORMS:
        raise InputError(Problem("must end in .lp or .mps", field="--export-model"))
    if period and not export_model:
        raise InputError(Problem("only chooses the quarter for --export-model", field="--period"))
    inputs = named_files(scenario, overrides or ())
    require_replaceable(folder, {**kinds.REPORTS, kinds.PLAN_FILE: kinds.PLAN}, inputs)
    if export_model:
        period_number((quarter.name for quarter in periods(loaded)), period)
        require_file_replaceable(export_model, kinds.MODEL, inputs)

    from fleetplan.api import plans
    from fleetplan.reports.screens.plan import show_plan

    given = {"solver": solver.value, "time_limit_s": time_limit, "gap": gap, "threads": threads}
    with searching(no_cache, **given) as options:
        require_writable(folder)
        result = plans.plan(loaded, options=options)
        written, wrote = _save(result, folder, inputs)
        if export_model and result.cost:
            form = MODEL_FORMS[export_model.suffix.lower()]
            model = plans.export_model(result, form, period, options)
            save_file(export_model, kinds.MODEL, model, inputs)
    if as_json:
        print_json(json.loads(written.to_json()))
    else:
        show_plan(written)
    for warning in written.warnings:
        warn(warning)
    typer.echo(wrote, err=as_json)
    if result.cost is None:
        raise typer.Exit(EXIT_ANSWER_IS_NO)


def _save(result: "Plan", folder: Path, inputs: list[Path]) -> tuple["Plan", str]:
    """The plan as it was written, and what to say of that."""
    from fleetplan.plans.portable import portable
    from fleetplan.reports.outputs import save_plan
    from fleetplan.saving.guard import discard, save_file
    from fleetplan.saving.kinds import NO_FLEET, NO_FLEET_FILE, PLAN_FILE

    if result.cost is None and (folder / PLAN_FILE).exists():
        written = portable(result, folder)
        save_file(folder / NO_FLEET_FILE, NO_FLEET, written.to_json(), inputs)
        return written, f"Wrote {folder / NO_FLEET_FILE}; the earlier {PLAN_FILE} is kept."
    saved = save_plan(result, folder, inputs)
    discard(folder / NO_FLEET_FILE, NO_FLEET, inputs)
    kept = f"\nThe plan that it replaces is kept as {saved.earlier}." if saved.earlier else ""
    return saved.plan, f"Wrote {folder / PLAN_FILE} and its reports.{kept}"
