"""Rendering a plan, comparing two, and taking one to hardware."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from fleetplan.api.sources import PathLike, as_plan, plan_to_run
from fleetplan.errors import InputError, Problem
from fleetplan.inputs.arguments import as_list, as_path, require_count
from fleetplan.inputs.text import read_bytes
from fleetplan.plans.plan import Plan
from fleetplan.plans.portable import portable, with_short_model_names
from fleetplan.reports.diff import PlanDiff, diff_plans
from fleetplan.reports.outputs import save_plan, save_reports
from fleetplan.reports.tables import table_rows

if TYPE_CHECKING:  # these load pandas or the simulator, which the reports do without
    import pandas as pd

    from fleetplan.deployment.acceptance.verdict import Acceptance
    from fleetplan.deployment.bundle import Export


def write_plan(plan: Plan | PathLike, folder: PathLike) -> list[Path]:
    """Write `plan.json` and every report into the folder, all of them or none.

    A `plan.json` that is there moves into `earlier/`.
    """
    return save_plan(as_plan(plan), as_path(folder)).files


def tables(plan: Plan | PathLike) -> "dict[str, pd.DataFrame]":
    """Quarters, fiscal years, orders, pools, placement, checks, band costs and rejected options."""
    import pandas as pd

    return {name: pd.DataFrame(rows) for name, rows in table_rows(as_plan(plan)).items()}


def report(plan: Plan | PathLike, folder: PathLike) -> list[Path]:
    """Write `report.html`, `plan.xlsx`, `summary.md` and the CSV tables into the folder."""
    loaded, place = as_plan(plan), as_path(folder)
    if isinstance(plan, Plan):
        return save_reports(loaded, portable(loaded, place).to_json().encode(), place)
    return save_reports(loaded, read_bytes(Path(plan)), place)


def diff(old: Plan | PathLike, new: Plan | PathLike) -> PlanDiff:
    """The inputs, orders, pools and costs that differ between two plans."""
    return diff_plans(with_short_model_names(as_plan(old)), with_short_model_names(as_plan(new)))


def export(
    plan: Plan | PathLike, *, period: str | None = None, replicas: int | None = None
) -> "Export":
    """One quarter's commands, manifests, routes and benchmark; its `write` saves them.

    The benchmark tests each pool on at most `replicas`, at a rate cut in proportion. By
    default that is all that survive a failure, or as many as one client can load.
    """
    from fleetplan.deployment.bundle import export_files
    from fleetplan.deployment.rollout import Rollout

    if replicas is not None:
        require_count("--replicas", replicas)
    return export_files(Rollout.of(with_short_model_names(plan_to_run(plan)), period), replicas)


def accept(
    plan: Plan | PathLike,
    results: PathLike | Iterable[PathLike],
    *,
    period: str | None = None,
    pool: str | None = None,
    band: str | None = None,
    sent: int | None = None,
) -> "Acceptance":
    """Whether benchmark results show every pool, or the one named, to meet its limits.

    The quarter is by default the one that the results name. `pool` and `band` say what was
    tested by a result that did not come from the exported benchmark. `sent` is the number of
    requests in a run whose result does not count its failures.
    """
    from fleetplan.deployment.acceptance.results import read_result
    from fleetplan.deployment.acceptance.verdict import judge
    from fleetplan.deployment.rollout import Rollout

    if sent is not None:
        require_count("--sent", sent)
    planned = with_short_model_names(plan_to_run(plan))
    read = [read_result(path, sent) for path in dict.fromkeys(map(as_path, as_list(results)))]
    if not read:
        raise InputError(Problem("there is no result to judge", fix="name the benchmark's files"))
    quarter = period or next((result.period for result in read if result.period), None)
    return judge(Rollout.of(planned, quarter), read, pool, band)
