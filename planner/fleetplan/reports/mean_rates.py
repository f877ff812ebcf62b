"""The bands whose round-the-clock demand is a guess. Every cost of a token rests on it."""

from fleetplan.plans.plan import Plan
from fleetplan.reports.phrases import in_bands_words
from fleetplan.reports.sums import unit_costs
from fleetplan.scenario import Band, Forecast, Scenario
from fleetplan.scenario.demand import MEAN_UNITS, Demand
from fleetplan.units import SECONDS_PER_DAY

WHOLE_DAY_S = 0.95 * SECONDS_PER_DAY  # A day's first and last requests fall short of its ends.


def guessed_mean_words(plan: Plan) -> str:
    """As in "peak demand all day". Empty where every mean rate is known."""
    costs = unit_costs(plan)
    guesses = {
        "peak demand": [band for band, cost in costs.items() if cost.at_peak],
        "a short log's rate": [
            band for band in bands_on_short_logs(plan.scenario) if band in costs
        ],
    }
    return " and ".join(
        f"{rate}{in_bands_words(plan, bands)} all day" for rate, bands in guesses.items() if bands
    )


def bands_on_short_logs(scenario: Scenario) -> list[str]:
    """The bands whose mean rate, in any quarter, comes from a log that is shorter than a day."""
    forecast = scenario.forecast or Forecast()
    return [
        band.name
        for band in scenario.bands
        if _has_short_log(band) and not _states_a_mean(band)
        if {_states_a_mean(row) for row in forecast.rows_of(band.name)} != {True}
    ]


def _has_short_log(band: Band) -> bool:
    facts = band.trace.facts if band.trace else None
    return facts is not None and facts.requests < facts.mean_rps * WHOLE_DAY_S


def _states_a_mean(demand: Demand) -> bool:
    return bool(demand.stated_units(MEAN_UNITS) or demand.peak_to_mean)
