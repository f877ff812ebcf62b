"""Demand in each future, and what it costs to fall short of it."""

from dataclasses import replace

from fleetplan.finance.lots import HOURS_PER_QUARTER, discount
from fleetplan.scenario import Future, Period, Scenario
from fleetplan.scenario.futures import BASE

SECONDS_PER_QUARTER = HOURS_PER_QUARTER * 3600


def futures_of(scenario: Scenario) -> list[Future]:
    """The base first."""
    futures = sorted(scenario.futures, key=lambda future: not future.is_base)
    return futures or [Future(name=BASE, probability=1)]


def in_future(future: Future, periods: list[Period]) -> list[Period]:
    return [multiplied(period, future.factor(n)) for n, period in enumerate(periods)]


def multiplied(period: Period, factor: float) -> Period:
    return replace(
        period,
        peak_rps={band: rps * factor for band, rps in period.peak_rps.items()},
        mean_rps={band: rps and rps * factor for band, rps in period.mean_rps.items()},
    )


def usual_rps(period: Period, band: str) -> float:
    """The mean rate, or the peak where the scenario gives none."""
    mean_rps = period.mean_rps[band]
    return period.peak_rps[band] if mean_rps is None else mean_rps


def requests_in(period: Period) -> float:
    return SECONDS_PER_QUARTER * sum(usual_rps(period, band) for band in period.peak_rps)


def cost_of_serving_nothing(scenario: Scenario, period: Period, quarter: int) -> float:
    """Discounted. A fleet that carries a share of the peak is taken to serve that share."""
    price_per_request = (scenario.finance.shortfall_price or 0) / 1000
    return discount(scenario, quarter) * price_per_request * requests_in(period)
