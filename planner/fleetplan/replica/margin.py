"""The slow-down that covers the model's error at an operating point. See docs/accuracy.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf, log2
from typing import Literal, NamedTuple

from fleetplan.catalog import Model
from fleetplan.catalog.coverage import OperatingPoint, Reach, SharedMargin
from fleetplan.catalog.speculation import Method
from fleetplan.replica.evidence import Evidence, Lengths, evidence
from fleetplan.replica.reach import has_measured_chip, reach_of
from fleetplan.replica.replica import Replica
from fleetplan.replica.step import StepTime, slowed
from fleetplan.units import S_PER_MS

LEAST_CALIBRATED_MARGIN = 0.05  # for what a few minutes of benchmarks cannot show
LEAST_UNMEASURED_MARGIN = 0.25  # so that no class of pool wins merely by being unmeasured
# The worse of two published sweeps flatters a budget of an eighth the size by 14 points.
PER_HALVED_BUDGET = 0.05
# ML.ENERGY's token gaps outgrow the predicted ones by about this much.
PER_DOUBLED_SEQUENCES = 0.05
# Near saturation a small error in a step is a large one in the tail. Evenly spaced runs there
# needed a slow-down of up to this much.
AT_SATURATION = 0.05
CACHE_ERROR_GIB = 1.0  # of the memory rules, against start-up logs; a batch shrinks in proportion
# No published run shows sessions' hits under load. This is a convention, like the gaps above, for
# a pool whose prompts could all be hits. One that counts on fewer pays in proportion.
FOR_SIMULATED_HITS = 0.05
# From its datasheet alone, a B200's TPOT under vLLM came out up to this much too short.
FOR_UNMEASURED_CHIP = 0.15
# One engine stands for all the ranks, and falls up to 8% short of simulating them in lock step.
FOR_RANKS = 0.10
ACROSS_NODES = 0.10  # a convention: the fabric's times are derived, and nobody measured them whole
# The measured TTFT of these models exceeds the predicted one by a time that no slower step
# explains, since their TPOT is right. With this much more, nine in ten of their runs are covered.
LARGE_EXPERT_PARAMETERS = 200e9
LARGE_EXPERT_TTFT_MS = 200
MISSING_SESSIONS = "runs of loaded sessions, with their prefix hits"
# The time of drafting rests on one source, at a light load. See docs/speculation.md.
FOR_SPECULATION = 0.10
# No published run times beam search, whose every token also passes through the API server.
FOR_BEAMS = LEAST_UNMEASURED_MARGIN
LIGHTEST = OperatingPoint(sequences=0, output_tokens_per_s=0, saturation=0)

Kind = Literal["calibrated", "validated", "extrapolated"]


class Gap(NamedTuple):
    """Something that nobody has measured."""

    missing: str
    margin: float


class KnownMiss(NamedTuple):
    """Large batches at which published runs were slower than the rest of the margin allows."""

    runs: str
    from_sequences: float
    per_doubling: float
    most: float = inf
    is_of_open_loop: bool = False

    def gaps(self, point: OperatingPoint) -> Iterator[Gap]:
        beyond = _doublings(point.sequences, self.from_sequences)
        if beyond and (point.saturation or not self.is_of_open_loop):
            words = f"{self.runs} with over {self.from_sequences:,.0f} sequences in a step"
            yield Gap(
                f"{words} that are as fast as predicted", min(self.per_doubling * beyond, self.most)
            )


# MLPerf's runs on H100 needed 5 points more at 159 sequences, and up to 18 from 204 on.
TRTLLM_IN_OPEN_LOOP = KnownMiss("open-loop runs of trtllm", 128, 0.3, 0.18, is_of_open_loop=True)
# GPUStack's bursts of DeepSeek under vLLM needed up to 130 points more at 1,000 sequences.
LARGE_EXPERT_BATCHES = KnownMiss("runs of a large expert model", 512, 1.4)


class Margin(NamedTuple):
    evidence: Kind
    slowdown: float
    """The share by which every step is slowed."""
    shared: float
    """The part of that which any other option would have too."""
    gaps: tuple[Gap, ...] = ()

    @property
    def missing(self) -> str | None:
        return "; ".join(gap.missing for gap in self.gaps) or None


@dataclass(frozen=True)
class MarginRule:
    """A replica's margin at any operating point. It never falls as the load rises."""

    evidence: Evidence
    shared: SharedMargin
    unmeasured_margin: float
    reach: Reach | None
    """Of the runs that speak for it. If none do, it pays for that once, and has the widest."""
    budget_tokens: int
    cache_gib: float
    fixed: float | None = None
    """A slow-down that the user chose instead."""
    reuse_share: float | None = None
    """Where the cache is simulated, the most prompt tokens that it could hit."""
    searches_beams: bool = False
    novelties: tuple[Gap, ...] = ()
    """What an unmeasured class has that no measured one resembles."""
    unmeasured_drafts: Method | None = None
    """Its method of speculation, unless the user's own runs had it."""
    ttft_allowance_ms: float = 0
    """Added to every TTFT, beside the slow-down."""
    known_misses: tuple[KnownMiss, ...] = ()

    @classmethod
    def of(
        cls,
        replica: Replica,
        cache_gib: float,
        all_lengths: Sequence[Lengths],
        fixed: float | None = None,
        reuse_share: float | None = None,
    ) -> "MarginRule":
        profile, found = replica.profile, evidence(replica, all_lengths)
        loaded = [runs for runs in profile.published if runs.under_load]
        least = LEAST_UNMEASURED_MARGIN - profile.shared_margin.light
        calibrated = found.calibrated
        needs_allowance = is_large_expert_model(replica.model) and fixed is None and not calibrated
        has_measured_drafts = calibrated and calibrated.speculation
        return cls(
            evidence=found,
            shared=profile.shared_margin,
            unmeasured_margin=max([least, *(runs.margin for runs in loaded)]),
            reach=reach_of(replica, found),
            budget_tokens=replica.max_num_batched_tokens,
            cache_gib=cache_gib,
            fixed=fixed,
            reuse_share=reuse_share,
            novelties=tuple(_novelties(replica)) if found.missing else (),
            unmeasured_drafts=None if has_measured_drafts else replica.draft_method,
            ttft_allowance_ms=LARGE_EXPERT_TTFT_MS if needs_allowance else 0,
            known_misses=tuple(_known_misses(replica)),
        )

    def at(self, point: OperatingPoint) -> Margin:
        earned = self._earned(point)
        for gap in self._feature_gaps():
            slowdown = earned.slowdown + gap.margin
            earned = Margin("extrapolated", slowdown, earned.shared, (*earned.gaps, gap))
        if self.fixed is not None:
            return earned._replace(slowdown=self.fixed, shared=self.fixed)
        slowdown, shared = _in_whole_points(earned.slowdown), _in_whole_points(earned.shared)
        return earned._replace(slowdown=slowdown, shared=shared)

    @cached_property
    def key(self) -> str:
        """Rules with equal keys give equal slow-downs."""
        return repr(self if self.fixed is None else (self.fixed, self.ttft_allowance_ms))

    def applied(self, time: StepTime, slowdown: float) -> StepTime:
        """With one of its slow-downs, and its allowance."""
        added_ttft_s = time.added_ttft_s + self.ttft_allowance_ms * S_PER_MS
        return slowed(time, slowdown)._replace(added_ttft_s=added_ttft_s)

    @property
    def has_measured_budget(self) -> bool:
        return self.reach is None or self.budget_tokens >= self.reach.least_budget_tokens

    def _earned(self, point: OperatingPoint) -> Margin:
        calibrated, published, missing, _ = self.evidence
        if calibrated and not any(self._gaps(point, calibrated.reach)):
            return Margin("calibrated", calibrated.margin, shared=0)
        shared, gaps = self.shared.at(point), list(self._gaps(point, self.reach))
        gaps += (gap for miss in self.known_misses for gap in miss.gaps(point))
        if missing:
            gaps = [Gap(missing, self.unmeasured_margin), *self.novelties, *gaps]
        measured = shared + (published.margin if published else 0)
        if calibrated:
            measured = max(measured, calibrated.margin)
        slowdown = measured + sum(gap.margin for gap in gaps)
        return Margin("extrapolated" if gaps else "validated", slowdown, shared, tuple(gaps))

    def _feature_gaps(self) -> Iterator[Gap]:
        if self.ttft_allowance_ms:
            words = f"{self.ttft_allowance_ms:g} ms is added to it"
            yield Gap(f"open-loop TTFT of a large expert model ({words})", 0)
        if self.reuse_share is not None:
            yield Gap(MISSING_SESSIONS, FOR_SIMULATED_HITS * self.reuse_share)
        if self.unmeasured_drafts:
            yield Gap(f"loaded runs with {self.unmeasured_drafts} drafts", FOR_SPECULATION)
        if self.searches_beams:
            yield Gap("runs of beam search", FOR_BEAMS)

    def _gaps(self, point: OperatingPoint, reach: Reach | None) -> Iterator[Gap]:
        if reach is None:
            return
        if halvings := _doublings(reach.least_budget_tokens, self.budget_tokens):
            words = f"runs with a token budget under {reach.least_budget_tokens:,}"
            yield Gap(words, PER_HALVED_BUDGET * halvings)
        if self.cache_gib < reach.least_cache_gib:
            words = f"runs with under {reach.least_cache_gib:g} GiB of cache on a GPU"
            yield Gap(words, _cache_error(self.cache_gib) - _cache_error(reach.least_cache_gib))
        if beyond := _doublings(point.sequences, reach.most_sequences):
            words = f"runs with over {reach.most_sequences:,.0f} sequences in a step"
            yield Gap(words, PER_DOUBLED_SEQUENCES * beyond)
        if point.saturation > reach.most_saturation:
            words = f"open-loop runs beyond {reach.most_saturation:.0%} of saturation"
            share = (point.saturation - reach.most_saturation) / (1 - reach.most_saturation)
            yield Gap(words, AT_SATURATION * share)


def is_large_expert_model(model: Model) -> bool:
    return model.experts is not None and model.total_parameters > LARGE_EXPERT_PARAMETERS


def _novelties(replica: Replica) -> Iterator[Gap]:
    if not has_measured_chip(replica.gpu):
        yield Gap(f"runs of any model on {replica.gpu.name}", FOR_UNMEASURED_CHIP)
    if replica.ranks > 1:
        yield Gap("open-loop runs of data-parallel attention", FOR_RANKS)
    if replica.nodes > 1:
        yield Gap(f"runs of a replica across nodes, over {replica.fabric}", ACROSS_NODES)


def _known_misses(replica: Replica) -> Iterator[KnownMiss]:
    if replica.engine.name == "trtllm":
        yield TRTLLM_IN_OPEN_LOOP
    if is_large_expert_model(replica.model):
        sequences = LARGE_EXPERT_BATCHES.from_sequences * replica.ranks
        yield LARGE_EXPERT_BATCHES._replace(from_sequences=sequences)


def _cache_error(cache_gib: float) -> float:
    return CACHE_ERROR_GIB / max(cache_gib, CACHE_ERROR_GIB)


def _doublings(value: float, start: float) -> float:
    return log2(value / start) if value > start else 0.0


def _in_whole_points(share: float) -> float:
    """Rounded up, so that the margin that a plan shows is the one that was simulated."""
    return ceil(round(100 * share, 6)) / 100
