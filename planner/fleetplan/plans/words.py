"""How limits, latencies and counts are put in words, alike in messages and reports."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from fleetplan.plans.fleet import Check, PoolSpec
from fleetplan.plans.money import Order
from fleetplan.scenario import Resilience
from fleetplan.scenario.defaults import LONE_NAMES
from fleetplan.scenario.slo import Slo
from fleetplan.units import MS_PER_S, SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE

LEAST_SHARE_SHOWN = 0.001
NEARLY_ALL = 0.9  # From here on, a hit rate is given to a tenth of a point.
MOST_MS_SHOWN = 600_000  # From ten minutes on, nobody counts milliseconds.
UNITS_S = {"days": SECONDS_PER_DAY, "hours": SECONDS_PER_HOUR, "minutes": SECONDS_PER_MINUTE}
METRIC_NAMES = {
    "ttft_ms": "TTFT",
    "tpot_ms": "TPOT",
    "itl_ms": "ITL",
    "e2e_ms": "end-to-end",
    "error_rate": "error rate",
    "mean_reply_ms": "mean reply time",
}
WAIT_NAMES = {
    "ttft_ms": "first token",
    "tpot_ms": "each later token",
    "itl_ms": "pause between tokens",
    "e2e_ms": "whole reply",
    "error_rate": "requests refused",
    "mean_reply_ms": "whole reply, on average",
}


def limit_words(metric: str, percentile: float | None) -> str:
    return METRIC_NAMES[metric] if percentile is None else f"p{percentile:g} {METRIC_NAMES[metric]}"


def value_words(metric: str, value: float | None) -> str:
    if value is None:
        return "never served"
    if metric == "error_rate":
        return f"{value:.2%}"
    if value >= MOST_MS_SHOWN:
        return duration_words(value / MS_PER_S)
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def slo_words(slos: Iterable[Slo]) -> Iterator[tuple[str, str]]:
    """The name and the value of each limit, as in "p99 TTFT" and "500 ms"."""
    for slo in slos:
        for metric, limit in slo.model_dump(exclude={"percentile"}, exclude_none=True).items():
            percentile = None if metric == "error_rate" else slo.percentile
            yield limit_words(metric, percentile), value_words(metric, limit)


def share_words(share: float) -> str:
    """A share above nothing is never shown as 0%."""
    return f"{share:.1%}" if share >= LEAST_SHARE_SHOWN else f"under {LEAST_SHARE_SHOWN:.1%}"


def hit_words(share: float) -> str:
    """Near 100%, it is the misses that cost, and a tenth of a point is many of them."""
    return f"{share:.1%}" if share >= NEARLY_ALL else f"{share:.0%}"


def duration_words(seconds: float) -> str:
    for unit, size_s in UNITS_S.items():
        if seconds >= 2 * size_s:
            return f"{seconds / size_s:.3g} {unit}"
    return f"{seconds:.3g} s"


def window_words(check: Check) -> str:
    """The span over which a log's percentile was judged."""
    return span_of_log_words(check.window_s or math.inf)


def span_of_log_words(window_s: float) -> str:
    if math.isinf(window_s):
        return "over the whole log"
    return f"in every {duration_words(window_s)} of the log"


def refusal_words(checks: Iterable[Check]) -> list[str]:
    """A sentence for each band that has requests refused, from the check that shows the most."""
    refusing = sorted(
        (check for check in checks if check.refused_share), key=lambda c: c.refused_share
    )
    return [
        f"{band} has {share_words(check.refused_share)} of its requests refused, "
        f"{check.refused_because}; each counts as a miss."
        for band, check in {check.band: check for check in refusing}.items()
    ]


def is_unnamed(bands: Collection[str]) -> bool:
    """Whether there is one band, under the name that was filled in. Sentences do without that."""
    return list(bands) == [LONE_NAMES["bands"]]


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def node_words(nodes: Mapping[str, int]) -> str:
    return " + ".join(f"{count:,} {name}" for name, count in nodes.items() if count) or "no nodes"


def order_in_brief(order: Order, nodes: str) -> str:
    """As in "buy 5 hgx", where `nodes` names them."""
    if order.hourly:
        return f"rent up to {order.count:,} {nodes} by the hour"
    return f"{order.kind} {order.count:,} {nodes}"


def money(amount: float) -> str:
    return f"{round(amount):,}"


def failure_words(resilience: Resilience) -> str | None:
    """What the degraded state has lost, as in "with ... down"."""
    lost = []
    if resilience.lose != "none" and resilience.spare == "hot":
        noun = "GPU" if resilience.lose == "gpu" else resilience.lose
        lost.append(
            f"any {'one ' + noun if resilience.count == 1 else counted(resilience.count, noun)}"
        )
    if resilience.upgrade_nodes:
        lost.append(f"{counted(resilience.upgrade_nodes, 'node')} being upgraded")
    return " and ".join(lost) or None


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def from_to(ordered: Iterable[str]) -> str:
    """As in "2 to 5", from the first and the last. Where they are the same, it is said once."""
    words = list(ordered)
    return " to ".join(dict.fromkeys(words[:1] + words[-1:]))


def share_range(shares: Iterable[float]) -> str:
    return from_to(f"{share:.0%}" for share in sorted(shares))


def policy_words(pools: Iterable[PoolSpec]) -> str:
    """A pool may change its policy from one quarter to another, and is then named twice."""
    names: dict[str | None, dict[str, None]] = {}
    for pool in pools:
        names.setdefault(pool.routing_policy, {})[pool.name] = None
    if len(names) == 1:
        return f"Routed by {next(iter(names))} within each pool"
    return "Routed " + "; ".join(
        f"by {policy} within {', '.join(names[policy])}" for policy in names
    )
