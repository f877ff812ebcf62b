"""The bars and the large figures of a comparison's page."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fleetplan.plans.plan import Plan
from fleetplan.plans.words import counted, money, share_range
from fleetplan.questions.choices import BY_PRECISION
from fleetplan.questions.comparison import Comparison
from fleetplan.questions.summaries import OptionSummary
from fleetplan.reports.charts import Bar, Mark
from fleetplan.reports.comparison.cases import change_words
from fleetplan.reports.comparison.verdict import main_pair, undecided_leads
from fleetplan.reports.comparison.words import (
    difference_words,
    is_planned_alike,
    like_for_like_cost,
    status_words,
)
from fleetplan.reports.day_words import fleet_words
from fleetplan.reports.formats import percent

CostOf = Callable[[OptionSummary], float | None]


class Chart(NamedTuple):
    title: str
    note: str
    bars: list[Bar]


class Figure(NamedTuple):
    title: str
    amount: str
    meaning: str


def charts_of(result: Comparison) -> Iterator[Chart]:
    """Charts of money share one scale, so that their bars can be set against each other."""
    costs = [
        cost
        for option in result.options
        for cost in (option.price, like_for_like_cost(option))
        if cost
    ]
    if not costs:
        return
    if result.is_of_cases:
        note = "Orange is what a case adds, and hatching what it saves."
        yield Chart(f"Cost ({result.currency})", note, list(_case_bars(result.options)))
        return
    if (margin := _one_margin(result)) is not None:
        note = f"Each allows for GPUs {margin:.0%} slower than predicted."
        bars = _cost_bars(result, like_for_like_cost, max(costs), lambda _: "")
        yield Chart(f"Cost like for like ({result.currency})", note, bars)
    note = "Each allows for more, where less was measured."
    bars = _cost_bars(result, lambda option: option.price, max(costs), _fleet_words)
    yield Chart(f"Cost as planned ({result.currency})", "" if margin is None else note, bars)


def figures_of(result: Comparison) -> Iterator[Figure]:
    """What the leader saves on the baseline or the next option, and at what quality."""
    leader, other = (None if result.is_of_cases else main_pair(result)) or (None, None)
    if not (leader and leader.plan and other):
        return
    pair = {leader.name, other.name}
    is_in_doubt = any(pair == {lead.cheaper, lead.dearer} for lead in undecided_leads(result))
    doubt = " That is undecided." if is_in_doubt else ""
    kinds: dict[str, CostOf] = {
        "Like for like": like_for_like_cost,
        "As planned": lambda option: option.price,
    }
    if is_planned_alike([leader, other]):
        kinds = {"Cost": like_for_like_cost}
    for title, cost_of in kinds.items():
        if (cost := cost_of(leader)) is not None and (others := cost_of(other)):
            saving = round(others) - round(cost)
            amount = f"{result.currency} {money(abs(saving))} {'less' if saving > 0 else 'more'}"
            words = f"{leader.name} costs {difference_words(cost, others)} {other.name}"
            meaning = f"{words}, {_span_words(leader.plan)}.{doubt}"
            yield Figure(title, amount if saving else "The same", meaning)
    if result.by == BY_PRECISION and leader.quality != 1:
        yield _quality_figure(leader)


def _quality_figure(option: OptionSummary) -> Figure:
    if option.quality is None:
        words = f"{option.name} has no score. Test its answers on your own tasks."
        return Figure("Quality", "Not stated", words)
    words = f"The score stated for {option.name}, as a share of that in 16 bits."
    return Figure("Quality", percent(option.quality), words)


def _span_words(plan: Plan) -> str:
    if plan.steady:
        return f"up to {plan.steady.last_period}"
    return f"over {counted(len(plan.periods), 'quarter')}"


def _one_margin(result: Comparison) -> float | None:
    """The margin of comparison, or None where its figures would only repeat those as planned."""
    alike = next((option.like_for_like for option in result.options if option.like_for_like), None)
    return alike.margin if alike and not is_planned_alike(result.options) else None


def _cost_bars(
    result: Comparison, cost_of: CostOf, most: float, detail: Callable[[OptionSummary], str]
) -> list[Bar]:
    bars = []
    for option in result.options:
        status = status_words(option)
        if (cost := cost_of(option)) is None:
            bars.append(Bar(option.name, "", [], status or "no fleet"))
            continue
        colour = "grey" if status else "blue" if option.name in result.order[:1] else "pale"
        value = f"{money(cost)}, {status}" if status else money(cost)
        bars.append(Bar(option.name, detail(option), [Mark("", 100 * cost / most, colour)], value))
    return bars


def _fleet_words(option: OptionSummary) -> str:
    margin = f", margin {share_range(option.margins)}" if option.margins else ""
    return f"{fleet_words(option.nodes, option.hourly_nodes)}{margin}"


def _case_bars(options: Sequence[OptionSummary]) -> Iterator[Bar]:
    today = options[0]
    most = max((option.cost.total for option in options if option.cost), default=0) or 1
    for option in options:
        if not option.cost:
            yield Bar(option.name, "", [], "cannot work")
            continue
        cost, todays = option.cost.total, (today.cost or option.cost).total
        sizes = {"pale": min(cost, todays), "orange": cost - todays, "saved": todays - cost}
        if option is today:
            sizes = {"blue": cost}
        pieces = [Mark("", 100 * size / most, colour) for colour, size in sizes.items() if size > 0]
        change = "" if option is today else change_words(option, today)
        if option is not today and today.cost and round(cost) == round(todays):
            change = "no change"
        yield Bar(option.name, "", pieces, ": ".join(filter(None, (money(cost), change))))
