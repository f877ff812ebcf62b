"""A plan's scenario as of a later quarter, with the same demand and prices in each quarter left."""

from fleetplan.loading.rolling.earlier_plan import EarlierPlan
from fleetplan.loading.rolling.holdings import holdings_kept, orders_placed
from fleetplan.loading.rolling.prices import offer_in, rounded
from fleetplan.scenario import Band, Finance, Forecast, Future, NodeType, Scenario, period_index
from fleetplan.scenario.demand import MEAN_UNITS, PEAK_UNITS, UNITS
from fleetplan.scenario.horizon import first_quarter, periods


def advanced(plan: EarlierPlan, quarter: str) -> Scenario:
    """It is not checked, and may have node types that are of no more use."""
    scenario = plan.scenario
    passed = period_index(scenario, quarter)
    return scenario.model_copy(
        update={
            "node_types": tuple(_node_type(plan, node, quarter) for node in scenario.node_types),
            "bands": tuple(_band(scenario, band, passed) for band in scenario.bands),
            "forecast": _forecast(scenario, quarter),
            "futures": tuple(_future(future, passed) for future in scenario.futures),
            "finance": _finance(plan, quarter),
            "holdings_as_of": quarter,
        }
    )


def _node_type(plan: EarlierPlan, node_type: NodeType, quarter: str) -> NodeType:
    held = *holdings_kept(plan, node_type, quarter), *orders_placed(plan, node_type, quarter)
    passed = period_index(plan.scenario, quarter)
    offers = tuple(offer_in(plan.scenario, offer, passed) for offer in node_type.offers)
    return node_type.model_copy(update={"holdings": held, "offers": offers})


def _band(scenario: Scenario, band: Band, passed: int) -> Band:
    forecast = scenario.forecast or Forecast()
    if forecast.rows_of(band.name):
        return _with_its_proportion(scenario, band, passed)
    growth = forecast.growth_of(band)
    if growth == 1:
        return band
    rates = {unit: getattr(band, unit) for unit in band.stated_units(UNITS)}
    if band.rates(1, 1).peak_rps is None:  # It is the peak of the band's log.
        rates["peak_rps"] = band.own_rates.peak_rps
    return band.model_copy(update={u: rounded(rate * growth**passed) for u, rate in rates.items()})


def _with_its_proportion(scenario: Scenario, band: Band, passed: int) -> Band:
    """A mean with no peak of the band's own is in proportion to the table's first quarter."""
    peaks = [period.peak_rps[band.name] for period in periods(scenario)]
    if band.own_rates.peak_rps or band.stated_units(PEAK_UNITS) or not peaks[0]:
        return band
    ratio = peaks[min(passed, len(peaks) - 1)] / peaks[0]
    means = {unit: rounded(getattr(band, unit) * ratio) for unit in band.stated_units(MEAN_UNITS)}
    return band.model_copy(update=means)


def _forecast(scenario: Scenario, quarter: str) -> Forecast:
    """It ends where it did. Lengths are not grown, since a log's cannot be rewritten."""
    forecast, passed = scenario.forecast or Forecast(), period_index(scenario, quarter)
    start_month = scenario.finance.fiscal_year_start_month
    left = (forecast.quarters or 0) - passed
    lengths_grow = any(
        b.input_growth_per_quarter or b.output_growth_per_quarter for b in scenario.bands
    )
    as_of = forecast.lengths_as_of or first_quarter(scenario)
    return forecast.model_copy(
        update={
            "start": quarter,
            "quarters": left if left > 0 else None,
            "lengths_as_of": as_of if lengths_grow else None,
            "table": tuple(
                row
                for row in forecast.table
                if period_index(scenario, row.quarter(start_month)) >= passed
            ),
            "actuals": None,
            "notes": (),
        }
    )


def _future(future: Future, passed: int) -> Future:
    return future.model_copy(update={"demand_factor": rounded(future.factor(passed))})


def _finance(plan: EarlierPlan, quarter: str) -> Finance:
    finance, passed = plan.scenario.finance, period_index(plan.scenario, quarter)
    budgets = (
        budget for budget in finance.budgets if period_index(plan.scenario, budget.period) >= passed
    )
    update = {"budgets": tuple(budgets), "spent_this_year": plan.spent_before(quarter)}
    return finance.model_copy(update=update)
