"""An estimate of what it costs to take each level at its highest, and not hour by hour.

Nodes at work are taken to be in proportion to the work, and may be fractions.
"""

from collections.abc import Sequence

from fleetplan.finance.accounts import Taken
from fleetplan.planning.solution import Deployment
from fleetplan.scenario import Period, Scenario
from fleetplan.scenario.levels import deadlines_of, gpus_for


def grouping_cost(
    scenario: Scenario, period: Period, by_level: Sequence[Deployment], serving: Taken, cost: float
) -> float:
    """Of a quarter that costs `cost`. With no hourly nodes, only the busiest hour counts."""
    if by_level[0].period.level is None:
        return 0.0
    hourly = [(lot, n) for lot, n in serving if lot.level is not None and not lot.is_a_start]
    if not hourly:
        needs = [
            (_nodes_at_work(fleet), max(_hours_shares(scenario, period, fleet)))
            for fleet in by_level
        ]
        spared = max(nodes for nodes, _ in needs) - max(nodes * share for nodes, share in needs)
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


def _nodes_at_work(fleet: Deployment) -> float:
    """Without the cover for failures, which a lighter hour needs too."""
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
        for hour, share in enumerate(band.week_shares):
            if hour in unused:
                unused[hour] += max(sized - peak * share, 0)
    return [1 - gpus / (whole or 1) for gpus in unused.values()]
