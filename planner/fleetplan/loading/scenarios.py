"""From a file, or from another scenario, to a resolved scenario."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document, read_document
from fleetplan.inputs.refusal import raise_problems
from fleetplan.loading.changes import apply_changes
from fleetplan.loading.defaults import apply_over_defaults
from fleetplan.loading.overrides import idle_overrides
from fleetplan.loading.profiles.inlining import inline_profiles
from fleetplan.loading.references import inline_references
from fleetplan.loading.rolling.placed_orders import with_placed_orders
from fleetplan.loading.traces import with_trace_facts
from fleetplan.scenario import Scenario
from fleetplan.scenario.bands import WAITING_PRIORITY
from fleetplan.scenario.checks import scenario_findings


def load_scenario(path: Path | str, overrides: Iterable[str] | None = ()) -> Scenario:
    """Read a scenario and all that it refers to. Overrides are written as for `--set`."""
    document = read_document(Path(path))
    if "format" in document.values and "bands" not in document.values:
        message = "is a plan or a profile, not a scenario"
        raise InputError(Problem(message, str(path), fix="name the scenario's YAML file"))
    return _checked(document, overrides)


def revise_scenario(scenario: Scenario, overrides: Iterable[str] | None) -> Scenario:
    """A copy with overrides applied. Paths in them are relative to the working directory."""
    return _checked(Document(values_of(scenario)), overrides)


def resolve(document: Document, overrides: Iterable[str] | None) -> Scenario:
    """Applies the overrides and reads the files. The checks that span sections come later."""
    changes = apply_over_defaults(document, list(overrides or ()))
    scenario = _resolved(document)
    raise_problems(document.problem(*finding) for finding in idle_overrides(scenario, document))
    if changes:
        document.values = values_of(scenario)
        apply_changes(document, scenario, changes)
        scenario = _resolved(document)
    return scenario


def _checked(document: Document, overrides: Iterable[str] | None) -> Scenario:
    scenario = with_placed_orders(resolve(document, overrides))
    raise_problems(document.problem(*finding) for finding in scenario_findings(scenario))
    if not (scenario.forecast and scenario.forecast.actuals):
        return scenario
    from fleetplan.loading.forecasts.actuals import with_actuals

    return with_actuals(scenario, document)


def _resolved(document: Document) -> Scenario:
    """Logs may be large, so they are read only once the scenario's own keys are sound."""
    inline_references(document)
    inline_profiles(document)
    if document.values.get("forecast"):
        from fleetplan.loading.forecasts.inlining import inline_forecast  # It is slow to import.

        inline_forecast(document)
    return with_trace_facts(document.validate(Scenario), document)


def values_of(scenario: Scenario) -> dict[str, Any]:
    """Its keys, without those that an override of another key must be free to change."""
    values = scenario.model_dump(mode="json", exclude_none=True)
    for band in values["bands"]:
        # Left out, it follows a session that an override adds or removes.
        if band["prefix_hit_rate"] == ("auto" if "session" in band else 0):
            del band["prefix_hit_rate"]
        # Likewise, it follows a deadline.
        if band["priority"] == (WAITING_PRIORITY if "deadline_hours" in band else 0):
            del band["priority"]
    # Left out, it gives way to what the planned routers achieve.
    if "detection_s" not in scenario.resilience.model_fields_set:
        del values["resilience"]["detection_s"]
    if "pp" not in scenario.model_fields_set:  # It follows a fabric that an override adds.
        del values["pp"]
    return values
