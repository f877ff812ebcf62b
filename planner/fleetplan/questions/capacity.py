"""The reverse question: how much of the traffic a fleet, the holdings or a budget can carry."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from fleetplan.capacities.candidates import Candidates, quality_notes
from fleetplan.errors import InputError, Problem
from fleetplan.finance.accounts import Taken, committed_after, orders_of, period_cost
from fleetplan.finance.supply import Supply
from fleetplan.inputs.section import Section
from fleetplan.planning import best_for_budget, best_on_nodes, most_multiple, why_nothing
from fleetplan.plans.failures import states_of
from fleetplan.plans.fleet import State
from fleetplan.plans.fleet_file import FleetFile
from fleetplan.plans.money import Order
from fleetplan.plans.words import failure_words, money, node_words
from fleetplan.questions.revisions import changed
from fleetplan.replay.fleet import RunningFleet, fleet_faults, start_fleets, unserved
from fleetplan.replay.reach import PoolReach, pool_reaches
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Period, Resilience, Scenario, periods
from fleetplan.scenario.holdings import retirement_notes
from fleetplan.scenario.levels import hours_by_level, levels_of
from fleetplan.scenario.notes import supply_notes

Subject = Literal["fleet", "holdings", "budget"]


class Carried(Section):
    multiple: float
    """Of every band's peak at once; or, with profiles, of every hour's demand."""
    rps: dict[str, float]
    users: dict[str, float] = {}  # noqa: RUF012
    """Of the bands of users, whose `rps` is the least that they are promised."""
    most_rps: dict[str, float]
    """What each band's own pools carry, while bands in other pools stay behind."""
    pools: tuple[PoolReach, ...]


class LevelFleet(Section):
    hours: tuple[int, ...]
    fleet: FleetFile


class Capacity(Section):
    format: Literal["fleetplan.capacity/1"] = "fleetplan.capacity/1"
    name: str
    currency: str
    of: Subject
    period: str
    demand_rps: dict[str, float]
    demand_users: dict[str, float] = {}  # noqa: RUF012
    multiple: float = 0
    """Inside every SLO, through the failure that the scenario covers. A budget's holds in every
    quarter."""
    failure: str | None
    healthy: Carried | None = None
    degraded: Carried | None = None
    """Null where the scenario covers no failure."""
    fleet: FleetFile | None = None
    """As it was simulated. It can be saved and given to `--fleet`. With levels, it is that of the
    one with the most nodes."""
    levels: tuple[LevelFleet, ...] = ()
    budget: float | None = None
    cash: float | None = None
    """What leaves the bank inside the horizon."""
    committed_after_horizon: float | None = None
    """What the new orders owe after it. With `cash`, this is within the budget."""
    cash_by_period: dict[str, float] | None = None
    cost: float | None = None
    """As a plan's `cost.total`: amortised and discounted."""
    orders: tuple[Order, ...] = ()
    reasons: tuple[str, ...] = ()
    """Why it carries nothing, or may not be run."""
    notes: tuple[str, ...] = ()


def fleet_capacity(
    scenario: Scenario,
    by_level: Sequence[tuple[Period, FleetFile]],
    runtime: Runtime,
    of: Subject = "fleet",
) -> Capacity:
    """What a fleet carries in one quarter. The multiple must hold at every level."""
    period = next(period for period in periods(scenario) if period.name == by_level[0][0].name)
    question, candidates = _question(scenario, period, of), Candidates(scenario)
    running = list(start_fleets(candidates, by_level, runtime))
    missed = {check.band: check.note for fleet in running for check in unserved(candidates, fleet)}
    states = {
        state: _carried(period, pool_reaches(running, state, runtime), list(missed))
        for state in states_of(scenario.resilience)
    }
    reasons = [
        *(f"{band}: {note}" for band, note in missed.items()),
        *_idle_pools(running, states, question.failure),
        *(fault for fleet in running for fault in fleet_faults(candidates, fleet)),
    ]
    levels = [LevelFleet(hours=fleet.period.hours, fleet=_as_simulated(fleet)) for fleet in running]
    update = {
        "multiple": min(carried.multiple for carried in states.values()),
        "fleet": max(
            (level.fleet for level in levels), key=lambda fleet: sum((fleet.nodes or {}).values())
        ),
        "levels": tuple(levels) if levels[1:] else (),
        "reasons": tuple(dict.fromkeys(reasons)),
        "notes": tuple(dict.fromkeys(note for fleet in running for note in fleet.filled.notes)),
    }
    return question.model_copy(update=update | dict(states.items()))


def holdings_capacity(scenario: Scenario, number: int, runtime: Runtime) -> Capacity:
    quarters = periods(scenario)
    question = _question(scenario, quarters[number], "holdings")
    nodes = Supply(scenario, len(quarters)).held_nodes(number)
    if not any(nodes.values()):
        fix = "add --fleet FILE or --budget AMOUNT, or give a node type holdings"
        raise InputError(Problem(f"no nodes are held in {question.period}", fix=fix))
    by_level = dict.fromkeys(hours_by_level(scenario), nodes)
    found = best_on_nodes(scenario, number, by_level, runtime)
    if not found and question.failure:  # they may still carry something while nothing is down
        found = best_on_nodes(
            changed(scenario, resilience=Resilience(lose="none")), number, by_level, runtime
        )
    if not found:
        otherwise = f"no fleet for these bands fits on {node_words(nodes)}"
        reasons = why_nothing(scenario, runtime) or (otherwise,)
        return question.model_copy(update={"reasons": reasons})
    result = fleet_capacity(
        scenario, _at_levels(scenario, quarters[number], found.fleets), runtime, "holdings"
    )
    return _with_notes(result, *retirement_notes(scenario), *quality_notes(scenario))


def budget_capacity(scenario: Scenario, number: int, budget: float, runtime: Runtime) -> Capacity:
    period = periods(scenario)[number]
    question = _question(scenario, period, "budget")
    if not (found := best_for_budget(scenario, number, budget, runtime)):
        otherwise = (
            f"no fleet for these bands, however light their traffic, is to be had in every quarter "
            f"for {scenario.currency} {money(budget)} in cash"
        )
        reasons = why_nothing(scenario, runtime) or (otherwise,)
        return question.model_copy(update={"budget": budget, "reasons": reasons})
    result = fleet_capacity(scenario, _at_levels(scenario, period, found.fleets), runtime, "budget")
    update: dict[str, object] = {"budget": budget, **_spending(scenario, found.taken)}
    if len(periods(scenario)) > 1:  # another quarter's fleet may be the one that is full
        update["multiple"] = min(result.multiple, rounded_down(found.multiple))
    notes = [*supply_notes(scenario), *quality_notes(scenario)]
    if 2 * found.multiple > most_multiple(scenario):
        notes.append("no higher rate is planned; the budget may buy more")
    return _with_notes(result.model_copy(update=update), *notes)


def _at_levels(
    scenario: Scenario, period: Period, fleets: Sequence[FleetFile]
) -> list[tuple[Period, FleetFile]]:
    return list(zip(levels_of(scenario, period, hours_by_level(scenario)), fleets, strict=True))


def _spending(scenario: Scenario, taken: Taken) -> dict[str, object]:
    costs = {
        period.name: period_cost(scenario, taken, n) for n, period in enumerate(periods(scenario))
    }
    ordered = [(lot, count) for lot, count in taken if not lot.held]
    return {
        "cash": sum(cost.cash for cost in costs.values()),
        "committed_after_horizon": committed_after(ordered, len(costs)),
        "cash_by_period": {name: cost.cash for name, cost in costs.items()},
        "cost": sum(cost.total for cost in costs.values()),
        "orders": orders_of(ordered),
    }


def _with_notes(result: Capacity, *notes: str) -> Capacity:
    return result.model_copy(update={"notes": (*result.notes, *notes)})


def rounded_down(number: float) -> float:
    """Round down to three digits, so as not to promise more than a search to 1% has found."""
    digits = 2 - math.floor(math.log10(number or 1))
    return float(round(math.floor(round(number * 10**digits, 6)) / 10**digits, digits))


def _question(scenario: Scenario, period: Period, of: Subject) -> Capacity:
    if not any(period.peak_rps.values()):
        fix = "give a band a rate, or choose another --period"
        raise InputError(Problem(f"{period.name} has no traffic to multiply", fix=fix))
    return Capacity(
        name=scenario.name,
        currency=scenario.currency,
        of=of,
        period=period.name,
        demand_rps=period.peak_rps,
        demand_users={band: round(users, 6) for band, users in period.users.items()},
        failure=failure_words(scenario.resilience),
    )


def _carried(period: Period, pools: Sequence[PoolReach], missed: Sequence[str]) -> Carried:
    pools = [pool.model_copy(update={"multiple": rounded_down(pool.multiple)}) for pool in pools]
    by_band = {
        band: 0 if band in missed else min(pool.multiple for pool in pools if band in pool.bands)
        for band, rps in period.peak_rps.items()
        if rps
    }
    multiple = min(by_band.values())
    return Carried(
        multiple=multiple,
        rps={band: round(multiple * period.peak_rps[band], 9) for band in by_band},
        users={b: round(multiple * users, 6) for b, users in period.users.items() if b in by_band},
        most_rps={band: round(most * period.peak_rps[band], 9) for band, most in by_band.items()},
        pools=tuple(pools),
    )


def _idle_pools(
    running: Sequence[RunningFleet], states: dict[State, Carried], failure: str | None
) -> Iterator[str]:
    pools = {pool.spec.name: pool for fleet in running for pool in fleet.pools}.values()
    for pool, *reaches in zip(pools, *(state.pools for state in states.values()), strict=True):
        if not pool.setup.fit.fits:
            yield f"{pool.spec.name} does not fit: {pool.setup.fit.reason}"
        elif not all(reach.multiple for reach in reaches if reach.replicas):
            yield f"{pool.spec.name} misses its SLO however light the load"
        elif not reaches[-1].replicas:
            yield f"{pool.spec.name} has no replica left with {failure} down"


def _as_simulated(running: RunningFleet) -> FleetFile:
    nodes: dict[str, int] = {}
    for layout in running.filled.placement:
        nodes[layout.node_type] = nodes.get(layout.node_type, 0) + layout.count
    tuned = {pool.spec.name: pool.spec for pool in running.pools}
    pools = [tuned.get(spec.name, spec).model_dump() for spec in running.filled.pools]
    written = {"pools": pools, "nodes": nodes, "placement": running.filled.placement}
    return FleetFile.model_validate({"period": running.period.name, **written})
