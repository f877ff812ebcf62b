"""The files that a plan is written as."""

import os
from dataclasses import dataclass
from pathlib import Path

from fleetplan.plans.plan import Plan
from fleetplan.plans.portable import portable, trace_files, with_short_model_names
from fleetplan.reports.first_page import first_page
from fleetplan.reports.pages import html_report, markdown_summary
from fleetplan.reports.tables import as_csv, table_rows
from fleetplan.reports.workbook.plan import workbook
from fleetplan.saving import kinds
from fleetplan.saving.guard import Inputs, is_same_file, place_to_keep, save


@dataclass(frozen=True)
class SavedPlan:
    plan: Plan
    """As it stands in the file."""
    files: list[Path]
    earlier: Path | None = None
    """Where the plan that it replaced is kept."""


def save_plan(plan: Plan, folder: Path, inputs: Inputs = ()) -> SavedPlan:
    """`plan.json` and every report, all of them or none."""
    written = portable(_following_its_current_fleet(plan, folder / kinds.PLAN_FILE), folder)
    text = written.to_json()
    files = {**_reports(written, text.encode()), kinds.PLAN_FILE: (kinds.PLAN, text)}
    earlier = save(folder, files, [*inputs, *map(Path, trace_files(plan))])
    return SavedPlan(written, [folder / name for name in files], earlier)


def save_reports(plan: Plan, plan_json: bytes, folder: Path) -> list[Path]:
    """`plan_json` is the file that the reports say they show."""
    files = _reports(with_short_model_names(plan), plan_json)
    save(folder, files, [*map(Path, trace_files(plan))])
    return [folder / name for name in files]


def _reports(plan: Plan, plan_json: bytes) -> dict[str, tuple[kinds.Kind, str | bytes]]:
    page = first_page(plan) if plan.cost else None  # Three files show it, and it is slow to make.
    contents: dict[str, str | bytes] = {
        "report.html": html_report(plan, plan_json, page),
        "plan.xlsx": workbook(plan, page),
        "summary.md": markdown_summary(plan, page),
        **{f"{name}.csv": as_csv(rows) for name, rows in table_rows(plan).items()},
    }
    return {name: (kinds.REPORTS[name], content) for name, content in contents.items()}


def _following_its_current_fleet(plan: Plan, target: Path) -> Plan:
    """A plan that replaces its own `current_fleet` names the copy that is kept."""
    current = plan.scenario.current_fleet
    if not current or not is_same_file(Path(current), target):
        return plan
    kept = place_to_keep(target)
    scenario = plan.scenario.model_copy(update={"current_fleet": kept and os.path.realpath(kept)})
    return plan.model_copy(update={"scenario": scenario})
