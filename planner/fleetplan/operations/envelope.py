"""One replica's latency and throughput, by prompt length and load."""

from collections.abc import Callable
from functools import cache
from typing import Literal

from pydantic import ConfigDict, Field

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.measurement import Capacity, capacity_of
from fleetplan.capacities.screening import screen
from fleetplan.capacities.threshold import highest_value
from fleetplan.inputs.section import Section
from fleetplan.operations.envelope_subject import EnvelopeOptions, Subject
from fleetplan.plans.fleet import Activity, Bottleneck, EngineArgs, UsuallyOne
from fleetplan.replay.bottleneck import bottleneck_of
from fleetplan.replay.checks import activity_of, rounded
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Slo
from fleetplan.simulation.limit_values import value_of
from fleetplan.simulation.miss_ratios import passes
from fleetplan.simulation.pass_rule import PLANNER_SEED, planner_accepts, replay
from fleetplan.simulation.sample import Sample
from fleetplan.simulation.tally import Limit

SHARES_OF_HIGHEST = (0.25, 0.5, 0.75, 1, 1.25, 1.5)
SHARES_OF_CEILING = (0.1, 0.25, 0.5, 0.75)  # where no load is inside the SLO
SHORTEST_PROMPT_TOKENS = 16


class Point(Section):
    """One load on the replica."""

    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    rps: float
    passed: bool = Field(alias="pass")
    queue_grows: bool
    ttft_ms: float | None
    tpot_ms: float | None
    """Both at the envelope's percentile. Null where the queue grows or too many are refused."""
    activity: Activity


class Curve(Section):
    """The loads that were simulated at one prompt length."""

    input_tokens: int
    highest_rps: float
    """The highest load inside the SLO, by the planner's rule."""
    reason: str | None
    """Why no load is inside it."""
    evidence: Literal["calibrated", "validated", "extrapolated"]
    margin: float
    limited_by: Bottleneck | None = None
    engine_args: EngineArgs | None = None
    points: tuple[Point, ...] = ()


class Reach(Section):
    """The longest prompts that the replica carries at one load."""

    rps: float
    longest_input_tokens: int | None
    """To within 1%. Null if even the shortest prompts miss the SLO at this load."""
    longest_context_tokens: int | None
    """That prompt with the longest reply."""


class Envelope(Section):
    format: Literal["fleetplan.envelope/1"] = "fleetplan.envelope/1"
    model: str
    gpu: str
    engine: str
    precision: str
    weights: str
    kv_cache: str
    tp: int
    pp: int
    ep: UsuallyOne = 1
    nodes_per_replica: UsuallyOne = 1
    output_tokens: float
    """The mean reply."""
    slo: tuple[Slo, ...]
    percentile: float
    curves: tuple[Curve, ...]
    reach: tuple[Reach, ...]
    notes: tuple[str, ...] = ()


def map_envelope(subject: Subject, asked: EnvelopeOptions, runtime: Runtime) -> Envelope:
    replica, band = subject.config.replica, subject.band
    percentile = max(slo.percentile for slo in band.slo)

    def curve_at(tokens: int) -> Curve:
        curve = _curve(subject.candidate(tokens), tokens, asked.rps, percentile, runtime)
        runtime.advance()
        return curve

    def reach_at(rps: float) -> Reach:
        reach = _reach(subject, rps)
        runtime.advance()
        return reach

    runtime.begin("Simulating one replica", len(asked.input_tokens) + len(asked.rps))
    curves = runtime.map(curve_at, sorted({*asked.input_tokens}))
    reach = runtime.map(reach_at, sorted({*asked.rps}))
    return Envelope(
        model=replica.model.name,
        gpu=replica.gpu.name,
        engine=replica.engine.name,
        precision=replica.precision.name,
        weights=replica.precision.weights,
        kv_cache=replica.precision.kv_cache,
        **replica.parallelism._asdict(),
        nodes_per_replica=replica.nodes,
        output_tokens=round(band.mean_lengths[1], 1),
        slo=band.slo,
        percentile=percentile,
        curves=tuple(curves),
        reach=tuple(reach),
        notes=subject.notes,
    )


def _curve(
    candidate: Candidate,
    tokens: int,
    asked_rps: tuple[float, ...],
    percentile: float,
    runtime: Runtime,
) -> Curve:
    reason, stream = screen(candidate, runtime).reason, candidate.streams[0]
    curve = Curve(
        input_tokens=tokens,
        highest_rps=0,
        reason=reason or "no load is light enough",
        evidence=candidate.least_margin.evidence,
        margin=candidate.least_margin.slowdown,
    )
    if stream.longest_tokens > candidate.max_model_len:
        reason = f"with its reply, it is beyond the context of {candidate.max_model_len:,} tokens"
        return curve.model_copy(update={"reason": reason})
    if not candidate.setups:
        return curve
    pools = candidate.simulated(1, ((stream, 1.0),))
    found = Capacity(0.0, 0) if reason else capacity_of(pools, runtime.store)
    highest_rps, setup, pool = found.multiple, candidate.setups[found.setup], pools[found.setup]
    if highest_rps:
        loads_rps = [highest_rps * share for share in SHARES_OF_HIGHEST]
    else:
        loads_rps = [pool.ceiling * share for share in SHARES_OF_CEILING]
    points, limited_by = [], None
    for rps in sorted({*loads_rps, *asked_rps}):
        sample = replay(pool.scaled(rps), PLANNER_SEED)
        points.append(_point(sample, rps, percentile))
        limited_by = bottleneck_of(sample, setup) if rps == highest_rps else limited_by
    margin = pool.scaled(highest_rps or loads_rps[0]).margin
    return curve.model_copy(
        update={
            "evidence": margin.evidence,
            "margin": margin.slowdown,
            "highest_rps": rounded(highest_rps),
            "reason": None if highest_rps else curve.reason,
            "limited_by": limited_by,
            "engine_args": setup.args,
            "points": tuple(points),
        }
    )


def _point(sample: Sample, rps: float, percentile: float) -> Point:
    ttft_ms, tpot_ms = (
        None if sample.queue_grows else rounded(value_of(sample, 0, limit))
        for limit in (Limit("ttft_ms", percentile, 0), Limit("tpot_ms", percentile, 0))
    )
    return Point(
        rps=rounded(rps) or 0,
        passed=passes(sample),
        queue_grows=sample.queue_grows,
        ttft_ms=ttft_ms,
        tpot_ms=tpot_ms,
        activity=activity_of(sample, 1),
    )


def _reach(subject: Subject, rps: float) -> Reach:
    def is_carried(tokens: int) -> bool:
        candidate = subject.candidate(tokens)
        load = ((candidate.streams[0], rps),)
        return any(
            map(planner_accepts, (setup.pool(1, load) for setup in candidate.fitting_setups))
        )

    most = subject.context_tokens - subject.longest_reply_tokens
    longest = longest_carried(is_carried, min(SHORTEST_PROMPT_TOKENS, most), most)
    return Reach(
        rps=rps,
        longest_input_tokens=longest,
        longest_context_tokens=longest and longest + subject.longest_reply_tokens,
    )


def longest_carried(is_carried: Callable[[int], bool], least: int, most: int) -> int | None:
    if most < 1 or not is_carried(least):
        return None
    # The search goes down from the longest prompts, whose runs fail soonest.
    carried = cache(is_carried)
    return max(
        round(highest_value(lambda tokens: carried(round(tokens)), least, most, most)), least
    )
