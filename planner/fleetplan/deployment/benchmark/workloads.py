"""The acceptance benchmark's traffic: what the plan simulated on a pool after its worst failure."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fleetplan.catalog.coverage import NEAR_SATURATION
from fleetplan.deployment.benchmark.durations import steady_duration_s
from fleetplan.deployment.benchmark.log_windows import logged_parts
from fleetplan.deployment.benchmark.pool_scripts import needs_scripts, pool_scripts
from fleetplan.deployment.benchmark.scripts import SEED, Script
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.served_pool import ServedPool
from fleetplan.plans.fleet import Pool
from fleetplan.replica.evidence import Lengths
from fleetplan.reports.latency_rows import share_of_limit
from fleetplan.scenario import Band
from fleetplan.scenario.users import UserCycle
from fleetplan.simulation import build_server, make_requests
from fleetplan.simulation.arrivals import steady_requests
from fleetplan.simulation.ceiling import Ceiling, mean_work
from fleetplan.simulation.kernel.state import Records
from fleetplan.simulation.streams import Load, Stream, scaled
from fleetplan.simulation.tally import Limit, limits_of
from fleetplan.simulation.user_streams import UserStream, is_closed
from fleetplan.units import MS_PER_S

BUSIEST_CLIENT_RPS = 200  # a guess at what one Python client streams without delaying it
MOST_CLIENT_USERS = 2000  # of send_traffic.py, which has a thread for each
MOST_CLIENT_TOKENS_PER_S = 2e6  # of prompts, which it writes out in about a quarter of its time


@dataclass(frozen=True)
class Workload:
    """One band on one pool. All the workloads of a pool run at the same time."""

    name: str
    pool: Pool
    replicas: int
    stream: Stream
    requests: Records
    duration_s: float
    is_timed: bool
    """Whether requests are sent at their own times, as a trace's are, or at a rate."""
    script: Script | None = None
    """What `send_traffic.py` plays, if it is needed. `requests` then leave out its warm-up."""

    @property
    def cycle(self) -> UserCycle | None:
        """That of users who wait for their replies. `requests` then stand for those promised."""
        return self.stream.cycle if isinstance(self.stream, UserStream) else None

    @property
    def band(self) -> Band:
        return self.stream.band

    @property
    def rps(self) -> float:
        return len(self.requests) / self.duration_s

    @cached_property
    def mean_input_tokens(self) -> float:
        return float(self.requests["prompt_tokens"].mean())

    @cached_property
    def mean_output_tokens(self) -> float:
        return float(self.requests["output_tokens"].mean())

    @property
    def limits(self) -> list[Limit]:
        reply_ms = self.cycle.slowest_reply_s * MS_PER_S if self.cycle else None
        return [
            *limits_of(self.band),
            *([Limit("mean_reply_ms", None, reply_ms)] if reply_ms else []),
        ]

    @property
    def flatters_hits(self) -> bool:
        """Whether a slice may hit more often than its pool.

        Among fewer replicas, a turn that is not hashed meets its context more often.
        """
        is_slice = self.replicas < self.pool.replicas_alive
        return is_slice and self.band.simulates_cache and self.pool.routing_policy != "session-hash"

    @property
    def traffic_words(self) -> str:
        """What a scripted run records of its traffic, since the rate depends on the server."""
        demand = f"{self.rps:.3g} req/s"
        if self.script and self.cycle:
            demand = f"{self.script.users} users who pause for {self.cycle.think_s:.3g} s"
        lengths = f"{self.stream.mean_input_tokens:.0f} and {self.stream.mean_output_tokens:.0f}"
        return f"{demand}, with {lengths} tokens, for {self.duration_s:.0f} s"

    @property
    def has_fixed_lengths(self) -> bool:
        return not any(np.ptp(self.requests[key]) for key in ("prompt_tokens", "output_tokens"))


def workloads(rollout: Rollout, pool: Pool, most_replicas: int | None = None) -> list[Workload]:
    """One for each band. On fewer replicas than survive, the rate is cut in proportion."""
    replicas = min(pool.replicas_alive, most_replicas or pool.replicas_alive)
    load = scaled(ServedPool(rollout, pool).load, replicas / pool.replicas_alive)
    if needs_scripts(load):
        return list(_scripted(rollout, pool, replicas, load))
    is_timed = any(stream.trace for stream, _ in load)
    parts, duration_s = (
        logged_parts(load, rollout.checks_of(pool), SEED) if is_timed else _steady(load)
    )
    names = (rollout.run_name(pool, stream.band.name) for stream, _ in load)
    return [
        Workload(name, pool, replicas, stream, requests, duration_s, is_timed)
        for name, (stream, _), requests in zip(names, load, parts, strict=True)
        if len(requests)
    ]


def hardest_level(rollout: Rollout, pool: Pool) -> tuple[Rollout, Pool]:
    """The level at which its replay came nearest to a limit, and the pool as it runs there."""

    def nearness(level: Rollout) -> float:
        return max(map(share_of_limit, level.checks_of(pool)), default=0)

    return max(rollout.levels_of(pool), key=lambda pair: nearness(pair[0]))


def saturating_rps(rollout: Rollout, workload: Workload, lengths: Lengths) -> float:
    """The rate at which requests of these lengths take a replica as near saturation as planned.

    It is 0 for a pool that is not near it.
    """
    pool, served = workload.pool, ServedPool(rollout, workload.pool)
    replica = served.replica
    sequences = pool.engine_args.max_num_seqs or replica.max_num_seqs
    server = build_server(replica, pool.memory, served.token_budget, sequences)
    ceiling = Ceiling([server])
    planned = ceiling.operating_point(scaled(served.load, 1 / pool.replicas_alive))
    if planned.saturation <= NEAR_SATURATION:
        return 0
    drafts = server.drafts._replace(stated_length=served.acceptance_length, credited_share=1.0)
    request = mean_work(make_requests([0.0], *lengths), server.window_tokens, drafts=drafts)
    return planned.saturation * ceiling.most_rps(request)


def testable_replicas(rollout: Rollout, pool: Pool) -> int:
    """The replicas that survive a failure, or as many as one client for each band can load."""
    shares = [1.0]
    for stream, amount in ServedPool(rollout, pool).load:
        rps = stream.unit_rps * stream.request_share * amount
        shares.append(BUSIEST_CLIENT_RPS / rps)
        if isinstance(stream, UserStream):
            shares.append(MOST_CLIENT_USERS / (rps * stream.slowest_cycle_s))
        if isinstance(stream, UserStream) or stream.band.simulates_cache:
            shares.append(MOST_CLIENT_TOKENS_PER_S / (rps * stream.mean_input_tokens))
    return max(math.floor(pool.replicas_alive * min(shares)), 1)


def _scripted(rollout: Rollout, pool: Pool, replicas: int, load: Load) -> Iterator[Workload]:
    scripts, duration_s = pool_scripts(load, rollout.checks_of(pool))
    for (stream, amount), script in zip(load, scripts, strict=True):
        judged = script.requests[script.requests["arrival_s"] >= script.warm_up_s]
        if is_closed(stream):
            judged = script.requests[: math.ceil(amount * duration_s)]
        if len(judged):
            name = rollout.run_name(pool, stream.band.name)
            yield Workload(name, pool, replicas, stream, judged, duration_s, True, script)


def _steady(load: Load) -> tuple[list[Records], float]:
    duration_s = steady_duration_s(load)
    counts = [math.ceil(round(s.mean_rps * amount * duration_s, 6)) for s, amount in load]
    pairs = zip(load, counts, strict=True)
    parts = [steady_requests((band,), range(count), SEED) for band, count in pairs]
    return parts, duration_s
