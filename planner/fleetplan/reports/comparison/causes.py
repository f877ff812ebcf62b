"""Why one option costs more or less than another that runs something else, in words."""

from collections.abc import Iterator, Sequence

from fleetplan.plans.fleet import Pool
from fleetplan.plans.like_for_like import SAME_COST
from fleetplan.plans.words import listed, money
from fleetplan.questions.summaries import OptionSummary
from fleetplan.reports.comparison.words import BOTTLENECKS, copies_words
from fleetplan.reports.formats import figure, whole

NOTICEABLE = 0.02  # a smaller difference is no cause worth naming


def difference_causes(option: OptionSummary, other: OptionSummary, currency: str) -> Iterator[str]:
    """Why `option` costs less, or more, than the `other`, which its saving is against."""
    assert option.saving
    if abs(option.saving.total) < SAME_COST:
        if freed := option.saving.gpus_freed:
            more = f"{figure(abs(freed))} {'more' if freed > 0 else 'fewer'}"
            yield f"It leaves {more} GPUs free on nodes already paid for."
        return
    count, others_count = figure(option.mean_gpus or 0), figure(other.mean_gpus or 0)
    gpus = f"{count} GPUs against {others_count}"
    if option.mean_gpus == other.mean_gpus:
        gpus = f"the same {count} GPUs"
    when = " in the average quarter" if option.plan and option.plan.periods[1:] else ""
    yield f"It has {gpus}{when}{_price_words(option, other)}."
    by_band, total = option.saving.by_band, option.saving.total
    band = max(by_band, key=lambda name: by_band[name] * total, default="")
    pools, others = _pools_of(option, band), _pools_of(other, band)
    if pools and others:
        amount = f"{currency} {money(abs(by_band[band]))}"
        lead = f"The largest part, {amount}, is for {band}, which" if len(by_band) > 1 else "It"
        now, before = (
            listed([_pool_words(pool, pools + others) for pool in side]) for side in (pools, others)
        )
        if now != before:
            yield f"{lead} runs {now}, in place of {before}."
        yield from _memory_words(pools[0], others[0])


def holds_nodes(option: OptionSummary) -> bool:
    node_types = option.plan.scenario.node_types if option.plan else ()
    return any(holding.count for node_type in node_types for holding in node_type.holdings)


def _price_words(option: OptionSummary, other: OptionSummary) -> str:
    if holds_nodes(option) or holds_nodes(other):
        return ", those in hand included"
    if not (
        option.mean_gpus and other.mean_gpus and option.cost and other.cost and other.cost.total
    ):
        return ""
    change = option.cost.total / option.mean_gpus / (other.cost.total / other.mean_gpus) - 1
    if abs(change) < NOTICEABLE:
        return ""
    return (
        f", and its mix of offers costs {abs(change):.0%} {'more' if change > 0 else 'less'} a GPU"
    )


def _pools_of(option: OptionSummary, band: str) -> list[Pool]:
    """The band's pools, from the one that serves most of it."""
    pools = [pool for pool in option.pools if band in pool.bands]
    return sorted(pools, key=lambda pool: -pool.bands[band])


def _pool_words(pool: Pool, every: Sequence[Pool]) -> str:
    """The pool in words, with what sets it apart from any of the others."""
    apart = [pool.node_type] if any(other.node_type != pool.node_type for other in every) else []
    if pool.limited_by and any(other.limited_by != pool.limited_by for other in every):
        apart.append(f"limited by {BOTTLENECKS[pool.limited_by]}")
    words = copies_words(pool.replicas, pool.replica_gpus)
    return f"{words} ({', '.join(apart)})" if apart else words


def _memory_words(pool: Pool, other: Pool) -> Iterator[str]:
    if (pool.weights, pool.kv_cache, pool.model) != (other.weights, other.kv_cache, other.model):
        weights = [side.memory.weights_gib * side.replica_gpus for side in (pool, other)]
        tokens = [side.replica_kv_tokens / side.replica_gpus for side in (pool, other)]
        yield (
            f"A copy takes {figure(weights[0])} GiB of memory against {figure(weights[1])}, and "
            f"each GPU has room for {whole(tokens[0])} tokens of requests against "
            f"{whole(tokens[1])}."
        )
