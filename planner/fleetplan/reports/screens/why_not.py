"""Why the plan does not make another choice."""

from collections.abc import Iterator

from fleetplan.plans.like_for_like import SAME_COST
from fleetplan.plans.words import counted, listed, money
from fleetplan.questions.explanation import Explanation
from fleetplan.questions.ranking import Lead
from fleetplan.questions.summaries import OptionSummary
from fleetplan.replica import Parallelism
from fleetplan.reports.comparison.causes import difference_causes
from fleetplan.reports.comparison.words import (
    MARGIN_MEANING,
    UNTESTED,
    avoided_margin_words,
    benchmark_words,
    cost_words,
    horizon_words,
    like_for_like_cost,
    obstacle_words,
    order_words,
    reversal_words,
)
from fleetplan.reports.day_words import fleet_words
from fleetplan.reports.terminal import say_wrapped

MOST_REJECTIONS_LISTED = 3


def show_why_not(result: Explanation) -> None:
    plan = result.planned
    cost = f"{result.currency} {money(plan.expected_cost or 0)}"
    say_wrapped(f"{result.name}: the plan costs {cost}, with {_fleet_words(plan)}.")
    if any(option.price is not None for option in result.why_not):
        say_wrapped(
            f"{horizon_words([plan])} Fleets are counted in nodes, or servers. {MARGIN_MEANING}"
        )
    leads = result.ranking.leads if result.ranking else ()
    for option in result.why_not:
        undecided = [
            lead
            for lead in leads
            if not lead.survives and option.name in (lead.cheaper, lead.dearer)
        ]
        say_wrapped(f"\nWhy not {option.name}? {_verdict(option, result, undecided)}", "bold")
        for line in filter(None, _reasons(option, result, undecided)):
            say_wrapped(line)


def _verdict(option: OptionSummary, result: Explanation, undecided: list[Lead]) -> str:
    if option.cost_if_allowed is not None:
        return "Its quality is not stated." if option.quality is None else "It is below the floor."
    if undecided:
        return "It is undecided."
    if not option.cost:
        return "It cannot work." if option.cost_if_passed_over is None else "Renting costs less."
    saving = (like_for_like_cost(result.planned) or 0) - (like_for_like_cost(option) or 0)
    as_planned = option.saving.total if option.saving else 0
    if max(saving, as_planned) >= SAME_COST:
        words = "It would cost less: allow it in the scenario, or plan with a smaller --gap."
    elif saving <= -SAME_COST:
        words = "It costs more."
    elif as_planned <= -SAME_COST:
        words = "It costs the same at one margin, and more as planned."
    else:
        words = "It costs the same."
    return f"{words} {UNTESTED}" if result.is_untested else words


def _reasons(option: OptionSummary, result: Explanation, undecided: list[Lead]) -> Iterator[str]:
    plan, currency = result.planned, result.currency
    if option.price is None and option.cost_if_passed_over is None:
        yield from (f"- {reason}." for reason in option.reasons)
    else:
        yield " ".join(obstacle_words(option, currency))
    if option.price is not None or undecided:
        yield " ".join(cost_words(option, plan, currency))
    yield from avoided_margin_words(option)
    yield from map(reversal_words, undecided)
    yield from benchmark_words(undecided)
    if option.cost:
        yield " ".join(_order_words(option, currency))
        source = difference_causes(option, plan, currency)
        yield " ".join([f"As planned, it takes {_fleet_words(option)}.", *source])
        yield from _rejections(option)


def _order_words(option: OptionSummary, currency: str) -> Iterator[str]:
    """The first order, cash and payback of an option that commits to anything."""
    if not (
        option.plan and option.cost and any(order.kind != "rent" for order in option.plan.orders)
    ):
        return
    first = listed(order_words(option.first_orders))
    cash = f"{currency} {money(option.cost.cash)}"
    yield f"It would first {first}, in {option.first_orders[0].period}, and take {cash} in cash."
    if option.payback and option.payback.period:
        yield f"Against renting alone, it pays back in {option.payback.period}."
    elif option.payback:
        yield "Against renting alone, it never pays back."


def _fleet_words(option: OptionSummary) -> str:
    sizes = sorted({pool.replica_gpus for pool in option.pools})
    gpus = "1 GPU" if sizes == [1] else f"{' or '.join(map(str, sizes))} GPUs"
    precisions = listed(sorted({pool.precision for pool in option.pools}))
    runs = f", running the model in {precisions} with {gpus} for each copy" if option.pools else ""
    return f"{fleet_words(option.nodes, option.hourly_nodes)} in {option.period}{runs}"


def _rejections(option: OptionSummary) -> Iterator[str]:
    """The configurations that were rejected in the precisions that the option uses."""
    used = {pool.precision for pool in option.pools}
    rejected = [rejection for rejection in option.rejected if rejection.precision in used]
    for rejection in rejected[:MOST_REJECTIONS_LISTED]:
        size = f"{counted(rejection.parallelism.gpus, 'GPU')} a copy"
        if rejection.parallelism != Parallelism(rejection.tp):
            size += f" ({rejection.parallelism})"
        bands = ", ".join(rejection.bands)
        yield f"- Not {rejection.node_type} with {size} for {bands}: {rejection.reason}."
    if more := len(rejected[MOST_REJECTIONS_LISTED:]):
        yield f"- And {counted(more, 'more rejection')}, which --json lists."
