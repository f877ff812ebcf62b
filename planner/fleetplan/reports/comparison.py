"""Fleets side by side, in one screen."""

from collections.abc import Callable, Iterator, Sequence

from fleetplan.planning.fleet import Pool
from fleetplan.planning.words import counted, limit_words, money, node_words, value_words
from fleetplan.questions.break_even import BreakEvenPrice
from fleetplan.questions.choices import BY_NODE_TYPE, BY_PRECISION
from fleetplan.questions.comparison import Comparison
from fleetplan.questions.contenders import Contender
from fleetplan.questions.ranking import Lead
from fleetplan.reports import story
from fleetplan.reports.formats import figure, listed, unit_price, whole
from fleetplan.reports.terminal import say, say_wrapped, show_table

MOST_COLUMNS = 4
MOST_LIMITS_LISTED = 6
NOTICEABLE = 0.02  # a smaller difference is no cause worth naming
PRICE_UNITS = {
    "price_per_gpu_hour": "a GPU-hour",
    "price_per_node_hour": "a node-hour",
    "price_per_node_month": "a node-month",
    "purchase_price_per_node": "a node",
}


def show_comparison(result: Comparison) -> None:
    named = {option.name: option for option in result.options}
    say_wrapped(f"{result.name}: {_headline(result, named)}", "bold")
    for start in range(0, len(result.options), MOST_COLUMNS):
        options = result.options[start : start + MOST_COLUMNS]
        rows = [row for row in _rows(result, options) if any(row[1:])]
        show_table([result.by, *(f">{option.name}" for option in options)], rows)
    say()
    for option in (option for option in result.options if not option.cost):
        say_wrapped(f"{_called(result, option.name)}: {cannot_words(option, result.currency)}")
    if pair := _pair_to_explain(result, named):
        names = (_called(result, own.name) for own in pair)
        source = " ".join(source_words(*pair, result.currency))
        say_wrapped(f"{' against '.join(names)}: {source}")
    for line in (
        *_ranking_words(result),
        *(_break_even_words(b, result) for b in result.break_even),
    ):
        say_wrapped(line)
    if result.cheapest:
        say_wrapped(" ".join(_footnotes(result)), "dim")


def comparison_warnings(result: Comparison) -> Iterator[str]:
    """The cheapest option's; and, of the others, only that a search fell short."""
    for option in result.options:
        if option.name == result.cheapest:
            yield from option.warnings
        elif option.cost and option.cost.gap > NOTICEABLE:
            yield f"{_called(result, option.name)} may cost up to {option.cost.gap:.0%} less"


def cannot_words(option: Contender, currency: str) -> str:
    words = "; ".join(option.reasons) + "."
    if option.cost_if_allowed is None:
        return words
    return f"{words} If it passed, it would cost {currency} {money(option.cost_if_allowed)}."


def source_words(option: Contender, other: Contender, currency: str) -> Iterator[str]:
    """Why `option` costs less, or more, than the `other`, which its saving is against."""
    assert option.saving
    gpus, other_gpus = option.mean_gpus or 0, other.mean_gpus or 0
    if abs(option.saving.total) < 1:
        if freed := option.saving.gpus_freed:
            yield f"It leaves {_more(freed)} GPUs free on nodes already paid for."
        return
    cause = f"It pays for {figure(gpus)} GPUs against {figure(other_gpus)} in the mean quarter"
    if gpus and other_gpus and option.cost and other.cost and other.cost.total:
        change = option.cost.total / gpus / (other.cost.total / other_gpus) - 1
        side = "more" if change > 0 else "less"
        cause += f", at {abs(change):.0%} {side} each" * (abs(change) >= NOTICEABLE)
    yield f"{cause}."
    by_band, total = option.saving.by_band, option.saving.total
    band = max(by_band, key=lambda name: by_band[name] * total, default="")
    pool, other_pool = _main_pool(option, band), _main_pool(other, band)
    if pool and other_pool:
        amount = f"{currency} {money(abs(by_band[band]))}"
        lead = (
            f"The largest part, {amount}, is for {band}, which" if by_band.keys() - {band} else "It"
        )
        yield f"{lead} runs on {_pool_words(pool)} in place of {_pool_words(other_pool)}."
        yield from _memory_words(pool, other_pool)


def _headline(result: Comparison, named: dict[str, Contender]) -> str:
    if result.cheapest is None or result.baseline is None:
        return "no option can work."
    best = named[result.cheapest]
    cost = f"{result.currency} {money(best.expected_cost or 0)}"
    words = f"{_called(result, best.name)} is cheapest, at {cost}."
    if not (best.saving and best.saving.total >= 1):
        return words
    saving = f"{result.currency} {money(best.saving.total)} ({best.saving.share:.0%})"
    return f"{words} It saves {saving} on {_called(result, result.baseline)}."


def _called(result: Comparison, name: str) -> str:
    is_setting = result.by not in (BY_PRECISION, BY_NODE_TYPE)
    return f"{result.by.rpartition('.')[2]}={name}" if is_setting else name


def _rows(result: Comparison, options: Sequence[Contender]) -> Iterator[list[str]]:
    def row(label: str, cell: Callable[[Contender], str]) -> list[str]:
        return [label, *(cell(option) if option.cost else "" for option in options)]

    savings = [option.saving for option in result.options if option.saving]
    cost = "Expected cost" if any(o.plan and o.plan.risk for o in result.options) else "Total cost"
    totals = (money(o.expected_cost or 0) if o.cost else "cannot work" for o in options)
    yield [f"{cost} ({result.currency})", *totals]
    yield row("Saving", _saving_words)
    if any(own.gpus_freed or abs(own.cash_avoided - own.total) >= 1 for own in savings):
        yield row("  Cash avoided", lambda o: money(o.saving.cash_avoided) if o.saving else "")
    if any(own.gpus_freed for own in savings):
        yield row("  GPUs freed, already paid for", _freed_words)
    yield row("Per million tokens", lambda o: unit_price(o.per_million_tokens or 0))
    quarters = {option.period for option in result.options if option.period}
    when = f"in {min(quarters)}" if len(quarters) == 1 else "at the busiest"
    yield row(f"Nodes {when}", lambda o: node_words(o.nodes))
    yield row("TP", lambda o: ", ".join(map(str, sorted({pool.tp for pool in o.pools}))))
    yield row("kW", lambda o: figure(o.kw or 0))
    yield row("Weights, cache", _formats_words)
    yield row("Quality", lambda o: "not stated" if o.quality is None else f"{o.quality:g}")
    yield row("Evidence", lambda o: ", ".join(o.evidence))
    cells = {option.name: _latency_cells(option) for option in options}
    for label in _limits_to_show(result):
        yield [label, *(cells[option.name].get(label, "") for option in options)]


def _saving_words(option: Contender) -> str:
    if option.saving is None:
        return "baseline"
    return money(round(option.saving.total)) + (
        f" ({option.saving.share:.0%})" if option.saving.share else ""
    )


def _freed_words(option: Contender) -> str:
    if not (saving := option.saving):
        return ""
    return figure(saving.gpus_freed) + f", worth {money(saving.freed_worth)}" * bool(
        saving.freed_worth
    )


def _formats_words(option: Contender) -> str:
    formats = ((pool.weights, pool.kv_cache) for pool in option.pools)
    return "; ".join(dict.fromkeys(", ".join(map(story.format_words, own)) for own in formats))


def _latency_cells(option: Contender) -> dict[str, str]:
    return {
        f"{check.band} {limit_words(check.metric, check.percentile)}": (
            f"{value_words(check.metric, check.value).removesuffix(' ms')} of "
            f"{value_words(check.metric, check.limit)}"
        )
        for check in option.checks
        if check.value is not None
    }


def _limits_to_show(result: Comparison) -> list[str]:
    """Of many, those that some option comes nearest to."""
    shares: dict[str, float] = {}
    for check in (check for option in result.options for check in option.checks):
        label = f"{check.band} {limit_words(check.metric, check.percentile)}"
        shares[label] = max(shares.get(label, 0), story.share_of_limit(check))
    nearest = sorted(shares, key=lambda label: -shares[label])[:MOST_LIMITS_LISTED]
    return [label for label in shares if label in nearest]


def _pair_to_explain(
    result: Comparison, named: dict[str, Contender]
) -> tuple[Contender, Contender] | None:
    """The cheapest against the baseline; or, where those are one, the next cheapest."""
    others = [
        (own.saving.total, own.saving.gpus_freed, own.name) for own in named.values() if own.saving
    ]
    if not others or not result.baseline or not any((best := max(others))[:2]):
        return None
    return named[best[2]], named[result.baseline]


def _more(count: float) -> str:
    return f"{figure(abs(count))} {'more' if count > 0 else 'fewer'}"


def _main_pool(option: Contender, band: str) -> Pool | None:
    pools = [pool for pool in option.pools if band in pool.bands]
    return max(pools, key=lambda pool: pool.bands[band], default=None)


def _pool_words(pool: Pool) -> str:
    limit = f", limited by {pool.limited_by}" if pool.limited_by else ""
    return f"{story.size_words(pool)} ({pool.node_type}{limit})"


def _memory_words(pool: Pool, other: Pool) -> Iterator[str]:
    if (pool.weights, pool.kv_cache, pool.model) != (other.weights, other.kv_cache, other.model):
        weights = [own.memory.weights_gib * own.tp * own.pp for own in (pool, other)]
        tokens = [own.memory.kv_tokens / (own.tp * own.pp) for own in (pool, other)]
        yield (
            f"A replica's weights take {figure(weights[0])} GiB against {figure(weights[1])}, and "
            f"each GPU caches {whole(tokens[0])} tokens against {whole(tokens[1])}."
        )


def _ranking_words(result: Comparison) -> Iterator[str]:
    if not (result.ranking and result.ranking.leads):
        return
    doubts = [lead for lead in result.ranking.leads if not lead.survives]
    if not doubts:
        yield (
            "The ranking survives the model's error: each option stays ahead even if it needs its "
            "whole margin and the dearer ones need none."
        )
    elif first := [lead for lead in doubts if lead.cheaper == result.cheapest]:
        nearest = min(first, key=lambda lead: lead.dearer_without_margin)
        rivals = listed([_called(result, own) for own in (nearest.cheaper, nearest.dearer)])
        yield (
            f"The ranking does not survive the model's error: {_doubt_words(nearest, result)}. "
            f"Benchmark {rivals} and run fleetplan calibrate before you choose."
        )
    else:
        yield (
            f"First place survives the model's error: {_called(result, result.cheapest or '')} "
            "stays ahead even if it needs its whole margin and the others need none. The order "
            f"behind it does not: {_doubt_words(doubts[0], result)}."
        )


def _doubt_words(lead: Lead, result: Comparison) -> str:
    most = lead.cheaper_with_margin
    return (
        f"with no margin {_called(result, lead.dearer)} costs {money(lead.dearer_without_margin)}, "
        f"and with its own {_called(result, lead.cheaper)} "
        f"{'has no fleet' if most is None else f'costs {money(most)}'}"
    )


def _break_even_words(found: BreakEvenPrice, result: Comparison) -> str:
    if found.price_factor is None:
        return f"No price was found at which {found.node_type} matches {found.against}."
    prices = [
        f"{_price_words(own.break_even)} {PRICE_UNITS[own.key]}"
        + f" for {own.offer}" * (len(found.prices) > 1)
        + f" (now {_price_words(own.stated)})"
        for own in found.prices
    ]
    return (
        f"{found.node_type} breaks even with {found.against} if its prices fall by "
        f"{1 - found.price_factor:.1%}, to {result.currency} {listed(prices)}."
    )


def _price_words(price: float) -> str:
    return money(price) if price >= 1000 else unit_price(price)


def _footnotes(result: Comparison) -> Iterator[str]:
    plans = [option.plan for option in result.options if option.plan and option.cost]
    spans = {len(plan.periods) for plan in plans}
    horizon = counted(min(spans), "quarter") if len(spans) == 1 else "horizons that differ"
    yield f"Costs are for {horizon}. Latencies are simulated: the worst of any quarter or failure."
    if result.by == BY_NODE_TYPE:
        held = any(own.holdings for plan in plans for own in plan.scenario.node_types)
        yield "Each option orders one type" + ", and keeps the nodes in hand" * held + ";"
        yield "fleetplan plan may mix them."
