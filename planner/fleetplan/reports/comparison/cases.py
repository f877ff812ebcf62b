"""Cases in words: a row for each, with its cause, and what the reader needs to follow them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleetplan.plans.like_for_like import SAME_COST
from fleetplan.plans.words import counted, listed, money, order_in_brief, refusal_words
from fleetplan.questions.case_results import TodaysOrder
from fleetplan.questions.causes import nodes_name
from fleetplan.questions.choices import BY_RISK
from fleetplan.questions.comparison import Comparison
from fleetplan.questions.summaries import OptionSummary
from fleetplan.reports import phrases
from fleetplan.reports.comparison.failure import failure_sentence
from fleetplan.reports.comparison.verdict import undecided_leads
from fleetplan.reports.comparison.words import (
    MARGIN_MEANING,
    UNTESTED,
    benchmark_words,
    difference_words,
    like_for_like_cost,
    reversal_words,
    saving_share_words,
)
from fleetplan.reports.formats import Point, sentence
from fleetplan.reports.ledger import apportioned
from fleetplan.reports.sums import PART_NAMES

HEADINGS = ("What if", "Order now", ">Cash", ">Cost", ">Change in cost")


class CaseRow(NamedTuple):
    cells: list[str]
    """Under the `HEADINGS`."""
    remarks: list[Point]


def cases_headline(result: Comparison) -> str:
    today, *cases = result.options
    if not today.cost:
        working = sum(1 for option in cases if option.cost)
        others = f" One can in {working} of {counted(len(cases), 'case')}." if cases else ""
        return f"as it stands, no fleet can do it.{others}"
    if result.by != BY_RISK:
        moved = sum(1 for option in cases if not option.case or option.case.order_moved != 0)
        return f"what to order now changes in {moved} of {counted(len(cases), 'case')}."
    return _risks_headline(cases, result.currency)


def _risks_headline(cases: Sequence[OptionSummary], currency: str) -> str:
    held = {
        option.name: option.case.todays_order
        for option in cases
        if option.case and option.case.todays_order
    }
    unknown = [name for name, order in held.items() if order.outcome == "out of time"]
    if failing := [
        n for n, order in held.items() if order.outcome != "serves" and n not in unknown
    ]:
        return f"today's order does not hold with {listed(failing)}."
    if unknown:
        return f"the time limit came before today's order was tried with {listed(unknown)}."
    words = f"today's order holds in all {len(held)} cases"
    if topped_up := sum(1 for order in held.values() if order.rented_on_top):
        words += f", in {topped_up} of them only with more nodes rented at once"
    if (regret := max(order.extra_cost or 0 for order in held.values())) < SAME_COST:
        return f"{words}."
    return f"{words}. At worst it costs {currency} {money(regret)} more than need be."


def cases_lead(result: Comparison) -> Iterator[str]:
    order = ", and those that move today's order most come first" if result.by == BY_RISK else ""
    yield (
        f"Each row is planned anew{order}. Orders count nodes, which are servers with their GPUs. "
        f"Amounts are in {result.currency}{_span(result.options[0])}."
    )


def case_rows(result: Comparison) -> Iterator[CaseRow]:
    today = result.options[0]
    for option in result.options:
        cells = ["cannot work", "", "", ""]
        if cost := option.cost:
            change = "" if option is today else change_words(option, today)
            cells = [order_now_words(option), money(cost.cash), money(cost.total), change]
        yield CaseRow([option.name, *cells], list(remarks_on(option, result)))


def order_now_words(option: OptionSummary) -> str:
    assert option.case and option.plan
    orders = sorted(option.case.order_now, key=lambda order: order.kind == "rent")
    words = (order_in_brief(order, nodes_name(option.plan.scenario, order)) for order in orders)
    return ", ".join(words) or "nothing"


def change_words(option: OptionSummary, today: OptionSummary) -> str:
    """The difference of the costs as they are shown, so that the row adds up."""
    if not (option.cost and today.cost):
        return ""
    if not (change := round(option.cost.total) - round(today.cost.total)):
        return "none"
    if not today.cost.total:
        return f"{change:+,}"
    sign, share = "+" if change > 0 else "-", abs(change) / today.cost.total
    return f"{change:+,} ({sign}{saving_share_words(share)})"


def remarks_on(option: OptionSummary, result: Comparison) -> Iterator[Point]:
    case, today = option.case, result.options[0]
    assert case
    if not option.cost:
        yield Point("Why", f"{'; '.join(option.reasons)}.")
    if case.cause:
        yield Point("Why", " ".join([case.cause, *_parts_words(option, today)]))
    if option is not today and option.like_for_like:
        yield Point("Like for like", " ".join(_like_for_like_words(option, result)))
    if option.failure:
        yield Point("If it fails", failure_sentence(option))
    if refusals := refusal_words(option.checks):
        yield Point("Refused", " ".join(refusals))
    if case.todays_order and option.cost:
        yield Point("Today's order", _todays_order_words(option, case.todays_order))


def risk_sources(result: Comparison) -> Iterator[tuple[str, str, str]]:
    """For each case of `--by risk`: its name, the source of its size, and its `--if` text."""
    for option in result.options:
        if option.case and option.case.source and option.case.text:
            yield option.name, f"{option.case.source}.", option.case.text


def cases_notes(result: Comparison) -> Iterator[str]:
    plans = [option.plan for option in result.options if option.plan and option.cost]
    yield from (f"Not asked, {words}." for words in result.unasked)
    if not plans:
        return
    yield "Cash is what leaves the bank. Cost spreads a purchase over its life, and is discounted."
    if any(plan.risk or plan.steady for plan in plans):
        yield (
            "The table is of the base forecast's quarters. Orders are chosen for any other futures "
            "and later quarters too, and those count in the extra cost of today's order."
        )
    if result.by == BY_RISK:
        yield "Today's order holds if the case can still be served once that order is placed."
    if kept := [option for option in result.options if option.case and option.case.keeps_precision]:
        used = listed(sorted({pool.precision for option in kept for pool in option.pools}))
        yield (
            f"The cases keep the plan's precision, {used}, unless one changes the model, the "
            "engine or the GPUs, or has no fleet in it."
        )
    if result.options[0].like_for_like:
        yield MARGIN_MEANING
    yield "Every fleet is simulated."


def _span(today: OptionSummary) -> str:
    return f", for {phrases.span_words(today.plan)}" if today.plan and today.cost else ""


def _parts_words(option: OptionSummary, today: OptionSummary) -> Iterator[str]:
    assert option.case and option.cost and option.plan and today.cost and today.plan
    parts = option.case.cost_change_by_part
    amounts = apportioned([*parts.values()], round(option.cost.total) - round(today.cost.total))
    shown = sorted(zip(parts, amounts, strict=True), key=lambda pair: -abs(pair[1]))
    names = {part: name.lower() for part, name in PART_NAMES.items()}
    if any(order.kind == "reserve" for order in (*option.plan.orders, *today.plan.orders)):
        names["rent"] = "rent and reservations"
    if words := [f"{names[part]} {amount:+,}" for part, amount in shown if amount]:
        yield f"{sentence(', '.join(words))}."


def _like_for_like_words(option: OptionSummary, result: Comparison) -> Iterator[str]:
    assert option.like_for_like
    cost, todays = like_for_like_cost(option), like_for_like_cost(result.options[0])
    lead = f"With both at one margin of {option.like_for_like.margin:.0%},"
    if cost is None or todays is None:
        yield f"{lead} {'it' if cost is None else 'the plan'} has no fleet."
    else:
        yield f"{lead} it costs {difference_words(cost, todays)} the plan."
    undecided = [
        lead for lead in undecided_leads(result) if option.name in (lead.cheaper, lead.dearer)
    ]
    yield from (f"It is undecided. {reversal_words(lead)}" for lead in undecided)
    yield from benchmark_words(undecided)
    if result.is_untested and not undecided:
        yield UNTESTED


def _todays_order_words(option: OptionSummary, held: TodaysOrder) -> str:
    assert option.plan
    match held.outcome:
        case "cannot serve":
            return "Does not hold: once it is placed, no further orders can serve this case."
        case "arrives too late":
            return "Does not hold: it would arrive after the forecast ends."
        case "out of time":
            return "Not known: raise --time-limit."
    more = [
        f"{order.count:,} more {nodes_name(option.plan.scenario, order)}"
        + (" by the hour" if order.hourly else "")
        for order in held.rented_on_top
    ]
    words = f"Holds if you also rent {listed(more)} at once" if more else "Holds"
    if (extra_cost := held.extra_cost or 0) < SAME_COST:
        return f"{words}, at no extra cost."
    return f"{words}, and costs {money(extra_cost)} more than this row's orders."
