"""The rows of a comparison, with a column for each option."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from fleetplan.plans.drafts import speculating
from fleetplan.plans.words import (
    from_to,
    hit_words,
    money,
    share_range,
)
from fleetplan.questions.comparison import Comparison
from fleetplan.questions.summaries import OptionSummary
from fleetplan.reports import phrases
from fleetplan.reports.comparison.verdict import undecided_leads
from fleetplan.reports.comparison.waits import MOST_LIMITS_LISTED, wait_rows
from fleetplan.reports.comparison.words import (
    is_planned_alike,
    like_for_like_cost,
    order_words,
    saving_share_words,
    status_words,
)
from fleetplan.reports.day_words import fleet_words
from fleetplan.reports.formats import figure, percent, unit_price
from fleetplan.reports.speculation import drafts_words

ANYWHERE, IN_HOST_MEMORY = range(2)  # the places in a pool's `hit_rates`

Row = tuple[str, Callable[[OptionSummary], str]]  # a label, and how an option's cell is written


def comparison_rows(result: Comparison, options: Sequence[OptionSummary]) -> Iterator[list[str]]:
    """The table's cells for some of the options. Which rows there are depends on them all."""
    for label, cell in _cost_rows(result):
        yield [label, *map(cell, options)]
    for label, cell in (*_money_rows(result), *_fleet_rows(result), *_user_rows(result)):
        yield [label, *("" if option.price is None else cell(option) for option in options)]
    yield from wait_rows(result, options)


def _cost_rows(result: Comparison) -> Iterator[Row]:
    cost = (
        "Expected cost"
        if any(option.plan and option.plan.risk for option in result.options)
        else "Cost"
    )
    named = {option.name: option for option in result.options}
    baseline = named[result.baseline] if result.baseline and len(named) > 1 else None
    alike = next((option.like_for_like for option in result.options if option.like_for_like), None)
    if alike and not is_planned_alike(result.options):
        yield (
            f"{cost}, all at {alike.margin:.0%} margin",
            lambda option: _cost_words(option, like_for_like_cost(option)),
        )
        yield "  Saving", partial(_saving_words, baseline, like_for_like_cost)
        cost += " as planned"
    yield f"{cost} ({result.currency})", lambda option: _cost_words(option, option.price)
    yield "  Saving", partial(_saving_words, baseline, lambda option: option.price)
    yield "  Margin", lambda option: share_range(option.margins) if option.margins else ""
    yield "Note", partial(_note_words, result)


def _money_rows(result: Comparison) -> Iterator[Row]:
    plans = [option.plan for option in result.options if option.plan]
    if any(plan.cost and abs(plan.cost.cash - plan.minimised_cost) >= 1 for plan in plans):
        yield (
            "Cash",
            lambda option: money(option.plan.cost.cash) if option.plan and option.plan.cost else "",
        )
    if any(plan.cost and plan.cost.committed_after_horizon for plan in plans):
        yield "  Still owed after that", _owed_words
    if any(option.saving and option.saving.gpus_freed for option in result.options):
        yield (
            "Cash avoided",
            lambda option: money(option.saving.cash_avoided) if option.saving else "",
        )
        yield "GPUs freed, already paid for", _freed_words
    yield (
        "Pays back in",
        lambda option: (option.payback.period or "never") if option.payback else "",
    )
    yield "Per million tokens", lambda option: unit_price(option.per_million_tokens or 0)
    units = [option.unit_costs for option in result.options if option.unit_costs]
    if any(unit.per_million_tokens_with_capital > unit.per_million_tokens for unit in units):
        yield "  With capital in hand", _with_capital_words


def _fleet_rows(result: Comparison) -> Iterator[Row]:
    plans = [option.plan for option in result.options if option.plan]
    if any(
        plan.periods[1:] or any(order.kind != "rent" for order in plan.orders) for plan in plans
    ):
        yield "First order", _first_order_words
    quarters = {option.period for option in result.options if option.period}
    when = f"in {min(quarters)}" if len(quarters) == 1 else "at the busiest"
    yield f"Nodes {when}", lambda option: fleet_words(option.nodes, option.hourly_nodes)
    if any(option.site_kw for option in result.options):
        yield "kW on site", lambda option: figure(option.site_kw or 0)
    yield "GPUs for each copy of the model", _copy_size_words
    yield "Number format: model, working memory", _formats_words
    if any(speculating(option.pools) for option in result.options):
        yield (
            "Speculation",
            lambda option: "\n".join(dict.fromkeys(map(drafts_words, option.pools))),
        )
    yield (
        "Quality, of 16-bit",
        lambda option: "not stated" if option.quality is None else percent(option.quality),
    )
    yield "Evidence for speed", lambda option: "\n".join(option.evidence)


def _user_rows(result: Comparison) -> Iterator[Row]:
    if any(option.hit_rates for option in result.options):
        yield "Prompt tokens found cached", partial(_hit_cell, ANYWHERE)
        yield "  In host memory", partial(_hit_cell, IN_HOST_MEMORY)
    bands = dict.fromkeys(band for option in result.options for band in option.throughput)
    for band in list(bands)[:MOST_LIMITS_LISTED]:
        yield f"{band}: replies a second, and promised", partial(_throughput_words, band)


def _hit_cell(part: int, option: OptionSummary) -> str:
    """The hit rate, from that of the option's lowest pool to its highest."""
    rates = sorted(rate for hits in option.hit_rates.values() if (rate := hits[part]) is not None)
    return from_to(map(hit_words, rates))


def _throughput_words(band: str, option: OptionSummary) -> str:
    got = option.throughput.get(band)
    return f"{figure(got.requests_per_s)}, {figure(got.promised_requests_per_s)}" if got else ""


def _cost_words(option: OptionSummary, cost: float | None) -> str:
    if cost is None:
        return status_words(option) or "no fleet"
    return money(cost)


def _saving_words(
    baseline: OptionSummary | None,
    cost_of: Callable[[OptionSummary], float | None],
    option: OptionSummary,
) -> str:
    """The difference of the costs as they are shown, so that the column adds up."""
    if option is baseline:
        return "baseline"
    cost, baselines = cost_of(option), cost_of(baseline) if baseline else None
    if cost is None or baselines is None:
        return ""
    saving = round(baselines) - round(cost)
    return money(saving) + (
        f" ({saving_share_words(saving / baselines)})" if saving and baselines else ""
    )


def _note_words(result: Comparison, option: OptionSummary) -> str:
    if option.cost_if_allowed is not None:
        return status_words(option) or ""
    if option.cost and option.cost_if_passed_over is not None:
        return "renting is cheaper"
    pair = {option.name, result.baseline}
    is_in_doubt = any(pair == {lead.cheaper, lead.dearer} for lead in undecided_leads(result))
    return "saving undecided" if is_in_doubt else ""


def _with_capital_words(option: OptionSummary) -> str:
    units = option.unit_costs
    return unit_price(units.per_million_tokens_with_capital) if units else ""


def _owed_words(option: OptionSummary) -> str:
    cost = option.plan and option.plan.cost
    return money(cost.committed_after_horizon) if cost else ""


def _first_order_words(option: OptionSummary) -> str:
    if not (option.first_orders and option.plan):
        return "nothing"
    period = option.first_orders[0].period
    later = [] if period == option.plan.periods[0].period else [f"in {period}"]
    return "\n".join([*order_words(option.first_orders), *later])


def _freed_words(option: OptionSummary) -> str:
    if not (saving := option.saving):
        return ""
    worth = f", worth {money(saving.freed_worth)}" if saving.freed_worth else ""
    return figure(saving.gpus_freed) + worth


def _copy_size_words(option: OptionSummary) -> str:
    return ", ".join(map(str, sorted({pool.replica_gpus for pool in option.pools})))


def _formats_words(option: OptionSummary) -> str:
    formats = ((pool.weights, pool.kv_cache) for pool in option.pools)
    return "; ".join(dict.fromkeys(", ".join(map(phrases.format_words, pair)) for pair in formats))
