"""How the last forecast fared: a table by quarter and band, and one sentence."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fleetplan.reports.formats import figure
from fleetplan.scenario import Scenario
from fleetplan.scenario.actuals import ActualPeak
from fleetplan.scenario.futures import BASE

LEAST_ERROR_SHOWN = 0.005  # a smaller one would read as 0%


class ActualRow(NamedTuple):
    period: str
    band: str
    forecast_rps: float
    actual_rps: float
    error: float | None
    """How far the actual peak was above the forecast, as a share of it. None if that was 0."""
    nearest_future: str | None
    """None where the forecast had no futures."""


def actuals_rows(scenario: Scenario) -> list[ActualRow]:
    """A row for each quarter and band of `forecast.actuals`."""
    return [
        ActualRow(
            peak.period,
            peak.band,
            peak.forecast_rps,
            peak.actual_rps,
            _error(peak),
            _nearest([peak]),
        )
        for peak in _peaks(scenario)
    ]


def actual_users(scenario: Scenario) -> list[tuple[float | None, float | None]]:
    """Beside each of `actuals_rows`: the forecast and the actual users, where it counts them."""
    return [
        (peak.forecast_rps * cycle_s, peak.actual_rps * cycle_s)
        if (cycle_s := peak.users_per_rps)
        else (None, None)
        for peak in _peaks(scenario)
    ]


def actuals_table(scenario: Scenario) -> tuple[list[str], list[list[str]]]:
    """The headings and the cells of `actuals_rows`, as text."""
    rows = actuals_rows(scenario)
    peaks = _peaks(scenario)
    unit = "" if any(peak.users_per_rps for peak in peaks) else " (req/s)"
    headings = ["Quarter", "Band", f"Forecast peak{unit}", f"Actual peak{unit}", "Error"]
    has_futures = any(row.nearest_future for row in rows)
    cells = [
        [
            *(row.period, row.band),
            *(
                figure(rps) if unit else _demand(peak, rps)
                for rps in (row.forecast_rps, row.actual_rps)
            ),
            "" if row.error is None else f"{row.error:+.1%}",
            *([row.nearest_future or ""] if has_futures else []),
        ]
        for row, peak in zip(rows, peaks, strict=True)
    ]
    return [*headings, "Nearest future"] if has_futures else headings, cells


def actuals_sentence(scenario: Scenario) -> str | None:
    """How far the latest quarter's worst band was from its forecast. None without actuals."""
    if not (peaks := _peaks(scenario)):
        return None
    latest = [peak for peak in peaks if peak.period == peaks[-1].period]
    worst = max(latest, key=_size_of_error)
    error, forecast = (
        _error(worst),
        f"the forecast of {figure(worst.forecast_rps * (worst.users_per_rps or 1))}",
    )
    if error is None:
        against = "where none was forecast"
    elif abs(error) < LEAST_ERROR_SHOWN:
        against = "as forecast"
    else:
        against = f"{abs(error):.0%} {'above' if error > 0 else 'below'} {forecast}"
    others = ", and no band was further out" if len(latest) > 1 else ""
    nearest = f"; demand was nearest the {name} future" if (name := _nearest(latest)) else ""
    peaked = f"{worst.band} peaked at {_demand(worst, worst.actual_rps)}"
    return f"In {worst.period}, {peaked}, {against}{others}{nearest}."


def _peaks(scenario: Scenario) -> Sequence[ActualPeak]:
    return (
        scenario.forecast.actuals.peaks if scenario.forecast and scenario.forecast.actuals else ()
    )


def _error(peak: ActualPeak) -> float | None:
    if not peak.forecast_rps:
        return None if peak.actual_rps else 0.0
    return peak.actual_rps / peak.forecast_rps - 1


def _nearest(peaks: Sequence[ActualPeak]) -> str | None:
    """Each band counts alike, whatever its rate. In a tie the base is the nearest."""
    if not (names := list(peaks[0].futures_rps)):
        return None

    def distance(name: str) -> float:
        pairs = ((peak.actual_rps, peak.futures_rps.get(name, peak.forecast_rps)) for peak in peaks)
        return sum(abs(actual - rps) / (actual or 1) for actual, rps in pairs)

    return min([BASE, *names], key=distance)


def _size_of_error(peak: ActualPeak) -> float:
    error = _error(peak)
    return math.inf if error is None else abs(error)


def _demand(peak: ActualPeak, rps: float) -> str:
    if peak.users_per_rps:
        return f"{figure(rps * peak.users_per_rps)} users"
    return f"{figure(rps)} requests/s"
