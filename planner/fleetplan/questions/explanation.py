"""Why a plan has this fleet: where its GPUs go, what limits it, and what would change it."""

from collections.abc import Sequence
from typing import Literal

from fleetplan.capacities.candidates import Candidates
from fleetplan.inputs.section import Section
from fleetplan.planning import best_on_nodes, variant_of
from fleetplan.plans.by_level import checks_of, hourly_nodes, largest_pools
from fleetplan.plans.failures import states_of
from fleetplan.plans.fleet import Bottleneck, Check, Pool, UsuallyOne
from fleetplan.plans.fleet_file import FleetFile, fleet_of
from fleetplan.plans.level_demand import planned_levels
from fleetplan.plans.plan import GpuStep, Plan, PlannedPeriod
from fleetplan.questions.capacity import rounded_down
from fleetplan.questions.option import Choice, Option
from fleetplan.questions.planner import Planner
from fleetplan.questions.ranking import Ranker, Ranking, margin_for
from fleetplan.questions.relaxations import Relaxation, relaxations
from fleetplan.questions.revisions import in_variant
from fleetplan.questions.summaries import OptionSummary, summary_of, summary_of_plan, worst_checks
from fleetplan.questions.supply_choices import renting_alone
from fleetplan.questions.why_not import THE_PLAN, choice_of
from fleetplan.replay.fleet import start_fleets
from fleetplan.replay.reach import pool_reaches
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Period, periods
from fleetplan.scenario.levels import levels_of
from fleetplan.scenario.policy import RoutingPolicy


class PoolLimit(Section):
    pool: str
    node_type: str
    precision: str
    tp: int
    pp: int
    ep: UsuallyOne = 1
    nodes_per_replica: UsuallyOne = 1
    replicas: int
    """At the level where it has the most."""
    routing_policy: RoutingPolicy
    limited_by: Bottleneck | None
    """What it runs out of as its load rises."""
    tightest: Check | None
    """The limit that it is nearest to at the peak."""


class Growth(Section):
    """Shares by which the peak may rise, inside every SLO and through the failure covered."""

    as_deployed: float
    on_the_same_nodes: float
    """With the free GPUs in use, and the pools arranged anew."""
    by_pool: dict[str, float]


class Explanation(Section):
    format: Literal["fleetplan.explanation/1"] = "fleetplan.explanation/1"
    name: str
    currency: str
    period: str
    nodes: dict[str, int]
    hourly_nodes: dict[str, int] = {}  # noqa: RUF012
    """Those of them that are paid by the hour. With levels, both are of the one with most nodes."""
    gpus: int
    planned: OptionSummary
    """The whole plan, as an option of a comparison."""
    gpu_steps: tuple[GpuStep, ...]
    pools: tuple[PoolLimit, ...]
    growth: Growth | None = None
    relaxations: tuple[Relaxation, ...] = ()
    why_not: tuple[OptionSummary, ...] = ()
    """Each choice forced, with its saving against the plan: negative if it costs more."""
    ranking: Ranking | None = None
    """The plan against each of those, as in a comparison."""
    is_untested: bool = False
    """Whether `quick` left out a test that could have shown one to be undecided."""
    notes: tuple[str, ...] = ()


def explain_plan(
    plan: Plan, number: int, forced: Sequence[Choice], runtime: Runtime, quick: bool
) -> Explanation:
    period, is_brief = plan.periods[number], quick or forced or not plan.periods[number].pools
    explanation = Explanation(
        name=plan.scenario.name,
        currency=plan.scenario.currency,
        period=period.period,
        nodes=period.nodes,
        hourly_nodes=hourly_nodes(period),
        gpus=period.gpus_paid,
        planned=summary_of_plan(THE_PLAN, plan),
        gpu_steps=period.gpu_steps,
        pools=tuple(_pool_limit(pool, period) for pool in largest_pools(period)),
        growth=None if is_brief else _growth(plan, number, runtime),
        relaxations=() if is_brief else tuple(relaxations(plan, runtime)),
    )
    return _with_why_not(explanation, plan, forced, runtime, quick) if forced else explanation


def _with_why_not(
    explanation: Explanation, plan: Plan, forced: Sequence[Choice], runtime: Runtime, quick: bool
) -> Explanation:
    planner = Planner(runtime)
    planned = Option(choice_of(plan, forced), planner, given=plan)
    options = [Option(choice, planner) for choice in forced]
    ranker = Ranker(margin_for([planned, *options]), has_rivals=True, quick=quick)
    ranked = (ranker.in_order([planned, option]) for option in options)
    pairs = [(pair[0], pair[1]) for pair in ranked if pair[1:]]
    renting = renting_alone(plan.scenario)
    update = {
        "planned": summary_of(planned, None, ranker.margin, None),
        "why_not": tuple(
            summary_of(option, planned, ranker.margin, renting if option.choice.offers else None)
            for option in options
        ),
        "ranking": ranker.ranking(pairs),
        "is_untested": any(ranker.skips_test(*pair) for pair in pairs),
    }
    return explanation.model_copy(update=update)


def _pool_limit(pool: Pool, period: PlannedPeriod) -> PoolLimit:
    checks = worst_checks(
        check for check in checks_of([period]) if check.pool == pool.name and check.limit
    )
    return PoolLimit(
        pool=pool.name,
        tightest=max(checks, key=lambda check: (check.value or 0) / check.limit, default=None),
        **pool.model_dump(include=set(PoolLimit.model_fields)),
    )


def _growth(plan: Plan, number: int, runtime: Runtime) -> Growth:
    scenario, period = plan.scenario, plan.periods[number]
    quarter, by_level = periods(scenario)[number], period.by_level

    def by_pool(fleets: Sequence[tuple[Period, FleetFile]]) -> dict[str, float]:
        running = list(start_fleets(Candidates(scenario), fleets, runtime))
        reaches = pool_reaches(running, states_of(scenario.resilience)[-1], runtime)
        return {reach.pool: round(rounded_down(reach.multiple) - 1, 6) for reach in reaches}

    levels = planned_levels(scenario, quarter, period)
    deployed = by_pool(list(zip(levels, map(fleet_of, by_level), strict=True)))
    nodes = {level.hours: planned.nodes for level, planned in zip(levels, by_level, strict=True)}
    best = best_on_nodes(in_variant(scenario, variant_of(plan)), number, nodes, runtime)
    afresh = levels_of(scenario, quarter, list(nodes))
    arranged = by_pool(list(zip(afresh, best.fleets, strict=True))) if best else deployed
    return Growth(
        as_deployed=min(deployed.values()),
        on_the_same_nodes=max(min(deployed.values()), min(arranged.values())),
        by_pool=deployed,
    )
