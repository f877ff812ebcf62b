"""The rows of a comparison, with a column for each option."""

from collections.abc import Callable, Iterator, Sequence

from fleetplan.plans.words import limit_words, money, node_words, value_words
from fleetplan.questions.comparison import Comparison
from fleetplan.questions.contenders import Contender
from fleetplan.reports import story
from fleetplan.reports.formats import figure, unit_price

MOST_LIMITS_LISTED = 6


def comparison_rows(result: Comparison, options: Sequence[Contender]) -> Iterator[list[str]]:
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
