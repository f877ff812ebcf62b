"""Why a configuration cannot serve a band at any size: its layout, its memory or its speed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fleetplan.plans.plan import Rejection
from fleetplan.plans.words import limit_words, value_words
from fleetplan.pools.candidates import Candidates, quality_fault
from fleetplan.pools.effort import Effort
from fleetplan.pools.readings import value_of
from fleetplan.pools.serving import Config, PoolKind
from fleetplan.replica.rules import broken_rules
from fleetplan.scenario import Period
from fleetplan.simulation.sampling import sample_alone
from fleetplan.simulation.streams import Stream
from fleetplan.simulation.tally import Limit, limits_of

Cause = Literal["memory", "latency", "layout", "quality"]


@dataclass(frozen=True)
class Verdict:
    """On one stream alone on one configuration."""

    kind: PoolKind
    idle_values: dict[Limit, float | None]  # with nothing else running; None if it is never served
    cause: Cause | None = None
    reason: str = ""

    @property
    def stream(self) -> Stream:
        return self.kind.streams[0]


def judge_configs(candidates: Candidates, periods: list[Period], effort: Effort) -> list[Verdict]:
    """At the lengths of each band's last quarter with demand."""
    loads = [candidates.traffic.load(period) for period in periods]
    latest = {stream.band.name: (stream, load) for load in loads for stream, _ in load}
    kinds = [
        candidates.kind_of(config, (stream,), load)
        for config in candidates.configs
        for stream, load in latest.values()
        if config.replica.model.name == candidates.traffic.model_of(stream.band).name
    ]
    return effort.map(lambda kind: judge(kind, effort), kinds)


def rejections_of(candidates: Candidates, verdicts: list[Verdict]) -> tuple[Rejection, ...]:
    bands: dict[tuple[Config, Cause, str], list[str]] = defaultdict(list)
    for verdict in verdicts:
        if verdict.cause:
            bands[verdict.kind.config, verdict.cause, verdict.reason].append(verdict.stream.name)
    judged = (
        Rejection(
            node_type=config.node_type.name,
            precision=config.precision,
            tp=config.replica.tp,
            pp=config.replica.pp,
            model=config.replica.model.name,
            bands=tuple(names),
            cause=cause,
            reason=reason,
        )
        for (config, cause, reason), names in bands.items()
    )
    return (*judged, *_too_wide(candidates))


def refusal_warnings(verdicts: list[Verdict]) -> Iterator[str]:
    for kind in {verdict.stream.name: verdict.kind for verdict in verdicts}.values():
        if (longest := kind.streams[0].longest_tokens) > kind.max_model_len:
            yield (
                f"{kind.streams[0].name}: requests reach {longest:,} tokens; those over the "
                f"context of {kind.max_model_len:,} are refused, and counted as misses"
            )


def _too_wide(candidates: Candidates) -> Iterator[Rejection]:
    scenario = candidates.scenario
    for node_type in scenario.node_types:
        for tp, pp in ((tp, pp) for tp in scenario.tp or (1,) for pp in scenario.pp):
            for precision in scenario.precisions if tp * pp > node_type.gpus else ():
                yield Rejection(
                    node_type=node_type.name,
                    precision=precision.name,
                    tp=tp,
                    pp=pp,
                    model=scenario.model.name,
                    bands=tuple(band.name for band in scenario.bands),
                    cause="layout",
                    reason=f"a replica takes {tp * pp} GPUs, and the node has {node_type.gpus}",
                )


def judge(kind: PoolKind, effort: Effort) -> Verdict:
    if fault := quality_fault(kind.streams[0].band, kind.config.replica.precision):
        return Verdict(kind, {}, "quality", fault)
    if not kind.setups:
        fit = kind.fit(min(kind.all_args, key=lambda args: args.max_num_batched_tokens or 0))
        is_layout = broken_rules(kind.config.replica, kind.max_model_len)
        return Verdict(kind, {}, "layout" if is_layout else "memory", fit.reason or "")
    values = _idle_values(kind, effort)
    missed = [
        f"{limit_words(limit.metric, limit.percentile)} is {value_words(limit.metric, value)} even "
        f"with nothing else running, against {value_words(limit.metric, limit.value)}"
        for limit, value in values.items()
        if value is None or value > limit.value
    ]
    return Verdict(kind, values, "latency" if missed else None, "; ".join(missed))


def _idle_values(kind: PoolKind, effort: Effort) -> dict[Limit, float | None]:
    stream = kind.streams[0]
    setup = max(kind.setups, key=lambda setup: setup.server.max_num_batched_tokens)
    has_gaps = np.any(stream.typical["output_tokens"] > 1)
    limits = [
        limit
        for limit in limits_of(stream.band)
        if has_gaps or limit.metric not in ("tpot_ms", "itl_ms")
    ]

    def simulate() -> list[float | None]:
        sample = sample_alone(setup.server, stream)
        return [value_of(sample, 0, limit) for limit in limits]

    values = effort.store.remember(("idle", setup.identity, stream.identity), simulate)
    return dict(zip(limits, values, strict=True))
