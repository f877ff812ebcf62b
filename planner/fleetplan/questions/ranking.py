"""The options' order at one margin, and whether their own errors could reverse it.

The rule is that of `plans/like_for_like.py`, by which a plan also weighs its rival.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fleetplan.inputs.section import Section
from fleetplan.plans.by_level import pools_of
from fleetplan.plans.fleet import Pool
from fleetplan.plans.like_for_like import (
    deciding_benchmark,
    lead_survives,
    most_favourable_margin,
    one_margin,
    own_margin,
)
from fleetplan.plans.plan import Plan
from fleetplan.questions.option import Option
from fleetplan.questions.planner import expected_cost, if_finite


class Lead(Section):
    cheaper: str
    """With every option at one margin."""
    dearer: str
    cheaper_with_margin: float | None
    """The most that it may cost: as planned, or at the one margin. Null if it then has no fleet."""
    dearer_without_margin: float
    """The least that it may cost, if it is as much faster than predicted as it may be slower."""
    survives: bool
    """False where the pair is undecided."""
    benchmarks: tuple[str, ...] = ()
    """The measurements that would decide it."""


class Ranking(Section):
    survives: bool
    leads: tuple[Lead, ...]


def margin_for(options: Sequence[Option]) -> float | None:
    """The margin to compare at. None where no option has a fleet, or margins are compared."""
    working = [option for option in options if expected_cost(option.planned) < math.inf]
    asked = {option.planned.scenario.headroom.performance for option in options if option.planned}
    if not working or len(asked) > 1:
        return None
    if (fixed := asked.pop()) != "auto":
        return float(fixed)
    allowed = [option for option in working if not option.choice.ruled_out]
    return one_margin(pool for option in allowed or working for pool in option.pools)


@dataclass(frozen=True)
class Ranker:
    """The options' order at one margin, and the test of each lead against their own errors."""

    margin: float | None
    has_rivals: bool
    quick: bool

    def at_one_margin(self, option: Option) -> Plan | None:
        return option.planned if self.margin is None else option.at(self.margin)

    def in_order(self, options: Iterable[Option]) -> list[Option]:
        """The options that may be chosen, with the cheapest first."""
        costs = {
            option: (
                round(expected_cost(self.at_one_margin(option)), 0),
                round(expected_cost(option.planned), 0),
            )
            for option in options
            if not (option.choice.ruled_out or option.choice.is_reference)
        }
        return sorted(
            (cost for cost in costs if min(costs[cost]) < math.inf), key=costs.__getitem__
        )

    def lead(self, cheaper: Option, dearer: Option) -> Lead:
        if self._have_own_errors(cheaper, dearer):
            most = expected_cost(self.worst(cheaper))
            least = expected_cost(self._best_known(dearer) if self.quick else self.best(dearer))
        else:
            most, least = expected_cost(cheaper.planned), expected_cost(dearer.planned)
        survives = lead_survives(most, least)
        return Lead(
            cheaper=cheaper.name,
            dearer=dearer.name,
            cheaper_with_margin=if_finite(most),
            dearer_without_margin=if_finite(least) or expected_cost(self.at_one_margin(dearer)),
            survives=survives,
            benchmarks=() if survives else self._benchmarks(cheaper, dearer),
        )

    def skips_test(self, cheaper: Option, dearer: Option) -> bool:
        has_own_margin = any(map(own_margin, dearer.pools))
        return self.quick and has_own_margin and self._have_own_errors(cheaper, dearer)

    def ranking(self, pairs: Sequence[tuple[Option, Option]]) -> Ranking | None:
        """The pairs' leads. Where errors are not tested, only those in doubt even so are kept."""
        leads = [] if self.margin is None else [self.lead(*pair) for pair in pairs]
        if self.quick or not self.has_rivals:
            leads = [lead for lead in leads if not lead.survives]
        survives = all(lead.survives for lead in leads)
        return Ranking(survives=survives, leads=tuple(leads)) if leads else None

    def worst(self, option: Option) -> Plan | None:
        """The option's plan if its own error is against it."""
        return max(option.planned, self.at_one_margin(option), key=expected_cost)

    def best(self, option: Option) -> Plan | None:
        """The option's plan if its own error favours it.

        An option with no fleet as planned has no pools to show its error, so it takes no margin.
        """
        if self.margin is None or (option.planned and _is_fixed(option.planned)):
            return option.planned
        margin = most_favourable_margin(option.pools, self.margin) if option.pools else 0
        return min(self._best_known(option), option.at(margin), key=expected_cost)

    def _benchmarks(self, one: Option, other: Option) -> tuple[str, ...]:
        """What to measure. Where no pool as planned says, those at the one margin are named."""
        groups = one.pools, other.pools, _pools_unlike(one, other), _pools_unlike(other, one)
        named = [benchmark for pools in groups if (benchmark := deciding_benchmark(pools))]
        unknown = [option for option in (one, other) if not (option.pools and named)]
        plans = filter(None, map(self.at_one_margin, unknown))
        pools = (pool for plan in plans for pool in pools_of(plan.periods))
        plain = (
            f"{pool.node_type} in {pool.precision} at {pool.parallelism}, under load"
            for pool in pools
        )
        return tuple(dict.fromkeys([*named, *plain]))

    def _best_known(self, option: Option) -> Plan | None:
        return min(option.planned, self.at_one_margin(option), key=expected_cost)

    def _have_own_errors(self, one: Option, other: Option) -> bool:
        return self.has_rivals and differ_in_what_runs(one, other)


def differ_in_what_runs(one: Option, other: Option) -> bool:
    return bool(_pools_unlike(one, other) or _pools_unlike(other, one))


def _is_fixed(plan: Plan) -> bool:
    return plan.scenario.headroom.performance != "auto"


def _pools_unlike(option: Option, other: Option) -> list[Pool]:
    """The option's pools that are like none of the other's. Like pools err together."""
    others = {_what_runs(other, pool) for pool in other.pools}
    return [pool for pool in option.pools if _what_runs(option, pool) not in others]


def _what_runs(option: Option, pool: Pool) -> object:
    assert option.planned
    scenario = option.planned.scenario
    card = next(
        (node_type.gpu, node_type.link)
        for node_type in scenario.node_types
        if node_type.name == pool.node_type
    )
    engine = scenario.engine.name, scenario.engine.version
    return engine, card, pool.model, pool.weights, pool.kv_cache, pool.parallelism
