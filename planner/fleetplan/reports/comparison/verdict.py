"""What a comparison decides, and what it leaves undecided."""

from collections.abc import Iterator

from fleetplan.plans.like_for_like import SAME_COST
from fleetplan.plans.words import listed
from fleetplan.questions.choices import BY_OFFER
from fleetplan.questions.comparison import Comparison
from fleetplan.questions.ranking import Lead
from fleetplan.questions.summaries import OptionSummary
from fleetplan.questions.supply_choices import BEST_MIX
from fleetplan.reports.comparison.words import (
    MARGIN_MEANING,
    UNTESTED,
    benchmark_words,
    cost_words,
    has_several_spans,
    like_for_like_cost,
    reversal_words,
)


def undecided_leads(result: Comparison) -> list[Lead]:
    return [lead for lead in result.ranking.leads if not lead.survives] if result.ranking else []


def headline(result: Comparison) -> str:
    if not result.order:
        if result.cheapest:
            return "no offer can do it alone, but a mix can."
        is_priced = any(option.cost_if_allowed is not None for option in result.options)
        return "no option may be chosen." if is_priced else "no option can work."
    leader, *others = result.order
    if rivals := [lead.dearer for lead in undecided_leads(result) if lead.cheaper == leader]:
        return f"it is undecided between {listed([leader, *rivals])}."
    noun = "offer" if result.by == BY_OFFER else "option"
    if not others:
        return f"{leader} is the only {noun}{' that can be chosen' if result.options[1:] else ''}."
    named = {option.name: option for option in result.options}
    first = named[leader]
    if tied := [
        name
        for name in others
        if _is_same(like_for_like_cost(named[name]), like_for_like_cost(first))
    ]:
        words = f"{listed([leader, *tied])} are equally cheap"
        if not all(_is_same(named[name].price, first.price) for name in tied):
            words += " at one margin"
    elif result.is_untested:
        words = f"{leader} is ahead"
    else:
        words = f"{leader} is {'the cheapest offer' if result.by == BY_OFFER else 'cheapest'}"
    return f"{words}; {UNTESTED}" if result.is_untested else f"{words}."


def main_pair(result: Comparison) -> tuple[OptionSummary, OptionSummary | None] | None:
    """The leader, with the baseline; or, where it is the baseline, with the next in order."""
    named = {option.name: option for option in result.options}
    if not (leader := result.order[0] if result.order else result.cheapest):
        return None
    others = (name for name in (result.baseline, *result.order) if name and name != leader)
    return named[leader], named.get(next(others, ""))


def lead_words(result: Comparison) -> Iterator[str]:
    if not (pair := main_pair(result)):
        return
    leader, other = pair
    yield " ".join([*cost_words(leader, other, result.currency), MARGIN_MEANING])
    if has_several_spans(option.plan for option in result.options if option.plan and option.cost):
        yield "The options cover different numbers of quarters, so a lower cost is no saving."
    for mix in result.options:
        if result.by == BY_OFFER and mix.name == BEST_MIX and mix.cost and mix is not leader:
            yield _mix_words(mix, leader, result.currency)


def ranking_words(result: Comparison) -> Iterator[str]:
    undecided, leader = undecided_leads(result), result.order[:1]
    first = [lead for lead in undecided if lead.cheaper in leader]
    if first:
        yield reversal_words(min(first, key=lambda lead: lead.dearer_without_margin))
    elif result.ranking and not result.is_untested:
        yield _decided_words(result, "First place" if undecided else "The ranking")
    if behind := [
        f"{lead.cheaper} against {lead.dearer}" for lead in undecided if lead not in first
    ]:
        yield f"Further down, these are undecided: {'; '.join(behind)}."
    yield from benchmark_words(first or undecided)


def _decided_words(result: Comparison, subject: str) -> str:
    plans = [option.plan for option in result.options if option.plan]
    if any(plan.scenario.headroom.performance != "auto" for plan in plans):
        return "The scenario fixes headroom.performance, so no option's own error is tested."
    return f"{subject} holds even if an error in the predicted speeds favours the dearer options."


def _mix_words(mix: OptionSummary, leader: OptionSummary, currency: str) -> str:
    if _is_same(like_for_like_cost(mix), like_for_like_cost(leader)) and _is_same(
        mix.price, leader.price
    ):
        return "Mixing it with other offers saves nothing."
    return " ".join(["Offers can also be mixed.", *cost_words(mix, leader, currency)])


def _is_same(cost: float | None, other: float | None) -> bool:
    return cost is not None and other is not None and abs(cost - other) < SAME_COST
