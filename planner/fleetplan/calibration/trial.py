"""Runs an operating point through the planner's own step time and scheduler."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from fleetplan.calibration.points import MOST_REQUESTS, Point
from fleetplan.catalog import Profile
from fleetplan.catalog.coverage import OperatingPoint
from fleetplan.replica import Margin, MarginRule, MemoryFit, Replica
from fleetplan.simulation import (
    Run,
    Server,
    build_server,
    make_requests,
    run_closed_loop,
    run_open_loop,
)
from fleetplan.simulation.ceiling import Ceiling, mean_work
from fleetplan.simulation.kernel.server import UNLIMITED
from fleetplan.simulation.kernel.state import Floats, Records
from fleetplan.simulation.streams import HIGH_PERCENTILE

# What benchmarks usually do, where a point does not say.
ROUNDS = 10  # requests for each client of a closed loop
OPEN_LOOP_S = 400
WARM_UP_SHARE = 0.3
OFFLINE_REQUESTS = 3000
FEWEST_OPEN_LOOP_REQUESTS = 2000
CLIENT_GAP_S = 0.001  # between the first requests of a closed loop
# Real clients with equal lengths fall out of step, unless every prefill holds them all up. This
# much spread in the replies does the same, and suits the published closed loops best.
DRIFT_CV = 0.01
# Tools spread lengths evenly around a nominal one, which cannot give a wider spread than this.
WIDEST_UNIFORM_CV = 3**-0.5
POOLED_REQUESTS = 2000  # A shorter open-loop run is repeated, as one run's p99 is largely chance.
MOST_REPEATS = 8


class Prediction(NamedTuple):
    ttft_mean_ms: float
    tpot_mean_ms: float
    """NaN for replies of one token."""
    output_tok_s: float
    ttft_p99_ms: float
    tpot_p99_ms: float
    ttft_p50_ms: float
    tpot_p50_ms: float


@dataclass(frozen=True)
class Trial:
    """A point made ready to run."""

    point: Point
    replica: Replica
    fit: MemoryFit
    note: str = ""

    def under(self, profile: Profile) -> "Trial":
        return replace(self, replica=with_engine(self.replica, profile=profile))

    def server(self, profile: Profile | None = None, slowdown: float = 0.0) -> Server:
        replica = self.under(profile).replica if profile else self.replica
        limits = replica.max_num_batched_tokens, replica.max_num_seqs
        return build_server(replica, self.fit, *limits, slowdown)

    def predict(self, server: Server | None = None) -> Prediction:
        if server is None:
            return self._plain_prediction
        steady = self.point.load_kind == "rate" and not self.point.requests
        each = [
            _summary(self._run(server, requests), self._copies, steady)
            for requests in self._repeats
        ]
        return Prediction(*np.mean(each, axis=0).tolist())

    @cached_property
    def operating_point(self) -> OperatingPoint:
        point, server = self.point, self.server()
        ceiling = Ceiling([server])
        work = mean_work(self._repeats[0], server.window_tokens, drafts=server.drafts)
        if point.load_kind == "rate":
            return ceiling.operating_point_of(work.times((point.load or 0) / point.replicas))
        sequences = ceiling.operating_point_of(work.times(UNLIMITED)).sequences
        waiting = self._clients if point.load_kind == "concurrency" else len(self._repeats[0])
        tokens_per_s = np.nan_to_num(self.predict().output_tok_s) / point.replicas
        return OperatingPoint(min(sequences, waiting), float(tokens_per_s), saturation=0)

    @property
    def margin(self) -> Margin:
        """As a plan would give it at this operating point."""
        return self._margin_rule.at(self.operating_point)

    def safe(self, profile: Profile | None = None) -> Prediction:
        """With its margin. The allowance comes last, lest it ease a closed loop's load."""
        slow = self.predict(self.server(profile, self.margin.slowdown))
        allowance_ms = self._margin_rule.ttft_allowance_ms
        return slow._replace(
            ttft_mean_ms=slow.ttft_mean_ms + allowance_ms,
            ttft_p50_ms=slow.ttft_p50_ms + allowance_ms,
            ttft_p99_ms=slow.ttft_p99_ms + allowance_ms,
        )

    @cached_property
    def _margin_rule(self) -> MarginRule:
        columns = self._repeats[0]["prompt_tokens"], self._repeats[0]["output_tokens"]
        prompt, reply = np.percentile(columns, HIGH_PERCENTILE, axis=1).tolist()
        return MarginRule.of(self.replica, self.fit.kv_gib, [(prompt, reply)])

    @cached_property
    def _plain_prediction(self) -> Prediction:
        return self.predict(self.server())

    def _run(self, server: Server, requests: Records) -> Run:
        if self.point.load_kind == "concurrency":
            return run_closed_loop(server, self._clients, requests.copy())
        return run_open_loop(server, self._replicas_run, requests.copy())

    @property
    def _replicas_run(self) -> int:
        """Only arrivals at a rate need the router; otherwise one replica stands for all."""
        return self.point.replicas if self.point.load_kind == "rate" else 1

    @property
    def _clients(self) -> int:
        return ceil((self.point.load or 1) / self.point.replicas)

    @property
    def _copies(self) -> float:
        if self.point.load_kind == "concurrency":
            return (self.point.load or 1) / self._clients
        return self.point.replicas / self._replicas_run

    @cached_property
    def _repeats(self) -> list[Records]:
        point = self.point
        count = ceil(point.requests / self._copies) if point.requests else self._usual_count()
        repeats = ceil(POOLED_REQUESTS / count) if point.load_kind == "rate" else 1
        return [self._requests(count, seed) for seed in range(min(repeats, MOST_REPEATS))]

    def _requests(self, count: int, seed: int) -> Records:
        point, random = self.point, np.random.default_rng(seed)
        arrival_s: Floats = np.zeros(count)
        if point.load_kind == "rate":
            arrival_s = np.cumsum(_gamma(random, 1 / (point.load or 1), point.arrival_cv, count))
        elif point.load_kind == "concurrency":
            arrival_s += np.arange(count) * CLIENT_GAP_S
        prompts = _lengths(random, point.input_tokens, point.length_cv, count)
        drifts = point.load_kind == "concurrency" and self.replica.profile.mixes_prefill
        drift = DRIFT_CV if drifts else 0
        output_cv = point.length_cv if point.output_length_cv is None else point.output_length_cv
        outputs = _lengths(random, point.output_tokens, max(output_cv, drift), count)
        room = max(self.fit.kv_tokens, self.fit.max_model_len)
        shrink = np.minimum(1, room / (prompts + outputs))  # a client sends only what is taken
        lengths = (np.maximum(1, np.round(each * shrink)) for each in (prompts, outputs))
        requests = make_requests(arrival_s, *lengths)
        # The last token of a prompt is always computed, since it yields the first reply.
        hits = requests["prompt_tokens"] * point.prefix_hit_rate
        requests["cached_tokens"] = np.minimum(hits, requests["prompt_tokens"] - 1)
        return requests

    def _usual_count(self) -> int:
        by_rate = max(FEWEST_OPEN_LOOP_REQUESTS, round(OPEN_LOOP_S * (self.point.load or 0)))
        counts = {"concurrency": ROUNDS * self._clients, "rate": by_rate}
        return min(counts.get(self.point.load_kind, OFFLINE_REQUESTS), MOST_REQUESTS)


def with_engine(replica: Replica, **changes: object) -> Replica:
    return replace(replica, engine=replica.engine.model_copy(update=changes))


def _lengths(random: np.random.Generator, mean: float, cv: float, count: int) -> Floats:
    if cv > WIDEST_UNIFORM_CV:
        return _gamma(random, mean, cv, count)
    offsets: Floats = random.permutation((2 * np.arange(count) + 1) / count - 1)
    return mean * (1 + offsets * cv / WIDEST_UNIFORM_CV)


def _gamma(random: np.random.Generator, mean: float, cv: float, count: int) -> Floats:
    """Gamma-distributed values with exactly this mean."""
    values = random.gamma(cv**-2, size=count) if cv > 1e-6 else np.ones(count)
    spread: Floats = values * mean / values.mean()
    return spread


def _summary(run: Run, copies: float, steady: bool) -> Prediction:
    """Of the whole run, as benchmarks report it, or of its steady part."""
    requests = run.requests
    arrival_s, finished_s = requests["arrival_s"], requests["finished_s"]
    served = np.isfinite(finished_s)
    if not served.any():
        return Prediction(*[np.nan] * len(Prediction._fields))
    start_s, end_s = arrival_s[0], finished_s[served].max() + run.server.time.added_ttft_s
    if steady:
        start_s, end_s = arrival_s[int(WARM_UP_SHARE * len(requests))], arrival_s[-1]
    tokens = requests["output_tokens"][(start_s <= finished_s) & (finished_s <= end_s)].sum()
    counted = served & (arrival_s >= start_s)
    has_gaps = counted & (requests["output_tokens"] > 1)
    ttft_ms = run.ttft_ms[counted]
    tpot_ms = run.tpot_ms[has_gaps] if has_gaps.any() else np.array([np.nan])
    return Prediction(
        ttft_mean_ms=float(ttft_ms.mean()),
        tpot_mean_ms=float(tpot_ms.mean()),
        output_tok_s=float(copies * tokens / (end_s - start_s)),
        ttft_p99_ms=float(np.percentile(ttft_ms, 99)),
        tpot_p99_ms=float(np.percentile(tpot_ms, 99)),
        ttft_p50_ms=float(np.median(ttft_ms)),
        tpot_p50_ms=float(np.median(tpot_ms)),
    )
