"""The most that one replica could carry if its work came perfectly evenly.

It is an upper bound: the search rules fleets out by it, and takes no capacity from it.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, isotonic_regression

from fleetplan.catalog.coverage import OperatingPoint
from fleetplan.simulation import Server
from fleetplan.simulation.kernel.server import NO_DRAFTS, UNLIMITED, Drafts
from fleetplan.simulation.kernel.state import PARTS_PER_TOKEN, Floats, Records
from fleetplan.simulation.streams import Load, Stream
from fleetplan.simulation.tally import limits_of
from fleetplan.simulation.user_streams import UserStream, is_closed
from fleetplan.units import MS_PER_S, SECONDS_PER_HOUR

NEXT_TO_NOTHING = 1e-100  # It stands for a divisor of 0, as with one-token replies.
LEAST_BINDING_PERCENTILE = 90  # A looser TPOT limit says little about the mean step.
MOST_SHED = 0.5  # of the requests, where no limit counts them
LONGEST_STEP_S = SECONDS_PER_HOUR  # It brackets the search for the step time of users.
STEP_TOLERANCE_S = 1e-4
NOISE_FACTOR = 1.03  # By chance, a run may pass a little above its true capacity.


class Work(NamedTuple):
    """What a request asks of a replica, on average."""

    tokens: float
    sequence_steps: float
    context_reads: float
    window_reads: float
    pairs: float
    window_pairs: float
    cache_steps: float  # tokens held in the full layers, summed over steps
    output_tokens: float  # after the first

    def times(self, factor: float) -> "Work":
        return Work(*(factor * part for part in self))


class Ceiling:
    def __init__(self, servers: list[Server], slowdown: float = 0.0) -> None:
        """For the best of several settings of one replica."""
        self._slowdown = slowdown
        self._server = max(servers, key=lambda server: server.max_num_batched_tokens)
        self._sequences = max(server.max_num_seqs for server in servers)
        self._layer_tokens = max(server.kv_blocks * server.block_tokens for server in servers)
        self._tokens, self._step_s = _lower_hull(self._server.time.by_tokens_s)

    def multiple(self, load: Load) -> float:
        """An upper bound on the multiple of this load that one replica carries."""
        return NOISE_FACTOR * self.fluid_multiple(load)

    def fluid_multiple(self, load: Load) -> float:
        """The same in the fluid limit, with no allowance for noise."""
        work = self._work_per_s([(stream, stream.mean_rps * amount) for stream, amount in load])
        step_s = self._steps_s(work)
        longest_s = _longest_mean_step_s(load, self._server.drafts)
        within_tpot = float(np.interp(longest_s, step_s, self._tokens))
        step_tokens = min(within_tpot, self._most_step_tokens(work))
        return self._tokens_per_s(step_tokens, step_s) / work.tokens

    def operating_point(self, load: Load) -> OperatingPoint:
        """How hard one replica works under this load, at its peak rates."""
        step_s = self._step_s_of_users(load) if any(is_closed(s) for s, _ in load) else 0.0
        return self.operating_point_of(self._work_per_s(self._peak_rates(load, step_s)))

    def operating_point_of(self, work: Work) -> OperatingPoint:
        """How hard one replica works if it is given this work every second."""
        saturation = 1 / self.most_rps(work)
        return OperatingPoint(
            sequences=self._step_tokens(work) * work.sequence_steps / work.tokens,
            output_tokens_per_s=work.output_tokens / max(saturation, 1),
            saturation=min(saturation, 1.0),
        )

    def most_rps(self, request: Work) -> float:
        """The rate at saturation, with no limit on latency."""
        step_tokens = self._most_step_tokens(request)
        return self._tokens_per_s(step_tokens, self._steps_s(request)) / request.tokens

    def _step_s_of_users(self, load: Load) -> float:
        """Quicker steps bring users back sooner, which slows the steps. They balance here."""

        def excess_s(step_s: float) -> float:
            work = self._work_per_s(self._peak_rates(load, step_s))
            steps_s = self._steps_s(work)
            return float(np.interp(self._step_tokens(work), self._tokens, steps_s)) - step_s

        return float(brentq(excess_s, 0, LONGEST_STEP_S, xtol=STEP_TOLERANCE_S))

    def _step_tokens(self, work: Work) -> float:
        """A step takes in all that arrived during the one before."""
        tokens_per_s = self._tokens / self._steps_s(work)
        arriving = float(np.interp(work.tokens, tokens_per_s, self._tokens))
        return min(arriving, self._most_step_tokens(work))

    def _work_per_s(self, rates: list[tuple[Stream, float]]) -> Work:
        each = [work_of(stream, self._server).times(rps) for stream, rps in rates]
        return Work(*map(sum, zip(*each, strict=True)))

    def _steps_s(self, work: Work) -> Floats:
        """The step time at each corner of the hull, with this work's attention."""
        time = self._server.time
        per_token_s = (
            time.per_sequence_s * work.sequence_steps
            + time.per_context_token_s * work.context_reads
            + time.per_window_token_s * work.window_reads
            + time.per_pair_s * work.pairs
            + time.per_window_pair_s * work.window_pairs
        ) / work.tokens
        return (1 + self._slowdown) * (self._step_s + per_token_s * self._tokens)

    def _most_step_tokens(self, work: Work) -> float:
        """What the budget, the cache and the cap on sequences allow."""
        server = self._server
        held = server.full_layers * work.cache_steps + server.window_layers * work.window_reads
        held += server.state_blocks * server.block_tokens * work.sequence_steps
        return min(
            float(self._tokens[-1]),
            work.tokens * self._layer_tokens / max(held, NEXT_TO_NOTHING),
            work.tokens * self._sequences / max(work.sequence_steps, NEXT_TO_NOTHING),
        )

    def _tokens_per_s(self, step_tokens: float, step_s: Floats) -> float:
        return step_tokens / float(np.interp(step_tokens, self._tokens, step_s))

    def _peak_rates(self, load: Load, step_s: float) -> list[tuple[Stream, float]]:
        """Users send more than they are promised where steps of this length answer them sooner."""
        rates = []
        for stream, amount in load:
            rps = stream.unit_rps * stream.request_share * amount
            if isinstance(stream, UserStream) and (cycle := stream.cycle):
                token_s = step_s / self._server.drafts.tokens_per_step(stream.band)
                reply_s = min(token_s * stream.mean_output_tokens, cycle.slowest_reply_s)
                rps *= cycle.total_s / (cycle.think_s + reply_s)
            rates.append((stream, rps))
        return rates


class Ceilings(NamedTuple):
    """One for each draft length that a replica may take."""

    each: list[Ceiling]

    def multiple(self, load: Load) -> float:
        return max(ceiling.multiple(load) for ceiling in self.each)

    def least_multiple(self, load: Load) -> float:
        return min(ceiling.multiple(load) for ceiling in self.each)

    def fluid_multiple(self, load: Load) -> float:
        return max(ceiling.fluid_multiple(load) for ceiling in self.each)


def work_of(stream: Stream, server: Server) -> Work:
    """A request that is refused asks nothing. A router that sheds load may shed the heaviest."""
    may_shed = min(server.max_queued_requests, server.max_long_requests) < UNLIMITED
    # A limit on token gaps allows a share of the gaps, which says nothing of requests.
    allowances = (limit.allowance for limit in limits_of(stream.band) if limit.metric != "itl_ms")
    shed_share = min(allowances, default=MOST_SHED) if may_shed else 0.0
    context_tokens = min(server.max_model_len, stream.longest_tokens)
    return _work_of(stream, server.window_tokens, context_tokens, shed_share, server.drafts)


@lru_cache(maxsize=1024)
def _work_of(
    stream: Stream, window_tokens: int, context_tokens: int, shed_share: float, drafts: Drafts
) -> Work:
    requests = stream.typical
    if stream.band.simulates_cache:  # At best, others that are running hold all that one hits.
        requests = requests.copy()
        requests["shared_tokens"] = requests["cached_tokens"]
    return mean_work(requests, window_tokens, context_tokens, shed_share, drafts)


def mean_work(
    requests: Records,
    window_tokens: int,
    context_tokens: int = UNLIMITED,
    shed_share: float = 0,
    drafts: Drafts = NO_DRAFTS,
) -> Work:
    prompt, output, cached, shared = (
        requests[f"{name}_tokens"].astype(float)
        for name in ("prompt", "output", "cached", "shared")
    )
    acceptance = requests["acceptance"] / PARTS_PER_TOKEN
    stated = np.where(acceptance, acceptance, drafts.stated_length)
    steps = (output - 1) / (1 + (stated - 1) * drafts.credited_share)
    context, computed = prompt + output / 2, prompt - cached
    sequence_steps = steps * requests["samples"]
    parts = (
        computed + sequence_steps * (1 + drafts.tokens),
        sequence_steps,
        sequence_steps * context,
        sequence_steps * np.minimum(context, window_tokens),
        computed * (prompt + cached) / 2,
        computed * np.minimum(prompt, window_tokens) / 2,
        steps * (prompt - shared) + sequence_steps * output / 2,
        (output - 1) * requests["samples"],
    )
    # If none fits, the pool fails at any load, and any bound will do.
    fits = prompt + output <= max(context_tokens, (prompt + output).min())
    kept = max(round(len(prompt) * (1 - shed_share)), 1)
    return Work(*(float(np.sort(part[fits])[:kept].sum()) / len(prompt) for part in parts))


def _longest_mean_step_s(load: Load, drafts: Drafts) -> float:
    limits_ms = [
        slo.tpot_ms * drafts.tokens_per_step(stream.band)
        for stream, _ in load
        for slo in stream.band.slo
        if slo.tpot_ms and slo.percentile >= LEAST_BINDING_PERCENTILE
        if stream.mean_output_tokens >= 2
    ]
    return min(limits_ms, default=np.inf) / MS_PER_S


def _lower_hull(by_tokens_s: Floats) -> tuple[Floats, Floats]:
    """Small and large steps in turn can beat even ones where the step time is concave."""
    slopes = isotonic_regression(np.diff(by_tokens_s[1:]))
    corners = slopes.blocks + 1
    return corners.astype(float), by_tokens_s[corners]
