"""Whether one measured run meets its band's limits."""

from pydantic import ConfigDict, Field

from fleetplan.deployment.acceptance.results import Result
from fleetplan.deployment.benchmark.workloads import Workload
from fleetplan.inputs.section import Section
from fleetplan.scenario import Band
from fleetplan.simulation.tally import Limit


class MeasuredCheck(Section):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    metric: str
    percentile: float | None
    value: float | None
    """It includes the band's `ttft_overhead_ms`, and is null where the result lacks it."""
    limit: float
    passed: bool = Field(alias="pass")
    note: str | None = None


def measured_checks(workload: Workload, result: Result) -> list[MeasuredCheck]:
    """A check for each limit. Replies of one token have no gaps to judge."""
    unjudged = ("tpot_ms", "itl_ms") if workload.mean_output_tokens == 1 else ()
    limits = (limit for limit in workload.limits if limit.metric not in unjudged)
    return [_check(workload.band, limit, result) for limit in limits]


def limit_in_the_tool(band: Band, limit: Limit) -> float:
    """What the benchmark's own figure may reach."""
    overhead_ms, factor = _correction(band, limit)
    return (limit.value - overhead_ms) / factor


def _correction(band: Band, limit: Limit) -> tuple[float, int]:
    """The overhead to add to the tool's figure, and the factor to multiply it by.

    The tool divides a request's time by the tokens of all its replies.
    """
    has_overhead = limit.metric in ("ttft_ms", "e2e_ms", "mean_reply_ms")
    overhead_ms = band.ttft_overhead_ms if has_overhead else 0
    return overhead_ms, band.samples if limit.metric == "tpot_ms" else 1


def _check(band: Band, limit: Limit, result: Result) -> MeasuredCheck:
    value, note = _measured(band, limit, result)
    return MeasuredCheck(
        metric=limit.metric,
        percentile=limit.percentile,
        value=value,
        limit=limit.value,
        passed=value is not None and value <= limit.value,
        note=note,
    )


def _measured(band: Band, limit: Limit, result: Result) -> tuple[float | None, str | None]:
    """The value that is judged, and a note on it.

    A failed request is a miss, so those that completed must hold at a higher percentile.
    """
    if result.failed is None:
        return None, "its failures are not counted"
    if limit.metric == "mean_reply_ms":
        return result.mean_reply_ms and result.mean_reply_ms + band.ttft_overhead_ms, None
    if limit.percentile is None:
        return result.failed / result.requests, None
    if limit.metric == "itl_ms" and band.samples > 1:
        return None, "the tool mixes up the gaps of a request's several replies"
    needed = round(limit.percentile * result.requests / result.completed, 9)
    failures = f"{result.failed:,} of {result.requests:,} requests failed"
    if needed > 100:
        return None, failures
    recorded = result.percentiles.get(limit.metric, {})
    if (used := min((p for p in recorded if p >= needed), default=None)) is None:
        return None, f"the result has no p{needed:.5g} or higher"
    overhead_ms, factor = _correction(band, limit)
    note = f"judged on p{used:g}, as {failures}" if result.failed else f"judged on p{used:g}"
    return recorded[used] * factor + overhead_ms, None if used == limit.percentile else note
