"""What a reader must know before trusting a plan."""

from collections.abc import Iterable, Iterator, Sequence

from fleetplan.plans.by_level import pools_of
from fleetplan.plans.fleet import Check, PoolSpec
from fleetplan.plans.money import Order
from fleetplan.plans.plan import PlannedPeriod
from fleetplan.plans.users import cache_activities
from fleetplan.plans.words import counted, limit_words, value_words, window_words
from fleetplan.scenario import Scenario
from fleetplan.scenario.electricity import types_on_site
from fleetplan.simulation.tally import limits_of
from fleetplan.units import SECONDS_PER_MINUTE

BAD_MINUTE = 2  # times the limit
OUTGROWN_HOURS_PER_YEAR = 8.76  # all that an availability of 99.9% allows


def cautions(scenario: Scenario, periods: Sequence[PlannedPeriod]) -> Iterator[str]:
    yield from policy_cautions(pool for period in periods for pool in period.pools)
    yield from _unmeasured(periods)
    yield from _simulated_caches(scenario, periods)
    yield from _bad_minutes([check for period in periods for check in period.checks])
    yield from _unused_measurements(scenario, periods)
    yield from _failures(scenario, periods)
    yield from _idle_error_rates(scenario)


def policy_cautions(pools: Iterable[PoolSpec]) -> Iterator[str]:
    if any(pool.routing_policy == "least-loaded" for pool in pools):
        yield (
            "no exported router has the least-loaded policy, and under a real one this fleet may "
            "miss its limits; plan with routing.policy: auto"
        )


def _unmeasured(periods: Sequence[PlannedPeriod]) -> Iterator[str]:
    """The report's assumptions say which runs are missing."""
    if pools := [pool for period in periods for pool in period.pools if pool.missing_evidence]:
        names = " and ".join(
            dict.fromkeys(f"{pool.precision} on {pool.node_type}" for pool in pools)
        )
        yield (
            f"the speed of {names} is extrapolated beyond any benchmark; to measure it, run the "
            "one that `fleetplan export` writes, and give its results to `fleetplan calibrate`"
        )


def fabric_cautions(
    scenario: Scenario, periods: Sequence[PlannedPeriod], orders: Sequence[Order]
) -> Iterator[str]:
    """The planner rents for whole replicas, unless the offers' limits forbid that."""
    on_site = {node_type.name for node_type in types_on_site(scenario)}
    widths = {(pool.node_type, pool.nodes_per_replica) for pool in pools_of(periods)}
    for name, width in sorted(widths):
        rented = (order for order in orders if order.node_type == name and order.kind != "buy")
        if name in on_site and any(order.count % width for order in rented):
            yield (
                f"a replica takes both owned and rented {name} nodes, which must then share a "
                "fabric; if they do not, give the rented ones a node type of their own"
            )


def _simulated_caches(scenario: Scenario, periods: Sequence[PlannedPeriod]) -> Iterator[str]:
    pools = [
        pool
        for period in periods
        for pool in period.pools
        if pool.name in cache_activities(period.checks)
    ]
    if pools:
        yield (
            "no published run measures prefix hits under load, and `calibrate` cannot; to test "
            "them, give that benchmark's results to `fleetplan accept`"
        )
    is_logged = any(band.trace and band.simulates_cache for band in scenario.bands)
    if is_logged and scenario.routing.policy == "session-hash":
        yield (
            "session-hash needs each request to name its session in x-session-id; a log with "
            "block hashes alone does not show that its clients can"
        )
    for node_type in (node_type for node_type in scenario.node_types if node_type.host_cache_gib):
        hosted = (pool for pool in pools if pool.node_type == node_type.name)
        if unused := next(
            (pool for pool in hosted if not pool.engine_args.kv_offloading_size), None
        ):
            yield (
                f"{unused.name} does not use the host_cache_gib of {node_type.name}, which holds a "
                f"copy of the GPUs' caches and so must be well over their "
                f"{unused.memory.kv_gib * node_type.gpus:,.0f} GiB"
            )


def replay_notes(checks: Sequence[Check]) -> Iterator[str]:
    yield from _bad_minutes(checks)
    if any(check.is_of_excerpt for check in checks):
        yield (
            "the whole log was replayed with the failure; the healthy figures are from its "
            "busiest windows"
        )


def with_bad_minutes(checks: Iterable[Check]) -> list[Check]:
    """The check of each band whose worst minute is furthest beyond its limit, the worst first."""

    def ratio(check: Check) -> float:
        return (check.worst_minute or 0) / (check.limit or 1)

    worst: dict[str, Check] = {}
    for check in sorted(checks, key=ratio, reverse=True):
        if ratio(check) > BAD_MINUTE:
            worst.setdefault(check.band, check)
    return list(worst.values())


def _bad_minutes(checks: Sequence[Check]) -> Iterator[str]:
    for check in with_bad_minutes(checks):
        yield (
            f"{check.band}: in the trace's worst minute, "
            f"{limit_words(check.metric, check.percentile)} is "
            f"{value_words(check.metric, check.worst_minute)} ({check.state}); the limit of "
            f"{value_words(check.metric, check.limit)} is judged {window_words(check)}, "
            "and a shorter slo_window_s would size the fleet for such minutes"
        )


def _unused_measurements(scenario: Scenario, periods: Sequence[PlannedPeriod]) -> Iterator[str]:
    simulated = [pool for period in periods for pool in period.pools if not pool.stated]
    for band in (band for band in scenario.bands if band.measured):
        if names := {pool.name: None for pool in simulated if band.name in pool.bands}:
            yield (
                f"{', '.join(names)}: sized by simulation, since you measured {band.name} on "
                "another node type, precision or TP; compare the two before you trust it"
            )


def _idle_error_rates(scenario: Scenario) -> Iterator[str]:
    for band in scenario.bands:
        strictest = min(limits_of(band), key=lambda limit: limit.allowance)
        error_rate = min((s.error_rate for s in band.slo if s.error_rate is not None), default=0)
        if error_rate > strictest.allowance:
            yield (
                f"{band.name}: error_rate allows {error_rate:.2%}, but a refused request also "
                f"misses the {limit_words(strictest.metric, strictest.percentile)}, which allows "
                f"{strictest.allowance:.2%}; lower that percentile, or the error_rate"
            )


def outgrown_periods(scenario: Scenario, periods: Sequence[PlannedPeriod]) -> list[PlannedPeriod]:
    """Those in which more nodes than the plan covers are down for too many hours."""
    if scenario.resilience.lose != "node":
        return []
    most_hours = scenario.resilience.max_uncovered_hours_per_year or OUTGROWN_HOURS_PER_YEAR
    return [period for period in periods if period.uncovered_hours_per_year > most_hours]


def cold_start_minutes(periods: Sequence[PlannedPeriod]) -> float:
    """The longest that a cold spare takes to serve. It is 0 where none is cold."""
    return max((period.cold_start_s or 0 for period in periods), default=0) / SECONDS_PER_MINUTE


def _failures(scenario: Scenario, periods: Sequence[PlannedPeriod]) -> Iterator[str]:
    resilience = scenario.resilience
    if outgrown := outgrown_periods(scenario, periods):
        advice = (
            f"no resilience.count keeps that within {most_hours:g}"
            if (most_hours := resilience.max_uncovered_hours_per_year)
            else "raise resilience.count, or set resilience.max_uncovered_hours_per_year"
        )
        yield (
            f"from {outgrown[0].period} the fleet has outgrown its cover for failures: more than "
            f"{counted(resilience.count, 'node')} will be down for up to "
            f"{max(period.uncovered_hours_per_year for period in outgrown):,.0f} hours a year; "
            + advice
        )
    if minutes := cold_start_minutes(periods):
        yield (
            f"spares are cold: after a node fails, the time limits are missed for about "
            f"{minutes:.0f} minutes while one loads the model, and then until "
            "the queue clears; `fleetplan drill` times both"
        )
