"""What could make a plan wrong, in plain words, the gravest first."""

from collections.abc import Iterator

from fleetplan.plans.by_level import checks_of, pools_of
from fleetplan.plans.cautions import cold_start_minutes, outgrown_periods, with_bad_minutes
from fleetplan.plans.fleet import Pool
from fleetplan.plans.handovers import handover_cautions
from fleetplan.plans.plan import Plan
from fleetplan.plans.users import demand_ratio
from fleetplan.plans.words import counted, listed, money, share_range, value_words, window_words
from fleetplan.reports.day_words import hourly_risk
from fleetplan.reports.formats import Point, sentence, whole
from fleetplan.reports.phrases import all_pools, priced
from fleetplan.reports.sums import order_value
from fleetplan.scenario import Scenario

GRAVE_EXTRAPOLATED_SHARE = 0.25  # of the GPUs; below it, quality and the forecast matter more
MOST_PLACEHOLDERS_NAMED = 6
COMMITMENTS = {"buy": "purchases", "reserve": "reservations"}


def risks_of(plan: Plan) -> list[Point]:
    """The risks, gravest first. There is always one, since every plan is simulated."""
    others = [hourly_risk, _handovers, _quality, _commitment]
    is_grave = _extrapolated_share(plan) >= GRAVE_EXTRAPOLATED_SHARE
    weighed = [_unmeasured, *others] if is_grave else [*others, _unmeasured]
    kinds = (_placeholders, *weighed, _bursts, _failures, _simulated)
    return [risk for kind in kinds for risk in kind(plan)]


def _placeholders(plan: Plan) -> Iterator[Point]:
    if names := list(plan.scenario.placeholders):
        if len(names) > MOST_PLACEHOLDERS_NAMED:
            named = MOST_PLACEHOLDERS_NAMED - 1
            names[named:] = [f"{len(names) - named} more"]
        detail = f"These are still placeholders: {listed(names)}. Do not order on this plan."
        yield Point("Some inputs are made up.", detail)


def _handovers(plan: Plan) -> Iterator[Point]:
    for caution in handover_cautions(plan.scenario, plan.periods):
        detail = f"{sentence(caution.replace('`', ''))}."
        yield Point("Limits may be missed for some minutes each day.", detail)


def _extrapolated_share(plan: Plan) -> float:
    pools = pools_of(plan.periods)
    guessed = sum(pool.gpus for pool in pools if pool.evidence == "extrapolated")
    return guessed and guessed / sum(pool.gpus for pool in pools)


def _unmeasured(plan: Plan) -> Iterator[Point]:
    if share := _extrapolated_share(plan):
        pools = pools_of(plan.periods)
        margins = [pool.margin for pool in pools if pool.evidence == "extrapolated"]
        allowance = f"The plan allows for them to be {share_range(margins)} slower"
        yield Point(
            "The GPUs may be slower than predicted.",
            f"{'All' if share == 1 else f'{max(share, 0.01):.0%}'} of the GPUs do work that "
            "lies beyond the benchmarks that the prediction was checked against. "
            f"{allowance if max(margins) else 'The plan allows no margin for it'}. "
            "Before you commit, run the benchmark that fleetplan export writes on rented nodes.",
        )


def _quality(plan: Plan) -> Iterator[Point]:
    scenario = plan.scenario
    used = {pool.precision for pool in all_pools(plan) if not _runs_as_published(scenario, pool)}
    untested = {precision.name for precision in scenario.precisions if precision.quality is None}
    if used & untested:
        yield Point(
            "Answer quality is untested.",
            "The plan runs a compressed model, and no quality score was given for it. "
            "Test it on your own tasks.",
        )


def _runs_as_published(scenario: Scenario, pool: Pool) -> bool:
    """Whether the model that the user named has these few bits already, as DeepSeek-R1 has."""
    models = (band.model for band in scenario.bands if band.name in pool.bands)
    model = next(models, None) or scenario.model
    stored = model.quantization
    return bool(
        stored and pool.weights == stored.weights and pool.kv_cache in ("bf16", stored.kv_cache)
    )


def _commitment(plan: Plan) -> Iterator[Point]:
    first = plan.periods[0].period
    today = [order for order in plan.orders if order.kind != "rent" and order.period == first]
    kinds = listed(sorted({COMMITMENTS[order.kind] for order in today}))
    fixed = order_value(today)
    binds = f"Today's {kinds} commit {priced(plan, fixed)} whatever the demand. " if fixed else ""
    if plan.risk:
        yield Point("Demand may differ from the forecast.", binds + _futures(plan))
    elif len(plan.periods) > 1 or fixed:
        yield Point(
            "The plan rests on one forecast.",
            f"{_growth(plan)}{binds}Plan again each quarter.",
        )


def _growth(plan: Plan) -> str:
    ratio = demand_ratio(plan.periods[-1], plan.periods[0])
    if ratio is None or round(ratio, 1) == 1:
        return "In it, the peak ends where it starts. "
    return f"It takes the peak to {ratio:,.1f} times today's by {plan.periods[-1].period}. "


def _futures(plan: Plan) -> str:
    assert plan.risk
    futures = plan.risk.futures
    costs = [future.planned.cost for future in futures]
    by = f" by {plan.steady.last_period}" if plan.steady else ""
    least, most = min(costs), max(costs)
    if money(least) == money(most):
        words = f"In each of the {len(futures)} futures the cost{by} is {priced(plan, least)}."
    else:
        words = (
            f"Across the {len(futures)} futures the cost{by} runs from {priced(plan, least)} to "
            f"{money(most)}, and averages {money(plan.risk.expected_cost)}."
        )
    short = max(futures, key=lambda future: future.planned.worst_unserved_share)
    if share := short.planned.worst_unserved_share:
        words += (
            f" In the future called {short.name} ({short.probability:.0%} likely), up to "
            f"{max(share, 0.01):.0%} of a quarter's requests go unserved."
        )
    return words


def _bursts(plan: Plan) -> Iterator[Point]:
    for worst in with_bad_minutes(checks_of(plan.periods))[:1]:
        yield Point(
            "The busiest minutes miss the limits.",
            f"Limits are judged {window_words(worst)}. In its worst minute, {worst.band} reaches "
            f"{value_words(worst.metric, worst.worst_minute)} against a limit of "
            f"{value_words(worst.metric, worst.limit)}.",
        )


def _failures(plan: Plan) -> Iterator[Point]:
    resilience = plan.scenario.resilience
    hours = max(period.uncovered_hours_per_year for period in plan.periods)
    if resilience.lose in ("none", "gpu"):
        detail = (
            f"Expect about {whole(hours)} hours a year with a node down, and slow or no service."
        )
        yield Point("The loss of a node is not covered.", detail)
    elif minutes := cold_start_minutes(plan.periods):
        detail = f"After a failure, limits are missed for {whole(minutes)} minutes or more."
        yield Point("The spare nodes are cold.", detail)
    if outgrown_periods(plan.scenario, plan.periods):
        yield Point(
            "Failures will overlap.",
            f"The plan covers {counted(resilience.count, 'node')} down. At its largest the fleet "
            f"will have more down for about {whole(hours)} hours a year, "
            "and may then be slow at peak.",
        )


def _simulated(plan: Plan) -> Iterator[Point]:
    yield Point(
        "Waiting times are simulated, not measured.",
        "Before you pay, run the benchmark that fleetplan export writes on the real nodes.",
    )
