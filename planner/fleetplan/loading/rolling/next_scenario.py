"""`roll`: a later quarter's scenario, changed by `--set`, checked and saved."""

from pathlib import Path
from typing import Any

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.inputs.quarters import first_month, parse_quarter
from fleetplan.inputs.refusal import BadValueError
from fleetplan.inputs.section import Section
from fleetplan.loading.defaults import apply_over_defaults
from fleetplan.loading.rolling.earlier_plan import EarlierPlan
from fleetplan.loading.rolling.holdings import order_words, orders_placed, retired
from fleetplan.loading.rolling.later_quarter import advanced
from fleetplan.loading.rolling.scenario_file import scenario_files
from fleetplan.loading.scenarios import resolve, revise_scenario, values_of
from fleetplan.saving.guard import save
from fleetplan.scenario import Band, NodeType, Scenario, first_quarter, period_index
from fleetplan.scenario.demand_file import READING_OPTIONS
from fleetplan.scenario.forecast_table import table_quarters
from fleetplan.scenario.horizon import period_names, quarter_name

NEW_FORECAST_KEYS = {"forecast", "forecast.file", "forecast.table"}


class Roll(Section):
    """What `roll` wrote."""

    file: str
    first_period: str
    last_period: str
    placed: tuple[str, ...]
    """The plan's orders that are now holdings."""
    notes: tuple[str, ...]
    """What else was left out or assumed."""


def write_next_scenario(
    plan: EarlierPlan, source: Path | None, to: str | None, target: Path, overrides: list[str]
) -> Roll:
    """`source` is the plan's file, if it has one."""
    quarter = _quarter(plan.scenario, to, overrides)
    moved = advanced(plan, quarter).model_copy(update={"current_fleet": source and str(source)})
    moved = _without(moved, [t for t in moved.node_types if not t.holdings and not t.all_offers])
    overrides = _keeping_dates(moved, overrides)
    scenario = _checked(moved, overrides)
    folders = [target.parent, Path(), *(source.parents if source else ())]
    written = scenario_files(scenario, _forecast_files(moved, overrides), target, folders)
    save(target.parent, written.files, [source] if source else [])
    old_types = plan.scenario.node_types
    return Roll(
        file=str(target),
        first_period=quarter,
        last_period=period_names(scenario)[-1],
        placed=[
            order_words(t, order) for t in old_types for order in orders_placed(plan, t, quarter)
        ],
        notes=[*_notes(plan.scenario, scenario, overrides), *written.notes],
    )


def _quarter(scenario: Scenario, to: str | None, overrides: list[str]) -> str:
    """The quarter to roll to, by the calendar or the fiscal year as the scenario names them."""
    if not first_quarter(scenario):
        fix = "give its scenario a forecast.start, such as 2027Q1, and plan again"
        raise InputError(Problem("the plan has no dates, so it cannot be rolled on", fix=fix))
    names, start_month = period_names(scenario), scenario.finance.fiscal_year_start_month
    try:
        asked = quarter_name(scenario, 1) if to is None else parse_quarter(to)
    except BadValueError as bad:
        raise InputError(Problem(bad.message, field="--to", fix=bad.fix)) from None
    quarter = quarter_name(scenario, passed := period_index(scenario, asked))
    if passed < 1:
        message, fix = f"is not after the plan's first quarter, {names[0]}", "name a later one"
    elif first_month(quarter, start_month) != first_month(asked, start_month):
        message, fix = "does not line up with the plan's quarters", f"write one such as {quarter}"
    elif passed >= len(names) and (fix := _how_to_extend(scenario, passed, overrides)):
        message = f"is after the plan's last quarter, {names[-1]}"
    else:
        return quarter
    raise InputError(Problem(f"{asked} {message}", field="--to", fix=fix))


def _how_to_extend(scenario: Scenario, passed: int, overrides: list[str]) -> str:
    """The fix for a quarter past the plan's end. It is empty if the overrides reach that far."""
    keys, table = set(map(_key, overrides)), scenario.forecast.table if scenario.forecast else ()
    if keys & NEW_FORECAST_KEYS:
        return ""
    quarters = table_quarters(table, scenario.finance.fiscal_year_start_month) if table else []
    if quarters and period_index(scenario, quarters[-1]) < passed:
        return "add --set forecast=FILE, since the forecast's table has ended too"
    return "" if "forecast.quarters" in keys else "add --set forecast.quarters=N, or a new forecast"


def _key(override: str) -> str:
    return override.partition("=")[0].strip()


def _keeping_dates(scenario: Scenario, overrides: list[str]) -> list[str]:
    """A new forecast starts at the new quarter too, and keeps what is not about its figures."""
    assert scenario.forecast
    if any(_key(override) == "forecast.start" for override in overrides):
        problem = Problem("is what --to gives", "--set", field="forecast.start", fix="use --to")
        raise InputError(problem)
    kept = scenario.forecast.model_dump(include={"start", "after", "lengths_as_of"})
    restated = []
    for override in overrides:
        restated.append(override)
        if _key(override) == "forecast":
            keys = [key for key in kept if kept[key] and (key == "start" or key not in override)]
            restated += [f"forecast.{key}={kept[key]}" for key in keys]
    return restated


def _checked(moved: Scenario, overrides: list[str]) -> Scenario:
    """Applies the overrides, drops node types that would arrive too late, and checks the rest."""
    values = values_of(moved)
    spent = values["finance"].pop("spent_this_year")
    scenario = resolve(Document(values), overrides)
    finance, quarters = scenario.finance, len(period_names(scenario))
    if finance.budget_per_year is not None and finance.spent_this_year is None:
        finance = finance.model_copy(update={"spent_this_year": spent})
    late = [
        node
        for node in scenario.node_types
        if not node.holdings and all(offer.lead_quarters >= quarters for offer in node.all_offers)
    ]
    scenario = _without(scenario, late)
    bands = tuple(_without_an_idle_peak(band, moved, scenario) for band in scenario.bands)
    return revise_scenario(scenario.model_copy(update={"finance": finance, "bands": bands}), ())


def _without_an_idle_peak(band: Band, moved: Scenario, scenario: Scenario) -> Band:
    """A new table replaces the peak, unless the band's mean is in proportion to it."""
    had_rows, has_rows = (s.forecast and s.forecast.rows_of(band.name) for s in (moved, scenario))
    is_idle = has_rows and not had_rows and band.stated_units() == ["peak_rps"]
    return band.model_copy(update={"peak_rps": None}) if is_idle else band


def _without(scenario: Scenario, gone: list[NodeType]) -> Scenario:
    """If that would leave none, they stay, for the checks to say what is wrong."""
    if not (kept := tuple(node for node in scenario.node_types if node not in gone)):
        return scenario
    names = {node.name for node in gone}
    bands = tuple(
        band.model_copy(
            update={"measured": tuple(m for m in band.measured if m.node_type not in names)}
        )
        for band in scenario.bands
    )
    return scenario.model_copy(update={"node_types": kept, "bands": bands})


def _forecast_files(moved: Scenario, overrides: list[str]) -> dict[str, Any]:
    """The files that `--set` names stay files, but for a forecast whose figures it changes."""
    document = Document(values_of(moved))
    is_changed = any(
        change.path[0] == "bands" for change in apply_over_defaults(document, overrides)
    )
    forecast = document.values["forecast"]
    stays_a_file = forecast.get("file") and not is_changed
    keys = {"actuals", "file", *READING_OPTIONS} if stays_a_file else {"actuals"}
    return {key: value for key, value in forecast.items() if key in keys and value}


def _notes(old: Scenario, new: Scenario, overrides: list[str]) -> list[str]:
    quarter, last = period_names(new)[0], period_names(new)[-1]
    kept = {node.name for node in new.node_types}
    notes = [note for node in old.node_types for note in retired(old, node, quarter)]
    notes += [
        f"{node.name} is left out, since none is held and none could arrive by {last}"
        for node in old.node_types
        if node.name not in kept
        and not any(_key(o) in ("node_types", f"node_types.{node.name}") for o in overrides)
    ]
    if old.forecast and old.forecast.actuals and not (new.forecast and new.forecast.actuals):
        notes.append("The actuals are not carried over; name their file as forecast.actuals")
    if spent := new.finance.spent_this_year:
        notes.append(f"{new.currency} {spent:,.0f} of this fiscal year's budget counts as spent")
    return notes
