"""Why a configuration cannot serve a band at any size: its layout, its memory or its speed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.candidates import Candidates, quality_fault
from fleetplan.capacities.config import Config
from fleetplan.capacities.setup import Setup
from fleetplan.plans.candidates import MissedLimit, Rejection
from fleetplan.plans.words import limit_words, value_words
from fleetplan.replica.rules import broken_rules
from fleetplan.runtime.resources import Runtime
from fleetplan.scenario import Period
from fleetplan.simulation.limit_values import value_of
from fleetplan.simulation.samplers import sample_alone
from fleetplan.simulation.streams import Load, Stream
from fleetplan.simulation.tally import Limit, limits_of

Cause = Literal["memory", "latency", "layout", "quality"]


@dataclass(frozen=True)
class Screening:
    """How one stream fares alone on one configuration."""

    candidate: Candidate
    idle_values: dict[Limit, float | None]  # with nothing else running; None if it is never served
    cause: Cause | None = None
    reason: str = ""

    @property
    def stream(self) -> Stream:
        return self.candidate.streams[0]


def screen_configs(
    candidates: Candidates, periods: list[Period], runtime: Runtime
) -> list[Screening]:
    """Each band is screened in the last of the quarters in which its requests are longest."""
    longest: dict[str, tuple[Stream, Load]] = {}
    for load in map(candidates.traffic.load, periods):
        for stream, _ in load:
            known = longest.get(stream.band.name)
            if not known or stream.longest_tokens >= known[0].longest_tokens:
                longest[stream.band.name] = stream, load
    chosen = [
        candidates.candidate_for(config, (stream,), load)
        for config in candidates.configs
        for stream, load in longest.values()
        if config.replica.model.name == candidates.traffic.model_of(stream.band).name
    ]
    return runtime.map(lambda candidate: screen(candidate, runtime), chosen)


def rejections_of(screenings: list[Screening]) -> tuple[Rejection, ...]:
    alike: dict[tuple[Config, Cause, str], list[Screening]] = defaultdict(list)
    for screening in screenings:
        if screening.cause:
            alike[screening.candidate.config, screening.cause, screening.reason].append(screening)
    return tuple(
        Rejection(
            node_type=config.node_type.name,
            precision=config.precision,
            **config.replica.parallelism._asdict(),
            model=config.replica.model.name,
            bands=tuple(screening.stream.name for screening in group),
            cause=cause,
            reason=reason,
            missed=_missed_limits(group[0].idle_values),
        )
        for (config, cause, reason), group in alike.items()
    )


def _missed_limits(values: dict[Limit, float | None]) -> tuple[MissedLimit, ...]:
    return tuple(
        MissedLimit(
            metric=limit.metric, percentile=limit.percentile, limit=limit.value, value=value
        )
        for limit, value in values.items()
        if value is None or value > limit.value
    )


def refusal_warnings(screenings: list[Screening]) -> Iterator[str]:
    for candidate in {
        screening.stream.name: screening.candidate for screening in screenings
    }.values():
        if (longest := candidate.streams[0].longest_tokens) > candidate.max_model_len:
            yield (
                f"{candidate.streams[0].name}: requests reach {longest:,} tokens; those over the "
                f"context of {candidate.max_model_len:,} are refused, and counted as misses"
            )


def screen(candidate: Candidate, runtime: Runtime) -> Screening:
    if fault := quality_fault(candidate.streams[0].band, candidate.config.replica.precision):
        return Screening(candidate, {}, "quality", fault)
    if fault := candidate.config.split_fault(candidate.streams[0].band):
        return Screening(candidate, {}, "layout", fault)
    if not candidate.fitting_setups:
        shortest = replace(candidate.config.replica, draft_tokens=candidate.draft_lengths[0] or 0)
        fit, is_layout = candidate.smallest_fit, broken_rules(shortest, candidate.max_model_len)
        return Screening(candidate, {}, "layout" if is_layout else "memory", fit.reason or "")
    largest = {setup.replica.draft_tokens: setup for setup in candidate.fitting_setups}
    each = (_idle_values(setup, candidate.streams[0], runtime) for setup in largest.values())
    values = min(each, key=_worst_miss)
    missed = [
        f"{limit_words(miss.metric, miss.percentile)} is {value_words(miss.metric, miss.value)} "
        f"even with nothing else running, against {value_words(miss.metric, miss.limit)}"
        for miss in _missed_limits(values)
    ]
    return Screening(candidate, values, "latency" if missed else None, "; ".join(missed))


def _worst_miss(values: dict[Limit, float | None]) -> float:
    """The worst value as a multiple of its limit, or 0 if all limits are met."""
    missed = (
        value / limit.value if value and limit.value else np.inf
        for limit, value in values.items()
        if value is None or value > limit.value
    )
    return max(missed, default=0)


def _idle_values(setup: Setup, stream: Stream, runtime: Runtime) -> dict[Limit, float | None]:
    has_gaps = np.any(stream.typical["output_tokens"] > 1)
    limits = [
        limit
        for limit in limits_of(stream.band)
        if has_gaps or limit.metric not in ("tpot_ms", "itl_ms")
    ]

    def simulate() -> list[float | None]:
        sample = sample_alone(setup.simulated.idle, stream)
        return [value_of(sample, 0, limit) for limit in limits]

    alone = setup.pool(1, ((stream, 1.0),))
    values = runtime.store.remember(("idle", alone.key), simulate)
    return dict(zip(limits, values, strict=True))
