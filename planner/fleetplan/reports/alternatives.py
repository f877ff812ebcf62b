"""What a plan is weighed against, in words: its rival, renting and one node type."""

import shlex
from collections.abc import Iterator

from fleetplan.plans.plan import Alternative, Plan
from fleetplan.plans.verdict import LikeForLike, Renting, Rival, Variation, Verdict
from fleetplan.plans.words import listed, money
from fleetplan.reports.formats import Point, percent, sentence
from fleetplan.reports.limits import stated_limits
from fleetplan.reports.orders import commitments_of, schedule_words
from fleetplan.reports.phrases import LEAST_GAP_SHOWN, minimised_words, priced
from fleetplan.reports.precisions import FAIR_COMPARISON, option_words

PROVED_GAP = 1e-6  # Below it, a gap is the solver's rounding.
BENCHMARK_TERMS = (
    "A replica is one copy of the model. TP counts its GPUs, its token budget is the most that it "
    "takes in one step, and requests in flight are those that it is serving."
)
NOT_WORKED_OUT = "The alternatives were not worked out. Plan again with a longer --time-limit."


def best_alternative(plan: Plan) -> Iterator[Point]:
    verdict = plan.verdict or Verdict()
    if _lacks_its_verdict(plan):
        yield Point("Best alternative", NOT_WORKED_OUT)
    elif verdict.rival:
        words = _rival_words(plan, verdict.rival)
        if verdict.renting and _is_to_rent(verdict):
            words = f"It is renting alone. {words} {_payback_words(plan, verdict.renting)}"
        yield Point("Best alternative", words.strip())
    elif option := next_precision(plan):
        yield Point("Best alternative", _precision_words(plan, option))


def renting_alone(plan: Plan) -> Iterator[Point]:
    """Where it is the best alternative, it has been given already."""
    if plan.verdict and plan.verdict.renting and not _is_to_rent(plan.verdict):
        yield Point("Renting alone", _renting_words(plan, plan.verdict.renting))


def one_node_type(plan: Plan) -> Iterator[Point]:
    if plan.verdict and (alone := plan.verdict.one_node_type):
        flags = shlex.join(word for setting in alone.settings for word in ("--set", setting))
        yield Point(
            "One node type",
            f"A fleet of {alone.node_type} alone is simpler to run. "
            f"{_totals_words(plan, alone.variation, 'It')} To plan it, add:\n{flags}",
        )


def deciding_benchmark(plan: Plan) -> Iterator[Point]:
    if (alike := _undecided(plan)) and alike.benchmark:
        yield Point("To decide it", f"Benchmark {alike.benchmark}. {BENCHMARK_TERMS}")


def undecided_words(plan: Plan) -> str:
    """What must follow the claim that a plan is the cheapest."""
    return "But the choice of hardware is undecided." if _undecided(plan) else ""


def _undecided(plan: Plan) -> LikeForLike | None:
    alike = plan.verdict.rival.like_for_like if plan.verdict and plan.verdict.rival else None
    return alike if alike and not alike.is_decided else None


def next_precision(plan: Plan) -> Alternative | None:
    """The next cheapest precision, which is the best alternative where there is no other offer."""
    verdict = plan.verdict or Verdict()
    if _lacks_its_verdict(plan) or verdict.rival or verdict.one_node_type:
        return None
    others = [
        alternative
        for alternative in plan.alternatives
        if alternative.total and not (alternative.chosen or alternative.reason)
    ]
    return min(others, key=lambda pool: pool.total or 0, default=None)


def _lacks_its_verdict(plan: Plan) -> bool:
    return plan.verdict is None and not plan.is_of_first_release


def _precision_words(plan: Plan, option: Alternative) -> str:
    return (
        f"Running the model in {option_words(plan, option)} costs "
        f"{priced(plan, option.total or 0)}{minimised_words(plan)}. {FAIR_COMPARISON}"
    )


def _is_to_rent(verdict: Verdict) -> bool:
    rival, renting = (
        found.variation if found else None for found in (verdict.rival, verdict.renting)
    )
    return rival is not None and renting is not None and rival.orders == renting.orders


def _rival_words(plan: Plan, rival: Rival) -> str:
    without = f"the {rival.offer} offer for {rival.node_type}"
    if not rival.variation:
        return f"Without {without}, {_none_found_words(plan)}."
    course = f"Without {without}, {schedule_words(plan, rival.variation.orders)}."
    if not rival.like_for_like:
        return f"{course} {_totals_words(plan, rival.variation, 'That')}"
    planned = _totals_words(plan, rival.variation, "With the margin that its own GPUs need, it")
    words = f"{course} {_like_for_like_words(plan, rival.like_for_like)} {planned}"
    if rival.like_for_like.is_decided:
        return words
    return f"The choice is undecided: an error in the predicted speeds could reverse it. {words}"


def _none_found_words(plan: Plan) -> str:
    """The search does not say what stood in the way, so all that may have is named."""
    last = plan.steady.last_period if plan.steady else plan.periods[-1].period
    words = f"no plan was found that serves the traffic through {last} within the lead times"
    if limits := stated_limits(plan.scenario):
        return f"{words} and your limits ({listed(limits)})"
    return words


def _like_for_like_words(plan: Plan, alike: LikeForLike) -> str:
    return (
        f"If both allow for GPUs {percent(alike.margin)} slower than predicted, "
        f"that costs {priced(plan, alike.rival_total)} against this plan's "
        f"{money(alike.total)}{minimised_words(plan)}."
    )


def _renting_words(plan: Plan, renting: Renting) -> str:
    if not renting.variation:
        return f"{sentence(_none_found_words(plan))}."
    course = sentence(schedule_words(plan, renting.variation.orders))
    totals = _totals_words(plan, renting.variation, "That")
    return f"{course}. {totals} {_payback_words(plan, renting)}".strip()


def _payback_words(plan: Plan, renting: Renting) -> str:
    if not any(order.kind == "buy" for order in commitments_of(plan.orders)):
        return ""
    if not (quarter := renting.payback_period):
        return "Buying does not pay back before the nodes retire."
    if quarter in (period.period for period in plan.periods):
        return f"Buying pays back in {quarter}, when renting would have taken as much cash."
    return f"Buying pays back in {quarter}, if demand stays at its last level."


def _totals_words(plan: Plan, variation: Variation, subject: str) -> str:
    """Its totals are those of the plan's own quarters and base future. What is minimised may be
    wider, and then has a sentence of its own."""
    assert plan.cost
    more = _difference_words(round(variation.total) - round(plan.cost.total))
    base = ", in the base future" if plan.risk else ""
    words = (
        f"{subject} costs {priced(plan, variation.total)} ({more}) "
        f"and takes {money(variation.cash)} in cash{base}."
    )
    if wider := minimised_words(plan):
        words += f" {sentence(wider.strip())}, it costs {_difference_words(variation.extra_cost)}."
    if variation.gap > PROVED_GAP:
        least = max(variation.gap, LEAST_GAP_SHOWN)
        words += f" A longer search may find up to {least:.1%} less."
    return words


def _difference_words(amount: float) -> str:
    if not round(amount):
        return "the same"
    return f"{money(abs(amount))} {'more' if amount > 0 else 'less'}"
