"""Reading `forecast.actuals`, and finding what was last forecast for each of its quarters."""

from itertools import chain

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.documents import Document
from fleetplan.inputs.quarters import first_month
from fleetplan.inputs.refusal import raise_problems
from fleetplan.loading.forecasts.future_names import FutureNames
from fleetplan.loading.forecasts.reader import read_forecast
from fleetplan.loading.rolling.earlier_plan import earlier_plans
from fleetplan.scenario import Forecast, Period, Scenario, first_quarter, periods
from fleetplan.scenario.actuals import ActualPeak, Actuals
from fleetplan.scenario.forecast import ForecastRow
from fleetplan.scenario.forecast_table import short_quarters, table_findings

ACTUAL_NAMES = ["actual", "actuals"]
"""What marks them in a table that has the forecast beside them."""

Peaks = dict[tuple[int, str], tuple[Period, dict[str, Period]]]
"""By a quarter's first month and band: the base's demand, and the other futures'."""


def with_actuals(scenario: Scenario, document: Document) -> Scenario:
    """The scenario is checked, but for its actuals."""
    forecast = scenario.forecast
    if not (forecast and forecast.actuals and forecast.actuals.file):
        return scenario
    try:
        rows, notes = _read(scenario, forecast.actuals, document)
        peaks, left_out = _beside_the_forecast(scenario, rows)
    except InputError as error:
        raise InputError(
            *document.nested_problems(("forecast", "actuals"), error.problems)
        ) from None
    if left_out:
        notes.append(f"No forecast is known for the actuals of {', '.join(left_out)}")
    said = (*forecast.notes, *notes)
    forecast = forecast.model_copy(update={"actuals": Actuals(peaks=peaks), "notes": said})
    return scenario.model_copy(update={"forecast": forecast})


def _read(
    scenario: Scenario, source: Actuals, document: Document
) -> tuple[list[ForecastRow], list[str]]:
    assert source.file
    start_month = scenario.finance.fiscal_year_start_month
    names = FutureNames(ACTUAL_NAMES, [band.name for band in scenario.bands], excludes_others=True)
    read = read_forecast(document.locate(source.file), source, names, start_month)
    placed = list(zip(read.rows, read.lines, strict=True))
    if any(row.future for row in read.rows):
        placed = [(row, line) for row, line in placed if row.future in ACTUAL_NAMES]
    if not placed:
        message, fix = "holds several futures, and no actuals", "head their column or rows `actual`"
        raise InputError(Problem(message, read.file, fix=fix))
    rows = [row.model_copy(update={"future": None}) for row, _ in placed]
    raise_problems(
        Problem(message, read.file, placed[index][1], fix=fix)
        for index, message, fix in table_findings(rows, scenario.bands, start_month)
    )
    notes = list(read.notes)
    if short := short_quarters(rows, start_month):
        notes.append(f"The actuals have only some of the months of {' and '.join(short)}")
    return rows, notes


def _beside_the_forecast(
    scenario: Scenario, rows: list[ForecastRow]
) -> tuple[list[ActualPeak], list[str]]:
    """The peaks, and the quarters with no forecast. A quarter's latest plan gives its forecast."""
    start_month = scenario.finance.fiscal_year_start_month
    planned = (_peaks(plan.scenario) for plan in earlier_plans(scenario))
    sources, known = chain(planned, [_peaks(_whole_table(scenario)) | _peaks(scenario)]), Peaks()
    as_it_was = scenario.model_copy(update={"forecast": Forecast(table=rows), "demand_factor": 1})
    peaks, left_out = [], []
    for period in periods(_whole_table(as_it_was)):
        for band in period.peak_rps:
            key = first_month(period.name, start_month), band
            while key not in known and (earlier := next(sources, None)) is not None:
                known = earlier | known
            if key in known:
                peaks.append(_peak(band, period, *known[key]))
            else:
                left_out.append(f"{band} in {period.name}")
    if not peaks:
        fix = "keep those quarters in the forecast's table, or name their plan as current_fleet"
        message = (
            f"no forecast covers its quarters, the first of which is {rows[0].quarter(start_month)}"
        )
        raise InputError(Problem(message, fix=fix))
    return peaks, left_out


def _peak(band: str, actual: Period, base: Period, futures: dict[str, Period]) -> ActualPeak:
    """Users are set against users, since the rate of their promise is no measurement."""
    cycle = base.cycles.get(band)
    if any((band in period.cycles) != bool(cycle) for period in (actual, *futures.values())):
        message = f"in {actual.name}, only one of {band}'s forecast and its actuals counts users"
        raise InputError(Problem(message, fix="give both as peak_concurrent_users, or as rates"))

    def rps(period: Period) -> float:
        return period.users[band] / cycle.total_s if cycle else period.peak_rps[band]

    return ActualPeak(
        period=actual.name,
        band=band,
        actual_rps=rps(actual),
        forecast_rps=rps(base),
        futures_rps={name: rps(period) for name, period in futures.items()},
        users_per_rps=cycle.total_s if cycle else None,
    )


def _whole_table(scenario: Scenario) -> Scenario:
    """The scenario with only the bands that its table has, over all the table's quarters."""
    table = scenario.forecast.table if scenario.forecast else ()
    bands = tuple(band for band in scenario.bands if any(row.band == band.name for row in table))
    return scenario.model_copy(update={"bands": bands, "forecast": Forecast(table=table)})


def _peaks(scenario: Scenario) -> Peaks:
    if not first_quarter(scenario):
        return {}
    start_month = scenario.finance.fiscal_year_start_month
    others = {f.name: periods(scenario, f) for f in scenario.futures if not f.is_base}
    return {
        (first_month(period.name, start_month), band): (
            period,
            {name: quarters[number] for name, quarters in others.items()},
        )
        for number, period in enumerate(periods(scenario))
        for band in period.peak_rps
    }
