"""Whether one measured run is the planned test, and whether it meets its band's limits."""

from collections.abc import Iterator

from pydantic import ConfigDict, Field

from fleetplan.calibration.features import MOST_PLAIN_HIT_RATE, Feature
from fleetplan.deployment.acceptance.results import Result
from fleetplan.deployment.benchmark.durations import SHORTEST_RUN_S, requests_to_judge
from fleetplan.deployment.benchmark.workloads import Workload
from fleetplan.inputs.section import Section
from fleetplan.scenario import Band
from fleetplan.simulation.tally import Limit
from fleetplan.units import MS_PER_S

LIGHTEST_RATE = 0.99  # of the planned one; tools round it
LIGHTEST_SHAPE = 0.95  # of the planned lengths, burstiness and duration
LONGEST_DRAIN = 0.05  # of the time spent sending, beyond what the longest reply takes


class MeasuredCheck(Section):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    metric: str
    percentile: float | None
    value: float | None
    """With the band's `ttft_overhead_ms`. Null where the result does not show it."""
    limit: float
    passed: bool = Field(alias="pass")
    note: str | None = None


def measured_checks(work: Workload, result: Result) -> list[MeasuredCheck]:
    """Replies of one token have no gaps to judge."""
    unjudged = ("tpot_ms", "itl_ms") if work.mean_output_tokens == 1 else ()
    limits = (limit for limit in work.limits if limit.metric not in unjudged)
    return [_check(work.band, limit, result) for limit in limits]


def limit_in_the_tool(band: Band, limit: Limit) -> float:
    """What the benchmark's own figure may reach."""
    overhead_ms, factor = _correction(band, limit)
    return (limit.value - overhead_ms) / factor


def faults_of(work: Workload, result: Result) -> Iterator[str]:
    """Ways in which the run was easier than the plan's traffic, or fell behind it."""
    if result.failed is None:
        yield (
            f"it records {result.completed:,} completed requests, and not how many failed; "
            "give the number that were sent with --sent"
        )
    yield from _unplanned_features(work, result)
    if work.script and result.traffic != work.traffic_words:
        yield _other_traffic(work, result)
    elif not work.cycle:
        yield from _lighter_traffic(work, result)


def _other_traffic(work: Workload, result: Result) -> str:
    if result.traffic is None:
        return "only the exported client is known to send this pool's users, sessions and prefixes"
    return f"it sent {result.traffic}, and the plan needs {work.traffic_words}"


def _lighter_traffic(work: Workload, result: Result) -> Iterator[str]:
    if result.rps is None:
        yield "its requests were not sent at a fixed rate, so a slow server eased its own load"
    elif result.rps < LIGHTEST_RATE * work.rps:
        yield f"it ran at {result.rps:.4g} req/s, and the plan needs {work.rps:.4g}"
    elif result.failed is not None:
        yield from _timing_faults(work, result, result.requests / result.rps)
    lengths = {
        "prompts": (result.input_tokens, work.mean_input_tokens),
        "replies": (result.output_tokens / work.band.sequences, work.mean_output_tokens),
    }
    for side, (measured, planned) in lengths.items():
        if measured < LIGHTEST_SHAPE * planned:
            yield f"its {side} averaged {measured:,.0f} tokens, and the plan's {planned:,.0f}"
    if not work.is_timed and result.arrival_cv < LIGHTEST_SHAPE * work.band.arrival_cv:
        yield (
            f"its arrivals were smoother (CV {result.arrival_cv:.2g}) "
            f"than the plan's ({work.band.arrival_cv:.2g})"
        )
    if not result.run and (work.is_timed or not work.has_fixed_lengths):
        yield "only the exported benchmark is known to send this band's longest requests and bursts"


def _unplanned_features(work: Workload, result: Result) -> Iterator[str]:
    """Chunks of several tokens prove nothing here, since a router may join them."""
    allowed = {Feature.CHUNKS, Feature.PREFIX_HITS}
    if work.pool.engine_args.num_speculative_tokens:
        allowed.add(Feature.SPECULATION)
    if work.pool.ep > 1:
        allowed.add(Feature.EXPERT_LAYOUT)
    planned = work.requests["cached_tokens"].sum() / work.requests["prompt_tokens"].sum()
    if planned or work.band.simulates_cache:
        allowed.add(Feature.SHARED_PROMPTS)
    for sign in {sign.feature: sign for sign in reversed(result.signs)}.values():
        if sign.feature not in allowed:
            yield f"it shows {sign}, and the plan has none"
    # Where caches are simulated the script fixes what may hit, and the fleet earns what does.
    if not work.band.simulates_cache and result.prefix_hit_rate > planned + MOST_PLAIN_HIT_RATE:
        yield (
            f"{result.prefix_hit_rate:.0%} of its prompt tokens were cached, "
            f"and {planned:.0%} of the plan's"
        )


def _timing_faults(work: Workload, result: Result, sending_s: float) -> Iterator[str]:
    least_requests = min(requests_to_judge(work.band), len(work.requests))
    least_s = work.duration_s if work.is_timed else SHORTEST_RUN_S
    if result.requests < least_requests or sending_s < LIGHTEST_SHAPE * least_s:
        yield (
            f"it sent {result.requests:,} requests in {sending_s:,.0f} s; "
            f"a verdict needs {least_requests:,} and {least_s:,.0f} s"
        )
    longest_reply = int(work.requests["output_tokens"].max()) * work.band.samples
    reply_s = longest_reply * (result.tpot_mean_ms or 0) / MS_PER_S
    if work.band.searches_beams:  # The client sees no gap between tokens.
        reply_s = work.band.slowest_reply_s()
    if (drain_s := (result.duration_s or 0) - sending_s) > LONGEST_DRAIN * sending_s + reply_s:
        yield f"its queue grew: replies ran on for {drain_s:,.0f} s after the last request"


def _correction(band: Band, limit: Limit) -> tuple[float, int]:
    """The tool sees no overhead, and divides a request's time by the tokens of all its replies."""
    has_overhead = limit.metric in ("ttft_ms", "e2e_ms", "mean_reply_ms")
    return band.ttft_overhead_ms * has_overhead, band.samples if limit.metric == "tpot_ms" else 1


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
    """A failed request is a miss, so those that completed must hold at a higher percentile."""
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
    note = f"judged on p{used:g}" + f", as {failures}" * bool(result.failed)
    return recorded[used] * factor + overhead_ms, None if used == limit.percentile else note
