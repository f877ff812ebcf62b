"""One pool of a rollout, with the replica and the traffic that it was planned for."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fleetplan.capacities.candidates import Candidates
from fleetplan.catalog.features import Feature, has_feature
from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.drafts import acceptance_by_band, draft_tokens
from fleetplan.plans.fleet import Activity, Metric, Pool
from fleetplan.replica import Replica
from fleetplan.scenario import Band
from fleetplan.simulation.streams import Load, Stream
from fleetplan.simulation.tally import Limit, limits_of
from fleetplan.units import MS_PER_S

# Limits hold at a percentile, and the requests beyond it are slower.
TAIL_FACTOR = 2
LEAST_SHUTDOWN_S = 30  # Kubernetes' own default


@dataclass(frozen=True)
class ServedPool:
    rollout: Rollout
    pool: Pool

    @cached_property
    def load(self) -> Load:
        """Its traffic with the demand headroom, and each band at the level that sends it most."""
        traffic, most = self.rollout.traffic, dict[Stream, float]()
        for level, pool in self.rollout.levels_of(self.pool):
            for band, share in pool.bands.items():
                stream = traffic.stream(level.demand, band, pool.input_ranges.get(band))
                most[stream] = max(
                    traffic.amount(level.demand, stream) * share, most.get(stream, 0)
                )
        return tuple(most.items())

    @property
    def streams(self) -> list[Stream]:
        return [stream.unabridged for stream, _ in self.load]

    @cached_property
    def peak_rates(self) -> dict[Stream, float]:
        """Replies a second at each band's peak. An engine counts each sample as a request."""
        return {
            stream.unabridged: self._peak_rps(stream, amount) * stream.band.samples
            for stream, amount in self.load
        }

    @cached_property
    def replica(self) -> Replica:
        traffic = self.rollout.traffic
        model = traffic.model_of(self.streams[0].band)
        config = Candidates(self.rollout.scenario, traffic).config(self.pool, model)
        return replace(config.replica, draft_tokens=draft_tokens(self.pool))

    @property
    def engine_words(self) -> str:
        return f"{self.rollout.scenario.engine.name} {self.rollout.engine_version}"

    @property
    def widest_beam(self) -> int:
        return max(stream.band.beam_width for stream, _ in self.load)

    @property
    def token_budget(self) -> int:
        return self.pool.engine_args.max_num_batched_tokens or self.replica.max_num_batched_tokens

    @property
    def max_model_len(self) -> int:
        return self.pool.engine_args.max_model_len or self.pool.memory.max_model_len

    @property
    def max_queued_requests(self) -> int | None:
        """The scenario's limit on a queue, if the engine can enforce one."""
        asked = self.rollout.scenario.routing.max_queued_requests
        return asked if self.has(Feature.QUEUE_CAP) else None

    @property
    def activities(self) -> list[Activity]:
        return [check.activity for check in self.rollout.checks_of(self.pool) if check.activity]

    @cached_property
    def shutdown_s(self) -> int:
        """Time for the longest planned request to wait, start and end."""
        return max(
            math.ceil(TAIL_FACTOR * max(map(self._longest_s, self.streams))), LEAST_SHUTDOWN_S
        )

    @property
    def acceptance_length(self) -> float:
        """The tokens that a step yields at the peak, rounded down to a hundredth."""
        lengths = acceptance_by_band(self.rollout.scenario, self.pool)
        tokens = {
            stream: stream.mean_output_tokens * rps for stream, rps in self.peak_rates.items()
        }
        steps = sum(per_s / lengths[stream.band.name] for stream, per_s in tokens.items())
        return math.floor(round(100 * sum(tokens.values()) / steps, 6)) / 100

    def has(self, feature: Feature) -> bool:
        return has_feature(self.rollout.scenario.engine.name, self.rollout.engine_version, feature)

    def limits_s(self, *metrics: Metric) -> list[float]:
        """The limits of all its bands on these metrics, as the engine sees them."""
        bands = (stream.band for stream in self.streams)
        pairs = ((b, limit) for b in bands for limit in limits_of(b) if limit.metric in metrics)
        return sorted({seconds for pair in pairs if (seconds := engine_limit_s(*pair)) > 0})

    def _peak_rps(self, stream: Stream, amount: float) -> float:
        """Users send more to a faster fleet, and the real one may be faster by the margin."""
        checks = (c for c in self.rollout.checks_of(self.pool) if c.band == stream.band.name)
        if simulated := [check.users.requests_per_s for check in checks if check.users]:
            return max(simulated) * (1 + self.pool.margin)
        return stream.unit_rps * stream.request_share * amount

    def _longest_s(self, stream: Stream) -> float:
        """How long a band's longest request may wait, prefill and stream."""
        checks = [c for c in self.rollout.checks_of(self.pool) if c.band == stream.band.name]
        gaps_ms = [c.limit for c in checks if c.metric in ("tpot_ms", "itl_ms")]
        gaps_ms += [MS_PER_S / c.streaming.slow_tokens_per_s for c in checks if c.streaming]
        waits_ms = [c.limit for c in checks if c.metric == "ttft_ms"]
        waits_ms += [activity.queue_p99_ms or 0 for activity in self.activities]
        chunk = min(
            self.pool.engine_args.long_prefill_token_threshold or math.inf, self.token_budget
        )
        longest = min(stream.longest_tokens, self.max_model_len)
        steps = math.ceil(longest / chunk) + min(longest_reply_tokens(stream), longest)
        whole_ms = [c.value or c.limit for c in checks if c.metric == "e2e_ms"]
        return (
            max([max(waits_ms, default=0) + steps * max(gaps_ms, default=0), *whole_ms]) / MS_PER_S
        )


def engine_limit_s(band: Band, limit: Limit) -> float:
    """An engine's clock leaves out the network and retrieval."""
    overhead_ms = band.ttft_overhead_ms if limit.metric in ("ttft_ms", "e2e_ms") else 0
    return round((limit.value - overhead_ms) / MS_PER_S, 6)


def longest_reply_tokens(stream: Stream) -> int:
    if lengths := stream.band.output_tokens:
        return math.ceil(lengths.max_tokens * stream.output_scale)
    return int(np.max(stream.typical["output_tokens"]))
