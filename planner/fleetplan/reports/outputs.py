"""The files that a plan is written as."""

from pathlib import Path

from fleetplan.files import write_files
from fleetplan.plans.plan import Plan
from fleetplan.reports.pages import html_report, markdown_summary
from fleetplan.reports.tables import as_csv, table_rows
from fleetplan.reports.workbook import workbook

PLAN_FILE = "plan.json"


def write_plan(plan: Plan, folder: Path | str) -> list[Path]:
    """Write `plan.json` and every report into the folder, replacing all of them or none."""
    contents = {**report_files(plan), PLAN_FILE: plan.to_json()}
    files = {Path(folder) / name: content for name, content in contents.items()}
    write_files(files)
    return list(files)


def report_files(plan: Plan) -> dict[str, str | bytes]:
    return {
        "report.html": html_report(plan),
        "plan.xlsx": workbook(plan),
        "summary.md": markdown_summary(plan),
        **{f"{name}.csv": as_csv(rows) for name, rows in table_rows(plan).items()},
    }
