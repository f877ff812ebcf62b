"""The files that a plan is written as."""

from pathlib import Path

from fleetplan.files import write_files
from fleetplan.planning.plan import Plan
from fleetplan.reports.tables import as_csv, tables

PLAN_FILE = "plan.json"


def write_plan(plan: Plan, folder: Path | str) -> list[Path]:
    """Write `plan.json` and every report into the folder, replacing all of them or none."""
    contents: dict[str, str | bytes] = {
        f"{name}.csv": as_csv(table) for name, table in tables(plan).items()
    }
    contents[PLAN_FILE] = plan.to_json()
    files = {Path(folder) / name: content for name, content in contents.items()}
    write_files(files)
    return list(files)
