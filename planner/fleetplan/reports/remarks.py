"""The sentences that follow the recommendation: precision, timing and evidence."""

from collections.abc import Iterator

from fleetplan.plans.by_level import pools_of
from fleetplan.plans.plan import Plan
from fleetplan.plans.risk import FutureRisk
from fleetplan.plans.streaming import streaming_words, unlimited_speeds
from fleetplan.plans.words import counted, is_unnamed, listed, money, node_words, share_range
from fleetplan.replica.margin import FOR_SIMULATED_HITS
from fleetplan.reports.day_words import is_against_hourly, share_of_day
from fleetplan.reports.phrases import all_pools, format_words, minimised_words, priced
from fleetplan.reports.sums import racks_used


def choice_words(plan: Plan) -> str:
    pools = all_pools(plan)
    if not pools:
        return ""
    if all(pool.weights == pool.kv_cache == "bf16" for pool in pools):
        return "The model runs uncompressed, in 16 bits."
    formats = {name for pool in pools for name in (pool.weights, pool.kv_cache)} - {"bf16"}
    return f"The model runs compressed, in {listed(sorted(map(format_words, formats)))}."


def expected_cost_words(plan: Plan) -> str:
    assert plan.risk
    average = f"The plan costs {priced(plan, plan.risk.expected_cost)}{minimised_words(plan)}."
    if (saving := plan.risk.base_only_expected_cost - plan.risk.expected_cost) < 1:
        return f"{average} Ordering for the base future alone would do as well."
    return f"{average} Ordering for the base future alone would cost {money(saving)} more."


def future_words(plan: Plan, future: FutureRisk) -> str:
    planned, by = future.planned, f" by {plan.steady.last_period}" if plan.steady else ""
    words = [f"It costs {priced(plan, planned.cost)}{by}"]
    if round(planned.regret):
        words.append(f", or {money(planned.regret)} more than if this future were known in advance")
    if round(planned.unserved_requests):
        words.append(f", with {planned.unserved_requests:,.0f} requests unserved and priced in")
    if round(future.base_only.cost - planned.cost):
        words.append(f". Ordering for the base future would cost {money(future.base_only.cost)}")
    return f"{''.join(words)}."


def runway_words(plan: Plan) -> Iterator[str]:
    if plan.runway and not plan.runway.runs_out:
        yield "The nodes in hand last the whole horizon."
    elif plan.runway and plan.runway.runs_out == plan.periods[0].period:
        yield "The nodes in hand fall short from the start."
    elif plan.runway:
        yield f"The nodes in hand fall short in {plan.runway.runs_out}."
        names = [period.period for period in plan.periods]
        offers: dict[str, list[str]] = {}
        for offer, quarter in plan.runway.order_by.items():
            offers.setdefault(quarter if quarter in names else "", []).append(offer)
        for quarter, due in offers.items():
            yield (
                f"The last quarter to order {listed(due)} for that is {quarter}."
                if quarter
                else f"It is too late for {listed(due)} to arrive by then."
            )


def break_even_use_words(plan: Plan) -> Iterator[str]:
    without_upkeep = {
        (node_type.name, offer.name)
        for node_type in plan.scenario.node_types
        for offer in node_type.offers
        if offer.kind == "buy" and not offer.upkeep_per_node_month
    }
    for offer in plan.break_even:
        needed = (
            f"beats {offer.rent_offer} if a node is needed over {offer.utilisation:.0%} of the time"
        )
        if is_against_hourly(plan, offer):
            needed += f", or {share_of_day(offer.utilisation)}"
        verdict = needed if offer.utilisation < 1 else f"never beats {offer.rent_offer}"
        unpaid = (offer.node_type, offer.offer) in without_upkeep
        caveat = ", with no upkeep_per_node_month counted" if unpaid else ""
        yield f"For {offer.node_type}, {offer.offer} {verdict}{caveat}."


def rack_words(plan: Plan) -> str:
    """How the racks are filled when they are fullest."""
    period = max(plan.periods, key=lambda period: (racks_used(period), period.site_kw))
    loads = [f"{counted(load.count, 'rack')} of {node_words(load.nodes)}" for load in period.racks]
    return f"In {period.period} the owned nodes stand in {listed(loads)}." if loads else ""


def speed_words(plan: Plan) -> Iterator[str]:
    """A sentence for each band with no limit on streaming, with the slowest first."""
    speeds = unlimited_speeds(plan.scenario, plan.periods).items()
    for band, speed in sorted(speeds, key=lambda pair: pair[1].slow_tokens_per_s):
        subject = f"{band} has no limit on streaming"
        if is_unnamed(plan.periods[0].demand_rps):
            subject = "Streaming has no limit"
        yield f"{subject}: {streaming_words(speed)}."


def step_words(plan: Plan) -> Iterator[str]:
    """What the steps from the mean load to the GPUs paid for count as a burst."""
    extras = []
    if any(period.demand_users for period in plan.periods):
        extras.append("what users send beyond their promise")
    if any(band.simulates_cache for band in plan.scenario.bands):
        extras.append("prompts that are computed again after a cache miss")
    if extras:
        yield f"The step for queueing and bursts also holds {listed(extras)}."


def evidence_words(plan: Plan) -> Iterator[str]:
    margins: dict[str, set[float]] = {}
    for pool in (pool for pool in pools_of(plan.periods) if not pool.stated):
        margins.setdefault(pool.evidence, set()).add(pool.margin)
    if margins:
        classes = (f"{kind} (margin {share_range(shares)})" for kind, shares in margins.items())
        yield f"Evidence for the predicted speed: {listed(list(classes))}."
    yield from margin_words(plan)
    yield from stated_words(plan)


def margin_words(plan: Plan) -> Iterator[str]:
    if not (words := margin_cost_words(plan)) or not plan.margin_cost:
        return
    if has_a_costly_margin(plan):
        benchmark = plan.margin_cost.benchmark
        words += f" To shrink this margin, benchmark {benchmark}, and run fleetplan calibrate."
        if any(band.simulates_cache for band in plan.scenario.bands):
            words += f" Up to {FOR_SIMULATED_HITS:.0%} will remain, for simulated prefix hits."
    yield words


def has_a_costly_margin(plan: Plan) -> bool:
    return plan.margin_cost is not None and round(plan.margin_cost.total) > 0


def margin_cost_words(plan: Plan) -> str:
    margins = [pool.margin for pool in pools_of(plan.periods) if not pool.stated]
    if not any(margins) or not plan.margin_cost:
        return ""
    added = priced(plan, plan.margin_cost.total) if has_a_costly_margin(plan) else "nothing"
    cost = "the cost in the base future" if plan.risk else "the cost"
    return f"Allowing for GPUs {share_range(margins)} slower than predicted adds {added} to {cost}."


def stated_words(plan: Plan) -> Iterator[str]:
    for pool in all_pools(plan):
        if pool.stated:
            yield (
                f"{pool.name} is sized on your {pool.stated.rps_per_replica:g} req/s a replica "
                f"(user-stated); the model predicts {pool.stated.predicted_rps_per_replica:.3g}."
            )
