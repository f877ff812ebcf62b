"""What is known so far of each candidate's capacity, and optimistic bounds on the rest.

Two assumptions let one measurement bound others: a pool carries no more for each replica than a
larger one does, and no more of a band than it would with less of the others.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import cast

from fleetplan.planning.effort import Effort
from fleetplan.planning.measure import Capacity, bound_capacity, measure_capacity
from fleetplan.planning.serving import Config, PoolKind, Setup
from fleetplan.simulation.streams import Load, Stream
from fleetplan_solvers.fleet import ChosenPool, PoolOption, Span

# Capacity is interpolated between these numbers of replicas, and in proportion beyond the last.
SIZES = (1, 2, 3, 4, 6, 8, 16, 32, 64)
MIX_DIGITS = 4  # so that bands that grow alike are the same mix in every quarter
MOST_REPLICAS = 10**7
REPAIR_STEP = 0.99

Mix = tuple[float, ...]  # each stream's amount, over the first's


@dataclass(frozen=True)
class Finding:
    """At this size and below, a replica carries no more than these amounts together."""

    size: float
    amounts: dict[Stream, float]


@dataclass
class Capacities:
    effort: Effort
    measured: dict[tuple[PoolKind, Mix], dict[int, Capacity]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    findings: dict[Config, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    _bounded: set[tuple[PoolKind, Mix, int]] = field(default_factory=set)

    def learn(self, picks: Iterable[tuple["Curve", int]]) -> bool:
        """Simulate around these numbers of live replicas. False if nothing was left to simulate.

        Rough bounds come first, from the larger size down: other pools may then look better.
        """
        wanted = [[(curve, size) for size in curve.unmeasured(alive)] for curve, alive in picks]
        rough = [
            [(curve, size) for curve, size in own if curve.key(size) not in self._bounded][-1:]
            for own in wanted
        ]
        is_rough = any(rough)
        jobs = [job for own in (rough if is_rough else wanted) for job in own]
        simulate = bound_of if is_rough else capacity_of
        results = self.effort.map(
            lambda job: simulate(job[0].kind, job[0].unit_load, job[1], self.effort), jobs
        )
        for (curve, size), found in zip(jobs, results, strict=True):
            self._bounded.add(curve.key(size))
            if not is_rough:
                self.measured[curve.kind, curve.mix][size] = found
            amounts = {stream: found.multiple * amount / size for stream, amount in curve.unit_load}
            self.findings[curve.kind.config].append(
                Finding(size if found.multiple else math.inf, amounts)
            )
        return bool(jobs)


def bound_of(kind: PoolKind, mix: Load, size: int, effort: Effort) -> Capacity:
    inputs = "bound", kind.setups_identity, _identity(mix), size
    return Capacity(*effort.store.remember(inputs, lambda: bound_capacity(kind.servers, size, mix)))


def capacity_of(kind: PoolKind, mix: Load, size: int, effort: Effort) -> Capacity:
    def simulate() -> Capacity:
        return measure_capacity(kind.servers, size, mix, bound_of(kind, mix, size, effort))

    inputs = "capacity", kind.setups_identity, _identity(mix), size
    return Capacity(*effort.store.remember(inputs, simulate))


def _identity(mix: Load) -> list[tuple[str, float]]:
    return [(stream.identity, amount) for stream, amount in mix]


class Curve:
    """The share of one quarter's load that a candidate carries, by the number of live replicas."""

    def __init__(self, kind: PoolKind, load: Load, known: Capacities) -> None:
        self.kind, self.load = kind, load
        self.node_type, self.gpus = kind.config.node_type.name, kind.config.replica.gpus
        self.mix: Mix = tuple(float(f"{amount / load[0][1]:.{MIX_DIGITS}g}") for _, amount in load)
        self.demands = tuple(stream.name for stream in kind.streams)
        self.unit_load: Load = tuple(zip(kind.streams, self.mix, strict=True))
        self._measured = known.measured[kind, self.mix]
        self._findings, self._findings_read = known.findings[kind.config], 0
        self._correction = 1.0
        self._spans: tuple[Span, ...] | None = None

    def key(self, size: int) -> tuple[PoolKind, Mix, int]:
        return self.kind, self.mix, size

    def spans(self) -> tuple[Span, ...]:
        """Up to the first size that carries it all, which is the only one for a shared pool."""
        if self._read_findings() or self._spans is None:
            self._spans = self._build_spans()
        return self._spans

    def simulated_spans(self) -> tuple[Span, ...]:
        if not self._measured:
            return ()
        return tuple(
            Span(s.most, s.most, s.share_at_most, s.share_at_most)
            if self.unmeasured(s.least)
            else s
            for s in self.spans()
            if not self.unmeasured(s.most)
        )

    def share(self, alive: int) -> float:
        if stated_rps := self.kind.stated_rps:
            stream, amount = self.load[0]
            return self._correction * alive * stated_rps / stream.unit_rps / amount
        if alive > SIZES[-1]:
            return self._share_at(len(SIZES) - 1) * alive / SIZES[-1]
        above = bisect_left(SIZES, alive)
        if alive == SIZES[above]:
            return self._share_at(above)
        part = (alive - SIZES[above - 1]) / (SIZES[above] - SIZES[above - 1])
        return (1 - part) * self._share_at(above - 1) + part * self._share_at(above)

    def unmeasured(self, alive: int) -> list[int]:
        """The sizes still to be simulated before `share(alive)` rests on simulation alone."""
        sizes = [1] if self.kind.stated_rps else (SIZES[p] for p in _positions_around(alive))
        return [size for size in sizes if size not in self._measured]

    def setup(self, alive: int) -> Setup:
        nearest = min(self._measured, key=lambda size: abs(math.log(size / alive)), default=None)
        return self.kind.setups[self._measured[nearest].setup if nearest else 0]

    def simulated_rps_of_one(self) -> float:
        """For one replica, which must have been measured."""
        return self._measured[1].multiple * self.load[0][0].unit_rps

    def refute(self, alive: int, share: float) -> None:
        """A replay showed that this many replicas do not carry this share."""
        self._correction *= REPAIR_STEP * min(share / self.share(alive), 1)
        self._spans = None

    @cached_property
    def _most_per_replica(self) -> list[float]:
        return [self.kind.ceiling.multiple(self.load)] * len(SIZES)

    def _share_at(self, position: int) -> float:
        if (size := SIZES[position]) in self._measured:
            return self._correction * self._measured[size].multiple / self.load[0][1]
        return self._correction * self._most_per_replica[position] * size

    def _read_findings(self) -> bool:
        amounts, most, applied = dict(self.load), self._most_per_replica, False
        for finding in self._findings[self._findings_read :]:
            if finding.amounts.keys() <= amounts.keys():
                share = max(own / amounts[stream] for stream, own in finding.amounts.items())
                most[:] = [
                    min(old, share) if size <= finding.size else old
                    for old, size in zip(most, SIZES, strict=True)
                ]
                applied = True
        self._findings_read = len(self._findings)
        return applied

    def _build_spans(self) -> tuple[Span, ...]:
        spans: list[Span] = []
        for below, most in pairwise((0, *SIZES, MOST_REPLICAS)):
            span = Span(below + 1, most, self.share(below + 1), self.share(most))
            if span.share_at_most >= 1:
                enough = span.least
                if (short := 1 - span.share_at_least) > 0:
                    enough += math.ceil(short / span.share_per_replica - 1e-9)
                least = enough if len(self.load) > 1 else span.least
                last = Span(least, enough, self.share(least), max(self.share(enough), 1))
                return (*spans, last)
            if span.share_at_least > 0 and len(self.load) == 1 and most < MOST_REPLICAS:
                spans.append(span)
        return tuple(spans)


def curve_in(option: PoolOption) -> Curve:
    return cast(Curve, option.key)


def curve_of(pool: ChosenPool) -> Curve:
    return curve_in(pool.option)


def _positions_around(alive: int) -> list[int]:
    above = min(bisect_left(SIZES, alive), len(SIZES) - 1)
    return [above] if alive >= SIZES[above] else [above - 1, above]
