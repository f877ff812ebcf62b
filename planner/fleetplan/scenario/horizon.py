"""The quarters to plan, and each band's demand in them."""

from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import NamedTuple

from fleetplan.inputs.quarters import add_quarters, fiscal_year, quarters_between
from fleetplan.scenario.bands import Band
from fleetplan.scenario.demand import Demand
from fleetplan.scenario.forecast import Forecast, ForecastRow
from fleetplan.scenario.forecast_checks import table_quarters
from fleetplan.scenario.futures import Future
from fleetplan.scenario.profiles import WEEK
from fleetplan.scenario.schema import Scenario
from fleetplan.scenario.users import UserCycle
from fleetplan.units import QUARTERS_PER_YEAR


@dataclass(frozen=True)
class Period:
    """One quarter's demand by band, without headroom."""

    name: str
    peak_rps: dict[str, float]
    mean_rps: dict[str, float | None]
    input_scale: dict[str, float]
    """What the band's prompt lengths are multiplied by."""
    output_scale: dict[str, float]
    fiscal_year: str
    cycles: dict[str, UserCycle] = field(default_factory=dict)
    """Of the bands whose users wait for their replies. Their `peak_rps` is what is promised."""
    busiest_month: dict[str, float] = field(default_factory=dict)
    """Where a forecast has months: the highest of their means, over the quarter's."""
    hours: tuple[int, ...] = tuple(WEEK)
    """Of each week. A level of a quarter has only some, and its rates are theirs."""
    level: int | None = None
    """Its place among the quarter's levels, if it is one."""

    @property
    def share_of_time(self) -> float:
        return len(self.hours) / len(WEEK)

    @property
    def users(self) -> dict[str, float]:
        """They follow from the rates, so whatever scales those scales them."""
        return {band: self.peak_rps[band] * own.total_s for band, own in self.cycles.items()}

    def busiest_mean_rps(self, band: str) -> float | None:
        mean = self.mean_rps[band]
        return mean and mean * self.busiest_month.get(band, 1)

    def mean_lengths(self, band: Band) -> tuple[float, float]:
        return band.mean_lengths_at(self.input_scale[band.name], self.output_scale[band.name])

    def scaled(self, shares: dict[str, float]) -> "Period":
        """With each band's rates multiplied by its share."""
        return replace(
            self,
            peak_rps={band: rps * shares[band] for band, rps in self.peak_rps.items()},
            mean_rps={band: rps and rps * shares[band] for band, rps in self.mean_rps.items()},
        )

    def share_within(self, other: "Period", band: str) -> float:
        """How much of the band's demand a fleet for the other period is sure to carry."""
        if not self.peak_rps[band]:
            return 1.0
        is_longer = (
            self.input_scale[band] > other.input_scale[band]
            or self.output_scale[band] > other.output_scale[band]
        )
        if is_longer or (band in self.cycles) != (band in other.cycles):
            return 0.0
        shares = [1.0, other.peak_rps[band] / self.peak_rps[band]]
        if band in self.cycles:
            # Those who pause for less may send more than they are promised.
            pauses = min(self.cycles[band].think_s / other.cycles[band].think_s, 1.0)
            shares.append(pauses * other.users[band] / self.users[band])
        return min(shares)


class _Load(NamedTuple):
    peak_rps: float
    mean_rps: float | None
    input_scale: float
    output_scale: float
    cycle: UserCycle | None
    busiest_month: float = 1


def periods(scenario: Scenario, future: Future | None = None) -> list[Period]:
    """In one future, by default the base."""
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
    return [own.scaled(dict.fromkeys(loads, f)) for own, f in zip(stated, factors, strict=True)]


def period_names(scenario: Scenario) -> list[str]:
    forecast, first = scenario.forecast or Forecast(), first_quarter(scenario)
    count = forecast.quarters or 1
    if forecast.table and not forecast.quarters:
        last = table_quarters(forecast.table, scenario.finance.fiscal_year_start_month)[-1]
        count = period_index(scenario, last) + 1
    return [add_quarters(first, n) if first else f"Q{n + 1}" for n in range(count)]


def first_quarter(scenario: Scenario) -> str | None:
    """None where the scenario has no dates."""
    forecast = scenario.forecast or Forecast()
    if forecast.start or not forecast.table:
        return forecast.start
    return table_quarters(forecast.table, scenario.finance.fiscal_year_start_month)[0]


def fiscal_year_of(scenario: Scenario, number: int) -> str:
    """Of a quarter counted from the plan's first, also before the horizon and after it."""
    if first := first_quarter(scenario):
        return fiscal_year(add_quarters(first, number), scenario.finance.fiscal_year_start_month)
    return f"Year {number // QUARTERS_PER_YEAR + 1}"


def period_index(scenario: Scenario, quarter: str) -> int:
    """0 for the first period. It may be negative, or beyond the horizon."""
    if not (first := first_quarter(scenario)):
        return int(quarter.removeprefix("Q")) - 1
    return quarters_between(first, quarter, scenario.finance.fiscal_year_start_month)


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
    factor = next(f for f in (band.quarterly_factor, forecast.quarterly_factor, 1) if f is not None)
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
