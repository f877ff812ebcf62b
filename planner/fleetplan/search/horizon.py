"""Every demand point of one variant: each snapshot of each future, and its shortfalls."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

from fleetplan.finance.accounts import Taken
from fleetplan.finance.futures import futures_of, multiplied, price_of_a_request
from fleetplan.scenario import Period, Scenario, periods
from fleetplan.scenario.horizon import quarter_name
from fleetplan.scenario.levels import levels_of
from fleetplan.search.demand_point import DemandPoint
from fleetplan.search.goal import Goal
from fleetplan.search.shortfall import Shortfall
from fleetplan.search.state import ChosenFleet, SearchState
from fleetplan.search.tolerances import MOST_FIXED_CHARGES
from fleetplan.search.variants import Variant
from fleetplan.simulation.streams import Load
from fleetplan_solvers.fleet import Fleet
from fleetplan_solvers.orders import OrderProblem, Schedule

MOST_GPUS_PER_NEEDED_GPU = 32  # or for each cold spare: no order of weaker GPUs would be larger

Weights = Sequence[tuple[int, float]]  # futures by position, with their probabilities


class Horizon:
    def __init__(self, state: SearchState, variant: Variant, multiple: float = 1) -> None:
        """It holds a `multiple` of the scenario's traffic. The base future is the first."""
        self.state, self.variant, self.supply = state, variant, state.supply
        self.futures = futures_of(state.scenario)
        whole = sum(future.probability for future in self.futures)  # Thirds may be written 33.3%.
        self.weights: Weights = [(n, f.probability / whole) for n, f in enumerate(self.futures)]
        self.steady_quarters = self.supply.quarters[len(state.forecast_quarters) :]
        self.periods = [
            self._held_steady([multiplied(p, multiple) for p in periods(state.scenario, future)])
            for future in self.futures
        ]
        self.snapshots = [list(self._levels(number)) for number in range(len(self.futures))]
        """By future, each level of each of its quarters."""
        self.points: dict[Load, DemandPoint] = {}
        self._percentages: dict[tuple[int, int], set[float]] = {}

    @property
    def base_points(self) -> list[DemandPoint]:
        """The base future's demand point in each snapshot."""
        return [self.point(period, number) for number, period in enumerate(self.snapshots[0])]

    @property
    def is_large(self) -> bool:
        return any(point.fleets and point.is_large for point in self.base_points)

    @cached_property
    def is_slow_to_prove(self) -> bool:
        """Whether many orders have a cost that is not in proportion to their size."""
        charged = [
            source for source in self.supply.sources(1) if source.setup or source.price_breaks
        ]
        return len(charged) * len(self.futures) > MOST_FIXED_CHARGES

    @property
    def searches_made(self) -> int:
        return sum(point.searches_made for point in self.points.values())

    def point(self, period: Period, snapshot: int) -> DemandPoint:
        """Periods with the same load are one demand point."""
        load = self.state.candidates.traffic.load(period, self.variant.by_length)
        if load not in self.points:
            prices = self.supply.usual_prices(self.supply.quarter_of(snapshot))
            self.points[load] = DemandPoint(self.state, self.variant, period, load, prices)
        return self.points[load]

    def shortfall(self, future: int, snapshot: int) -> Shortfall:
        return Shortfall(
            lambda period: self.point(period, snapshot),
            self.snapshots[future][snapshot],
            self.snapshots[0][snapshot],
            price_of_a_request(self.state.scenario, self.supply.quarter_of(snapshot)),
            self._percentages.setdefault((future, snapshot), set()),
        )

    def narrowed(self, precisions: Mapping[str, Iterable[str]]) -> "Horizon":
        """The same horizon, with these bands held to these precisions in the base future."""
        narrow = copy(self)
        narrow.variant = self.variant.narrowed(precisions)
        if narrow.variant.allowed == self.variant.allowed:
            return self
        base = {point.load: point.narrowed(narrow.variant) for point in self.base_points}
        narrow.points = self.points | base
        return narrow

    def on_terms_of(self, scenario: Scenario) -> "Horizon":
        """The same horizon on other offers or limits. It keeps every fleet and cut."""
        other = Horizon(self.state.on_terms_of(scenario), self.variant)
        other.points, other._percentages = self.points, self._percentages
        return other

    def taken(self, schedule: Schedule) -> Taken:
        """The base future's holdings, and its orders that are placed inside the forecast."""
        counted = zip(self.supply.lots, schedule.outcomes[0].counts, strict=True)
        return [(lot, n) for lot, n in counted if n and lot.ordered in self.state.forecast_quarters]

    def most_nodes_held(self, schedule: Schedule, quarter: int) -> dict[str, int]:
        """The base future's nodes in this quarter, at the level that has the most."""
        by_level = (schedule.outcomes[0].nodes[n] for n in self.supply.snapshots_of(quarter))
        return max(by_level, key=lambda nodes: sum(nodes.values()))

    def usual_goal(self, snapshot: int, is_limited: bool = True) -> Goal:
        """Each node type at its lowest price in this quarter."""
        quarter = self.supply.quarter_of(snapshot)
        most = self.supply.most_nodes(quarter) if is_limited else {}
        return Goal(self.supply.usual_prices(quarter), most)

    def usual_goals(self, is_limited: bool = True) -> Iterator[tuple[DemandPoint, Goal]]:
        """Each demand point with its goal. Only the base future is held to the limits."""
        for future, number, period in self._in_search_order:
            yield self.point(period, number), self.usual_goal(number, is_limited and not future)

    def last_quarters_bound(self) -> float:
        """It takes no simulation, and tells which variant is likeliest to win."""
        heaviest = self.supply.snapshots_of(self.supply.quarters[-1])[0]
        point, goal = self.base_points[heaviest], self.usual_goal(heaviest)
        return point.relaxation(goal).lower_bound() if point.load else 0.0

    def base_fleets(self, schedule: Schedule) -> list[Fleet]:
        """The known fleet on which the schedule rests in each snapshot."""
        pairs = zip(self.base_points, schedule.outcomes[0].nodes, strict=True)
        return [fleet for point, nodes in pairs if (fleet := point.known_fleet_on(nodes))]

    def chosen_fleets(
        self, schedule: Schedule, fleets: Sequence[Fleet] | None = None
    ) -> list[ChosenFleet]:
        """These fleets, or else the schedule's, each with its snapshot's load and nodes."""
        fleets = self.base_fleets(schedule) if fleets is None else fleets
        loads = (point.load for point in self.base_points)
        return list(map(ChosenFleet, self.snapshots[0], loads, fleets, schedule.outcomes[0].nodes))

    def order_problem(self, weights: Weights, fixed: Mapping[int, int]) -> OrderProblem:
        """The order model for these futures. `fixed` has the counts of lots already decided."""
        points = [self.point(period, number) for _, number, period in self._in_search_order]
        gpus = [fleet.gpus_used for point in points for fleet in point.fleets]
        gpus += [math.ceil(p.gpus) for p in points if not p.fleets and math.isfinite(p.gpus)]
        needed = max(gpus, default=1) + points[0].cover.idle_nodes
        sources = self.supply.sources(needed * MOST_GPUS_PER_NEEDED_GPU)
        for number, ordered in fixed.items():
            sources[number] = replace(sources[number], held=ordered, most=ordered)
        futures = [
            (probability, [self.shortfall(future, n).needs() for n in self.supply.snapshots])
            for future, probability in weights
        ]
        return OrderProblem(list(points[0].node_gpus), sources, self.supply.limits, futures)

    @cached_property
    def _in_search_order(self) -> list[tuple[int, int, Period]]:
        """Each future and snapshot. The largest load goes first, since it bounds all smaller pools.

        Then they go from the smallest up, since a load that passes holds for all larger pools.
        """
        places = [(f, n, p) for f, each in enumerate(self.snapshots) for n, p in enumerate(each)]
        *smaller, largest = sorted(places, key=lambda place: sum(place[2].peak_rps.values()))
        return [largest, *smaller]

    def _levels(self, future: int) -> Iterator[Period]:
        for quarter in self.periods[future]:
            fed = self.state.fed_shares.get((future, quarter.name))
            yield from levels_of(self.state.scenario, quarter, self.supply.grouping, fed)

    def _held_steady(self, forecast: list[Period]) -> list[Period]:
        names = (quarter_name(self.state.scenario, number) for number in self.steady_quarters)
        return [*forecast, *(replace(forecast[-1], name=name) for name in names)]
