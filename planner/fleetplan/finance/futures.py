"""Demand in each future, and what it costs to fall short of it."""

from fleetplan.finance.lots import discount
from fleetplan.scenario import Future, Period, Scenario
from fleetplan.scenario.futures import BASE
from fleetplan.units import SECONDS_PER_QUARTER, THOUSAND


def futures_of(scenario: Scenario) -> list[Future]:
    """The scenario's futures, with the base first. With none stated, there is the base alone."""
    futures = sorted(scenario.futures, key=lambda future: not future.is_base)
    return futures or [Future(name=BASE, probability=1)]


def multiplied(period: Period, factor: float) -> Period:
    return period.scaled(dict.fromkeys(period.peak_rps, factor))


def usual_rps(period: Period, band: str) -> float:
    """The mean rate, or the peak where the scenario gives none."""
    mean_rps = period.mean_rps[band]
    return period.peak_rps[band] if mean_rps is None else mean_rps


def requests_in(period: Period) -> float:
    seconds = SECONDS_PER_QUARTER * period.share_of_time
    return seconds * sum(usual_rps(period, band) for band in period.peak_rps)


def price_of_a_request(scenario: Scenario, quarter: int) -> float:
    """What one that goes unserved costs, discounted."""
    return discount(scenario, quarter) * (scenario.finance.shortfall_price or 0) / THOUSAND
