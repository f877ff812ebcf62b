"""Whether every band has a demand in every quarter and future, and names only what exists."""

from collections.abc import Iterator

from fleetplan.catalog import PRECISION_NAMES
from fleetplan.errors import suggest
from fleetplan.inputs.quarters import first_month
from fleetplan.inputs.refusal import Finding, KeyPath, quote
from fleetplan.scenario.bands import Band
from fleetplan.scenario.forecast import Forecast
from fleetplan.scenario.forecast_table import future_findings, table_findings, table_quarters
from fleetplan.scenario.horizon import period_names, periods
from fleetplan.scenario.limits import MOST_RPS, MOST_TOKENS
from fleetplan.scenario.period import Period
from fleetplan.scenario.schema import Scenario

ROUNDING = 1 + 1e-9


def traces_were_read(scenario: Scenario) -> Iterator[Finding]:
    for index, band in enumerate(scenario.bands):
        if band.trace and not band.trace.facts:
            yield ("bands", index, "trace", "facts"), "is missing", "plan again from the scenario"


def names_are_known(scenario: Scenario) -> Iterator[Finding]:
    """A standard precision need not be on offer, so that `--set precisions=...` can narrow them."""
    offered = [precision.name for precision in scenario.precisions]
    node_types = [node_type.name for node_type in scenario.node_types]
    for index, band in enumerate(scenario.bands):
        named: list[tuple[KeyPath, str]] = [
            *((("precisions", n), name) for n, name in enumerate(band.precisions or ())),
            *((("measured", n, "precision"), m.precision) for n, m in enumerate(band.measured)),
        ]
        for keys, name in named:
            if name not in offered and name.lower() not in PRECISION_NAMES:
                message = f"{quote(name)} is an unknown precision"
                yield ("bands", index, *keys), message, suggest(name, offered)
        if band.precisions and not set(band.precisions) & set(offered):
            message = f"none of these is among the scenario's precisions: {', '.join(offered)}"
            yield ("bands", index, "precisions"), message, "add one to the scenario's precisions"
        for n, measured in enumerate(band.measured):
            if measured.node_type not in node_types:
                keys = ("bands", index, "measured", n, "node_type")
                yield keys, "is an unknown node type", suggest(measured.node_type, node_types)


def bands_have_demand(scenario: Scenario) -> Iterator[Finding]:
    forecast = scenario.forecast or Forecast()
    in_table = {row.band for row in forecast.table}
    for index, band in enumerate(scenario.bands):
        if band.name not in in_table and band.own_rates.peak_rps is None:
            message, fix = band.why_no_peak()
            yield ("bands", index), message + (", and no forecast rows" if in_table else ""), fix
        if band.name in in_table and band.quarterly_factor is not None:
            message = "has its own growth, and the forecast's table gives its demand too"
            yield ("bands", index), message, "remove the growth, or the band's rows"
    if forecast.quarterly_factor is not None:
        if all(band.name in in_table for band in scenario.bands):
            yield ("forecast",), "has growth, and a table for every band", "remove one of the two"
        elif not forecast.quarters and not in_table:
            yield ("forecast", "quarters"), "is missing", "say for how many quarters demand grows"


def table_is_whole(scenario: Scenario) -> Iterator[Finding]:
    if scenario.forecast and scenario.forecast.table:
        rows, start_month = scenario.forecast.table, scenario.finance.fiscal_year_start_month
        for index, message, fix in table_findings(rows, scenario.bands, start_month):
            yield ("forecast", "table", index), message, fix
        yield from future_findings(rows, scenario.futures)


def horizon_is_forecast(scenario: Scenario) -> Iterator[Finding]:
    if not scenario.forecast or not scenario.forecast.table:
        return
    start_month = scenario.finance.fiscal_year_start_month
    known, planned = table_quarters(scenario.forecast.table, start_month), period_names(scenario)
    starts = {first_month(quarter, start_month) for quarter in known}
    missing = [quarter for quarter in planned if first_month(quarter, start_month) not in starts]
    if missing or not planned:
        first_missing = missing[0] if missing else scenario.forecast.start
        message = f"{first_missing} is missing from the table, which has {known[0]} to {known[-1]}"
        yield ("forecast",), message, "change start and quarters, or add rows"


def demand_is_in_range(scenario: Scenario) -> Iterator[Finding]:
    try:
        quarters = periods(scenario)
    except OverflowError:
        yield ("forecast",), "grows beyond any number", "check the growth rates"
        return
    for index, band in enumerate(scenario.bands):
        if fault := _range_fault(band, quarters):
            yield ("bands", index), fault, "check its units and growth"


def futures_are_in_range(scenario: Scenario) -> Iterator[Finding]:
    for index, future in enumerate(scenario.futures):
        try:
            quarters = periods(scenario, future)
        except OverflowError:
            yield ("futures", index), "grows beyond any number", "check its factor and growth"
            continue
        if fault := next(filter(None, (_range_fault(b, quarters) for b in scenario.bands)), None):
            yield ("futures", index), fault, "check its factor and growth, or its rows"


def _range_fault(band: Band, quarters: list[Period]) -> str | None:
    for period in quarters:
        peak, mean = period.peak_rps[band.name], period.mean_rps[band.name]
        scales = period.input_scale[band.name], period.output_scale[band.name]
        lengths = [tokens * s for tokens, s in zip(band.mean_lengths, scales, strict=True)]
        cycle = period.cycles.get(band.name)
        # Users send the most when replies are instant.
        most = peak * cycle.total_s / cycle.think_s if cycle else peak
        if peak > MOST_RPS:
            fault = f"its peak of {peak:.3g} requests/s is over the limit of {MOST_RPS:,}"
        elif mean is not None and mean > most * ROUNDING:
            fault = f"its mean of {mean:.4g} requests/s is above its peak of {most:.4g}"
        elif not 0 < min(lengths) <= max(lengths) <= MOST_TOKENS:
            fault = f"its lengths leave the range of 1 to {MOST_TOKENS:,} tokens"
        else:
            continue
        return f"in {period.name} {fault}"
    return None
