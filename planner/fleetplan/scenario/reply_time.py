"""The slowest mean reply that a band's limits allow, which sets what its users are promised."""

from collections.abc import Sequence

from fleetplan.scenario.slo import Slo
from fleetplan.units import MS_PER_S

ASSUMED_MS = {"ttft_ms": 10_000.0, "tpot_ms": 200.0}
ASSUMED_SOURCES = {
    "ttft_ms": "the longest wait that holds a user's attention, by Nielsen's response times",
    "tpot_ms": "MLPerf Inference's limit for Llama 2 70B, about the speed of reading",
}


def slowest_reply_s(slos: Sequence[Slo], output_tokens: float) -> float:
    parts_ms = _stated_parts_ms(slos) | assumed_parts_ms(slos)
    ways_ms = [_loosest_ms(slos, "e2e_ms")]
    if parts_ms.keys() == ASSUMED_MS.keys():
        ways_ms.append(parts_ms["ttft_ms"] + output_tokens * parts_ms["tpot_ms"])
    return min(filter(None, ways_ms)) / MS_PER_S


def assumed_parts_ms(slos: Sequence[Slo]) -> dict[str, float]:
    """Limits for the parts of a reply that have none. A limit on the whole reply needs none."""
    if _loosest_ms(slos, "e2e_ms"):
        return {}
    return {key: ms for key, ms in ASSUMED_MS.items() if key not in _stated_parts_ms(slos)}


def _stated_parts_ms(slos: Sequence[Slo]) -> dict[str, float]:
    gaps_ms = filter(None, (_loosest_ms(slos, "tpot_ms"), _loosest_ms(slos, "itl_ms")))
    parts_ms = {"ttft_ms": _loosest_ms(slos, "ttft_ms"), "tpot_ms": min(gaps_ms, default=None)}
    return {key: ms for key, ms in parts_ms.items() if ms}


def _loosest_ms(slos: Sequence[Slo], key: str) -> float | None:
    return max(filter(None, (getattr(slo, key) for slo in slos)), default=None)
