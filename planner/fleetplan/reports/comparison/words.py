"""The sentences that a comparison and `--why-not` share."""

from collections.abc import Iterable, Iterator, Sequence

from fleetplan.plans.fleet import Check
from fleetplan.plans.like_for_like import SAME_COST
from fleetplan.plans.money import Order
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import counted, listed, money, order_in_brief, share_range
from fleetplan.questions.ranking import Lead
from fleetplan.questions.relaxations import Relaxation
from fleetplan.questions.summaries import OptionSummary
from fleetplan.scenario.horizon import steady_quarters

MARGIN_MEANING = "A margin is how much slower than predicted the GPUs are taken to be."
UNTESTED = "--quick did not test whether an error in the predicted speeds could reverse that."
LEAST_WHOLE_PERCENT = 0.01
WAITS = {
    "ttft_ms": "wait for the first token",
    "tpot_ms": "wait for each later token",
    "itl_ms": "pause between tokens",
    "e2e_ms": "wait for the whole reply",
    "error_rate": "share of requests refused",
    "mean_reply_ms": "mean wait for the whole reply",
}
BOTTLENECKS = {
    "cache": "memory",
    "prefill compute": "reading prompts",
    "decode bandwidth": "writing replies",
    "interconnect": "the links between GPUs",
    "queueing": "bursts",
}


def wait_words(check: Check | Relaxation) -> str:
    words = WAITS[check.metric]
    return words if check.percentile is None else f"{words} (for {check.percentile:g}%)"


def copies_words(replicas: int, gpus: int) -> str:
    if replicas == 1:
        return f"1 copy of the model on {counted(gpus, 'GPU')}"
    return f"{replicas:,} copies of the model on {counted(gpus, 'GPU')} each"


def like_for_like_cost(option: OptionSummary) -> float | None:
    """The cost at one margin; or as planned, where the margin is itself what is compared."""
    return option.like_for_like.expected_cost if option.like_for_like else option.price


def is_planned_alike(options: Iterable[OptionSummary]) -> bool:
    """Whether the figures at one margin would only repeat those as planned."""
    return all(
        not option.like_for_like
        or (
            set(option.margins) <= {option.like_for_like.margin}
            and like_for_like_cost(option) == option.price
        )
        for option in options
    )


def cost_words(option: OptionSummary, other: OptionSummary | None, currency: str) -> Iterator[str]:
    """What `option` costs beside the `other`: first at one margin, and then as planned."""

    def beside(cost: float | None, others: float | None) -> str:
        if cost is None:
            return _unpriced_words(option)
        words = f"{option.name} costs {currency} {money(cost)}"
        if other is None:
            return words
        if others is None:
            return f"{words}, and {_unpriced_words(other)}"
        return f"{words}, {difference_words(cost, others)} {other.name}"

    pair = [option, other] if other else [option]
    if option.like_for_like:
        alike = beside(like_for_like_cost(option), like_for_like_cost(other) if other else None)
        yield f"Like for like, at one margin of {option.like_for_like.margin:.0%}, {alike}."
        if is_planned_alike(pair):
            return
    ranges = {member.name: share_range(member.margins) for member in pair if member.margins}
    margins = listed([f"{shares} for {name}" for name, shares in ranges.items()])
    if len(alike_ranges := set(ranges.values())) == 1 < len(ranges):
        margins = f"{alike_ranges.pop()} for both"
    planned = beside(option.price, other.price if other else None)
    yield f"As planned, with a margin of {margins}, {planned}." if margins else f"{planned}."


def difference_words(cost: float, other: float) -> str:
    if abs(cost - other) < SAME_COST:
        return "the same as"
    share = f" ({saving_share_words(abs(cost / other - 1))})" if other else ""
    return (
        f"{money(abs(round(cost) - round(other)))}{share} {'more' if cost > other else 'less'} than"
    )


def saving_share_words(share: float) -> str:
    return f"{share:.0%}" if abs(share) >= LEAST_WHOLE_PERCENT else f"{share:.1%}"


def _unpriced_words(option: OptionSummary) -> str:
    if option.cost_if_passed_over is None:
        return f"{option.name} has no fleet"
    return f"{option.name} is not worth taking"


def horizon_words(options: Iterable[OptionSummary]) -> str:
    """The quarters that the costs are for."""
    plans = [option.plan for option in options if option.plan and option.plan.cost]
    if has_several_spans(plans):
        return "Costs are for horizons that differ."
    quarters = counted(len(plans[0].periods), "quarter")
    if not (steady := plans[0].steady):
        return f"Costs are for {quarters}."
    return (
        f"Costs run to {steady.last_period}, with demand steady after the forecast. "
        f"Cash and the cost of tokens are for the forecast's {quarters}."
    )


def has_several_spans(plans: Iterable[Plan]) -> bool:
    return len({len(plan.periods) + steady_quarters(plan.scenario) for plan in plans}) > 1


def reversal_words(lead: Lead) -> str:
    most = lead.cheaper_with_margin
    worst = "may have no fleet" if most is None else f"may cost as much as {money(most)}"
    return (
        f"An error in the predicted speeds could reverse which is cheaper: {lead.cheaper} {worst}, "
        f"and {lead.dearer} may cost as little as {money(lead.dearer_without_margin)}."
    )


def benchmark_words(leads: Sequence[Lead]) -> Iterator[str]:
    benchmarks = list(dict.fromkeys(benchmark for lead in leads for benchmark in lead.benchmarks))
    if benchmarks:
        what = "these" if benchmarks[1:] else "this"
        yield f"To decide, measure {what} and give the results to fleetplan calibrate:"
        yield from (f"- {benchmark}." for benchmark in benchmarks)
        yield "The number after TP, times any after PP or DP, is the GPUs of one copy of the model."


def status_words(option: OptionSummary) -> str | None:
    """Why it is not ranked, in a few words."""
    if option.cost:
        return None
    if option.cost_if_allowed is not None:
        return "quality not stated" if option.quality is None else "below the floor"
    return "cannot work" if option.cost_if_passed_over is None else "not worth taking"


def obstacle_words(option: OptionSummary, currency: str) -> Iterator[str]:
    """Why it cannot work, may not be chosen, or would not be."""
    reasons = "; ".join(option.reasons)
    if (instead := option.cost_if_passed_over) is not None:
        yield (
            f"The planner would rather rent everything, for {currency} {money(instead)} as "
            f"planned, than choose {option.name}."
        )
        if option.cost:
            yield "Its figures are for taking it anyway, and renting only until it arrives."
        elif reasons:
            yield f"Nor can it do the job if renting stops when it arrives: {reasons}."
    elif option.cost_if_allowed is not None:
        why = "states no quality" if option.quality is None else "is below the floor for quality"
        yield f"{option.name} {why}, so it is priced but cannot be chosen: {reasons}."
    elif not option.cost:
        yield f"{option.name} cannot work: {reasons}."


def avoided_margin_words(option: OptionSummary) -> Iterator[str]:
    """Why an option can cost more as planned, although its pools have no wider margin."""
    alike, cost = option.like_for_like, like_for_like_cost(option)
    if not (alike and cost and option.price and option.margins):
        return
    if max(option.margins) <= alike.margin and option.price >= cost + SAME_COST:
        yield f"As planned, {option.name} avoids a cheaper set-up that would need a wider margin."


def order_words(orders: Sequence[Order]) -> list[str]:
    commitments_first = sorted(orders, key=lambda order: order.kind == "rent")
    return [order_in_brief(order, order.node_type) for order in commitments_first]
