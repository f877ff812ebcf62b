"""The quarters to plan, and each band's demand in them."""

from statistics import fmean
from typing import NamedTuple

from fleetplan.inputs.quarters import add_quarters, fiscal_year, quarters_between
from fleetplan.scenario.bands import Band
from fleetplan.scenario.demand import Demand
from fleetplan.scenario.forecast import Forecast, ForecastRow
from fleetplan.scenario.forecast_table import table_quarters
from fleetplan.scenario.futures import Future
from fleetplan.scenario.limits import MOST_QUARTERS
from fleetplan.scenario.period import Period
from fleetplan.scenario.schema import Scenario
from fleetplan.scenario.users import UserCycle
from fleetplan.units import QUARTERS_PER_YEAR


class _Load(NamedTuple):
    peak_rps: float
    mean_rps: float | None
    input_scale: float
    output_scale: float
    cycle: UserCycle | None
    busiest_month: float = 1


def periods(scenario: Scenario, future: Future | None = None) -> list[Period]:
    """Each quarter's demand in one future, by default the base."""
    loads = {band.name: _band_loads(scenario, band, future) for band in scenario.bands}
    stated = [
        Period(
            name,
            {band: load[index].peak_rps for band, load in loads.items()},
            {band: load[index].mean_rps for band, load in loads.items()},
            {band: load[index].input_scale for band, load in loads.items()},
            {band: load[index].output_scale for band, load in loads.items()},
            fiscal_year_of(scenario, index),
            {band: cycle for band, load in loads.items() if (cycle := load[index].cycle)},
            {band: load[index].busiest_month for band, load in loads.items()},
        )
        for index, name in enumerate(period_names(scenario))
    ]
    factors = [
        scenario.demand_factor * (future.factor(n) if future else 1) for n in range(len(stated))
    ]
    return [
        period.scaled(dict.fromkeys(loads, f)) for period, f in zip(stated, factors, strict=True)
    ]


def period_named(scenario: Scenario, name: str) -> Period:
    return next(period for period in periods(scenario) if period.name == name)


def period_names(scenario: Scenario) -> list[str]:
    forecast = scenario.forecast or Forecast()
    count = forecast.quarters or 1
    if forecast.table and not forecast.quarters:
        last = table_quarters(forecast.table, scenario.finance.fiscal_year_start_month)[-1]
        count = period_index(scenario, last) + 1
    first = first_quarter(scenario)
    return [add_quarters(first, n) if first else f"Q{n + 1}" for n in range(count)]


def first_quarter(scenario: Scenario) -> str | None:
    """The plan's first quarter, or None if the scenario has no dates."""
    forecast = scenario.forecast or Forecast()
    if forecast.start or not forecast.table:
        return forecast.start
    return table_quarters(forecast.table, scenario.finance.fiscal_year_start_month)[0]


def fiscal_year_of(scenario: Scenario, number: int) -> str:
    """The fiscal year of a quarter counted from the plan's first, also outside the horizon."""
    if first := first_quarter(scenario):
        return fiscal_year(add_quarters(first, number), scenario.finance.fiscal_year_start_month)
    return f"Year {number // QUARTERS_PER_YEAR + 1}"


def period_index(scenario: Scenario, quarter: str) -> int:
    """The quarter's number, from 0 for the plan's first. It may lie outside the horizon."""
    if not (first := first_quarter(scenario)):
        return int(quarter.removeprefix("Q")) - 1
    return quarters_between(first, quarter, scenario.finance.fiscal_year_start_month)


def quarter_name(scenario: Scenario, number: int) -> str:
    """The name of a quarter counted from the plan's first, also outside the horizon."""
    first = first_quarter(scenario)
    return add_quarters(first, number) if first else f"Q{number + 1}"


def steady_quarters(scenario: Scenario) -> int:
    """The quarters after the forecast in which `forecast.after: steady` holds demand as it was.

    They run until the longest commitment that the last quarter could make has ended.
    """
    if not scenario.forecast or scenario.forecast.after == "ends":
        return 0
    offers = (offer for node_type in scenario.node_types for offer in node_type.all_offers)
    longest = max((offer.lead_quarters + offer.quarters_served for offer in offers), default=1)
    return min(longest - 1, MOST_QUARTERS)


def _band_loads(scenario: Scenario, band: Band, future: Future | None) -> list[_Load]:
    forecast, count = scenario.forecast or Forecast(), len(period_names(scenario))
    grown = -period_index(scenario, forecast.lengths_as_of) if forecast.lengths_as_of else 0
    if rows := forecast.rows_of(band.name, future.name if future else None):
        start_month = scenario.finance.fiscal_year_start_month
        first = period_names(scenario)[0]
        by_index: dict[int, list[ForecastRow]] = {}
        for row in rows:
            index = quarters_between(first, row.quarter(start_month), start_month)
            by_index.setdefault(index, []).append(row)
        loads = [_rolled_up(band, by_index[index], grown + index) for index in range(count)]
        first_peak = _band_loads(scenario, band, None)[0].peak_rps if future else loads[0].peak_rps
        return _with_means(loads, band, first_peak)
    factor = forecast.growth_of(band)
    return [_own_load(band, factor**n, grown + n) for n in range(count)]


def _own_load(band: Band, factor: float, index: int) -> _Load:
    input_scale, output_scale = _grown_lengths(band, index)
    peak, mean = band.own_rates_at(output_scale)
    assert peak is not None
    cycle = _cycle(band, band, output_scale)
    return _Load(peak * factor, mean and mean * factor, input_scale, output_scale, cycle)


def _cycle(band: Band, demand: Demand, output_scale: float) -> UserCycle | None:
    """A trace is replayed as it was recorded, so there users only set its rate."""
    if demand.peak_concurrent_users is None or band.trace:
        return None
    return UserCycle(demand.mean_think_s or band.mean_think_s, band.slowest_reply_s(output_scale))


def _rolled_up(band: Band, rows: list[ForecastRow], index: int) -> _Load:
    """The peak of a quarter's months, at their longest lengths, and the mean of their means."""
    loads = [_row_load(band, row, index) for row in rows]
    means = [load.mean_rps for load in loads if load.mean_rps is not None]
    output_scale = max(load.output_scale for load in loads)
    highest = max(loads, key=lambda load: load.peak_rps)
    peak_rps, cycle = highest.peak_rps, highest.cycle
    busiest = max(load.peak_rps if load.mean_rps is None else load.mean_rps for load in loads)
    if cycle:
        users = max(load.peak_rps * (load.cycle or cycle).total_s for load in loads)
        think_s = min((load.cycle or cycle).think_s for load in loads)
        cycle = UserCycle(think_s, band.slowest_reply_s(output_scale))
        peak_rps = users / cycle.total_s
    return _Load(
        peak_rps,
        fmean(means) if means else None,
        max(load.input_scale for load in loads),
        output_scale,
        cycle,
        busiest / fmean(means) if any(means) else 1,
    )


def _row_load(band: Band, row: ForecastRow, index: int) -> _Load:
    (inputs, outputs), (input_scale, output_scale) = band.mean_lengths, _grown_lengths(band, index)
    if row.mean_input_tokens:
        input_scale = row.mean_input_tokens / inputs
    if row.mean_output_tokens:
        output_scale = row.mean_output_tokens / outputs
    tokens = sum(band.mean_lengths_at(input_scale, output_scale))
    peak, mean = row.rates(tokens, band.slowest_reply_s(output_scale), band)
    assert peak is not None
    return _Load(peak, mean, input_scale, output_scale, _cycle(band, row, output_scale))


def _with_means(loads: list[_Load], band: Band, first_peak_rps: float) -> list[_Load]:
    """Where the table has no mean, the band's own keeps its proportion to the peak."""
    peak, mean = band.own_rates
    if mean is None or not (peak := peak or first_peak_rps):
        return loads
    return [
        load._replace(mean_rps=load.peak_rps * mean / peak) if load.mean_rps is None else load
        for load in loads
    ]


def _grown_lengths(band: Band, index: int) -> tuple[float, float]:
    return (
        (1.0 + band.input_growth_per_quarter) ** index,
        (1.0 + band.output_growth_per_quarter) ** index,
    )
