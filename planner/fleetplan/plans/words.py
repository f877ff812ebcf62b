"""How limits, latencies and counts are put in words, alike in messages and reports."""

from collections.abc import Mapping

from fleetplan.scenario import Resilience

METRIC_NAMES = {
    "ttft_ms": "TTFT",
    "tpot_ms": "TPOT",
    "itl_ms": "ITL",
    "e2e_ms": "end-to-end",
    "error_rate": "error rate",
}


def limit_words(metric: str, percentile: float | None) -> str:
    return METRIC_NAMES[metric] if percentile is None else f"p{percentile:g} {METRIC_NAMES[metric]}"


def value_words(metric: str, value: float | None) -> str:
    if value is None:
        return "never served"
    if metric == "error_rate":
        return f"{value:.2%}"
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def node_words(nodes: Mapping[str, int]) -> str:
    return " + ".join(f"{count:,} {name}" for name, count in nodes.items() if count) or "no nodes"


def money(amount: float) -> str:
    return f"{amount:,.0f}"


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
