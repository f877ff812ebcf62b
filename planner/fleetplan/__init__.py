"""Size LLM inference fleets.

    import fleetplan

    plan = fleetplan.plan("scenario.yaml", ["bands.chat.peak_rps=30"])
    fleetplan.tables(plan)["quarters"]

The names in `__all__` are the public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fleetplan.api.hardware import (
        calibrate,
        catalog_table,
        fit,
        predict,
        prediction_errors,
        write_profile,
    )
    from fleetplan.api.logs import bands
    from fleetplan.api.operations import drill, envelope
    from fleetplan.api.plans import export_model, plan, verify
    from fleetplan.api.questions import capacity, compare, explain
    from fleetplan.api.reports import accept, diff, export, report
    from fleetplan.calibration.calibrating import Calibration
    from fleetplan.catalog import Profile
    from fleetplan.deployment.acceptance import Acceptance
    from fleetplan.deployment.bundle import Export
    from fleetplan.errors import InputError
    from fleetplan.logs import Survey
    from fleetplan.operations.drill_result import Drill
    from fleetplan.operations.envelope import Envelope
    from fleetplan.planning.effort import Options
    from fleetplan.planning.plan import Plan
    from fleetplan.planning.plan_file import load_plan
    from fleetplan.questions.capacity import Capacity
    from fleetplan.questions.comparison import Comparison
    from fleetplan.questions.explanation import Explanation
    from fleetplan.replica import MemoryFit
    from fleetplan.reports.changes import PlanDiff
    from fleetplan.reports.outputs import write_plan
    from fleetplan.reports.tables import tables
    from fleetplan.scenario import LogOptions, Scenario, load_scenario

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "api.hardware": (
        "calibrate",
        "catalog_table",
        "fit",
        "predict",
        "prediction_errors",
        "write_profile",
    ),
    "api.logs": ("bands",),
    "api.operations": ("drill", "envelope"),
    "api.plans": ("export_model", "plan", "verify"),
    "api.questions": ("capacity", "compare", "explain"),
    "api.reports": ("accept", "diff", "export", "report"),
    "calibration.calibrating": ("Calibration",),
    "catalog": ("Profile",),
    "deployment.acceptance": ("Acceptance",),
    "deployment.bundle": ("Export",),
    "errors": ("InputError",),
    "logs": ("Survey",),
    "operations.drill_result": ("Drill",),
    "operations.envelope": ("Envelope",),
    "planning.effort": ("Options",),
    "planning.plan": ("Plan",),
    "planning.plan_file": ("load_plan",),
    "questions.capacity": ("Capacity",),
    "questions.comparison": ("Comparison",),
    "questions.explanation": ("Explanation",),
    "replica": ("MemoryFit",),
    "reports.changes": ("PlanDiff",),
    "reports.outputs": ("write_plan",),
    "reports.tables": ("tables",),
    "scenario": ("LogOptions", "Scenario", "load_scenario"),
}

__all__ = [
    "Acceptance",
    "Calibration",
    "Capacity",
    "Comparison",
    "Drill",
    "Envelope",
    "Explanation",
    "Export",
    "InputError",
    "LogOptions",
    "MemoryFit",
    "Options",
    "Plan",
    "PlanDiff",
    "Profile",
    "Scenario",
    "Survey",
    "accept",
    "bands",
    "calibrate",
    "capacity",
    "catalog_table",
    "compare",
    "diff",
    "drill",
    "envelope",
    "explain",
    "export",
    "export_model",
    "fit",
    "load_plan",
    "load_scenario",
    "plan",
    "predict",
    "prediction_errors",
    "report",
    "tables",
    "verify",
    "write_plan",
    "write_profile",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"fleetplan.{home}"), name)
        raise AttributeError(f"module 'fleetplan' has no attribute {name!r}")
