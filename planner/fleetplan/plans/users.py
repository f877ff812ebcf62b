"""What a band's users get from a fleet, and the demand that a plan was made for."""

from collections.abc import Iterable
from dataclasses import replace

from fleetplan.plans.fleet import Activity, Check, State, Throughput
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.scenario import Period, periods


def throughputs(checks: Iterable[Check], state: State) -> dict[str, Throughput]:
    """What each band's users get over all its pools, from the checks of one quarter."""
    by_band: dict[str, list[Throughput]] = {}
    for check in checks:
        if check.users and check.state == state:
            by_band.setdefault(check.band, []).append(check.users)
    return {band: _summed(parts) for band, parts in by_band.items()}


def cache_activities(checks: Iterable[Check]) -> dict[str, Activity]:
    """The activity of each pool with a simulated prefix cache, in the state it is sized for."""
    return {
        entry.pool: entry.activity
        for entry in sorted(checks, key=lambda check: check.state == "degraded")
        if entry.pool and entry.activity and entry.activity.retained_tokens
    }


def demand_ratio(now: PlannedPeriod, before: PlannedPeriod) -> float | None:
    """The ratio of two peaks. Users count as users, since their rate moves with their limits."""
    rates = dict(now.demand_rps)
    for band, users in now.demand_users.items():
        if earlier_users := before.demand_users.get(band):
            rates[band] = before.demand_rps[band] * users / earlier_users
    earlier_rps = sum(before.demand_rps.values())
    return sum(rates.values()) / earlier_rps if earlier_rps else None


def periods_as_planned(plan: Plan) -> list[Period]:
    """Release 1.0.0 planned users as a rate that did not wait for replies."""
    quarters = periods(plan.scenario)
    if not (plan.is_of_first_release and plan.periods):
        return quarters
    return [
        replace(period, peak_rps=period.peak_rps | planned.demand_rps, cycles={})
        for period, planned in zip(quarters, plan.periods, strict=True)
    ]


def _summed(parts: list[Throughput]) -> Throughput:
    return Throughput(
        **{key: sum(getattr(part, key) for part in parts) for key in Throughput.model_fields}
    )
