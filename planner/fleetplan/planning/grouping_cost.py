"""An estimate of what it costs to take each level at its highest, and not hour by hour.

Nodes at work are taken to be in proportion to the work, and may be fractions.
"""

from collections.abc import Sequence
from statistics import fmean

from fleetplan.finance.accounts import Taken
from fleetplan.planning.solution import Deployment
from fleetplan.scenario import Period, Scenario
from fleetplan.scenario.levels import deadlines_of, gpus_for, shape_in
from fleetplan.units import HOURS_PER_DAY


def grouping_cost(
    scenario: Scenario, period: Period, by_level: Sequence[Deployment], serving: Taken, cost: float
) -> float:
    """`cost` is the quarter's. With no hourly nodes, only the busiest hour counts."""
    if by_level[0].period.level is None:
        return 0.0
    hourly = [(lot, n) for lot, n in serving if lot.level is not None and not lot.is_a_start]
    if not hourly:
        spared = max(map(_nodes_at_work, by_level)) - _nodes_hour_by_hour(
            scenario, period, by_level
        )
        paid_for = sum(count for _, count in serving)
        return round(cost * spared / (paid_for or 1), 2)
    saved = 0.0
    for level, fleet in enumerate(by_level):
        lots = [(lot, count) for lot, count in hourly if lot.level == level]
        nodes, bill = sum(count for _, count in lots), sum(lot.rate * n for lot, n in lots)
        for share in _hours_shares(scenario, period, fleet) if nodes else ():
            spared = min(_nodes_at_work(fleet) * (1 - share), nodes)
            saved += bill * spared / nodes / len(fleet.period.hours)
    return round(saved, 2)


def _nodes_hour_by_hour(
    scenario: Scenario, period: Period, by_level: Sequence[Deployment]
) -> float:
    """The busiest hour's, once work that can wait a day has moved to the hours that have room."""
    deadlines = deadlines_of(scenario)
    movable = [band for band in scenario.bands if deadlines.get(band.name, 0) >= HOURS_PER_DAY]
    all_work, fixed_work = [], []
    for fleet in by_level:
        whole = sum(gpus_for(scenario, band, fleet.period) for band in scenario.bands)
        moved = sum(gpus_for(scenario, band, fleet.period) for band in movable) / (whole or 1)
        for share in _hours_shares(scenario, period, fleet):
            all_work.append(_nodes_at_work(fleet) * share)
            fixed_work.append(_nodes_at_work(fleet) * (share - moved))
    return max(*fixed_work, fmean(all_work))


def _nodes_at_work(fleet: Deployment) -> float:
    """The cover for failures is left out, since a lighter hour needs it too."""
    pools = (pool.loaded for pool in fleet.pools)
    return sum(
        pool.alive * pool.candidate.gpus / pool.candidate.config.node_type.gpus for pool in pools
    )


def _hours_shares(scenario: Scenario, period: Period, fleet: Deployment) -> list[float]:
    """The work of each of a level's hours, as a share of the work that it is sized for."""
    waiting, level = deadlines_of(scenario), fleet.period
    whole = sum(gpus_for(scenario, band, level) for band in scenario.bands)
    unused = dict.fromkeys(level.hours, 0.0)
    for band in (band for band in scenario.bands if band.name not in waiting):
        sized, peak = (gpus_for(scenario, band, sized_for) for sized_for in (level, period))
        for hour, share in enumerate(shape_in(band, period)):
            if hour in unused:
                unused[hour] += max(sized - peak * share, 0)
    return [1 - gpus / (whole or 1) for gpus in unused.values()]
