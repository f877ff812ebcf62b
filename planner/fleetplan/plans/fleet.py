"""A fleet as it is written down, in a plan or by hand, and the checks that its replay yields."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from fleetplan.catalog.gpu import GpuCount
from fleetplan.catalog.speculation import DraftTokens
from fleetplan.inputs.quantities import (
    LONGEST_NAME,
    Count,
    Name,
    PositiveAmount,
    PositiveCount,
    Share,
)
from fleetplan.inputs.section import Section
from fleetplan.replica import MemoryFit, Parallelism
from fleetplan.scenario.policy import RoutingPolicy

ANY_LENGTH = 10**9  # the upper end of a range of prompts that has none
LONGEST_STEM = LONGEST_NAME - len("-99999")

Metric = Literal["ttft_ms", "tpot_ms", "itl_ms", "e2e_ms", "error_rate", "mean_reply_ms"]
State = Literal["healthy", "degraded"]
Bottleneck = Literal["cache", "prefill compute", "decode bandwidth", "interconnect", "queueing"]
# It is written only where it is not 1, so a fleet that has no use for the key does not show it.
UsuallyOne = Annotated[GpuCount, Field(exclude_if=lambda count: count == 1)]


def pool_stem(bands: Iterable[str]) -> str:
    """A pool's name without the number that tells pools apart, and short enough to take it."""
    return "+".join(bands)[:LONGEST_STEM]


def pool_identity(
    node_type: str, precision: str, split: Parallelism, bands: Iterable[str]
) -> object:
    """What stays the same while a pool only grows or shrinks."""
    return node_type, precision, split, frozenset(bands)


class EngineArgs(Section):
    """A replica's engine arguments, under vLLM's names."""

    max_num_batched_tokens: PositiveCount | None = None
    max_num_seqs: PositiveCount | None = None
    max_model_len: PositiveCount | None = None
    gpu_memory_utilization: Annotated[Share, Field(gt=0)] | None = None
    long_prefill_token_threshold: PositiveCount | None = None
    scheduling_policy: Literal["fcfs", "priority"] | None = None
    enable_prefix_caching: bool | None = None
    kv_offloading_size: PositiveAmount | None = None
    """GiB of host memory that one replica's prefix cache may use."""
    num_speculative_tokens: DraftTokens | None = None
    """Drafts in a step, by the method of the scenario's `engine.speculative`. 0 is off."""


class PoolSpec(Section):
    """What it takes to replay a pool."""

    name: Name
    node_type: Name
    precision: Name
    tp: GpuCount
    pp: GpuCount = 1
    ep: UsuallyOne = 1
    replicas: PositiveCount
    bands: dict[Name, Share]
    """The share that it serves of each."""
    input_ranges: dict[Name, tuple[PositiveCount, PositiveCount]] = {}  # noqa: RUF012
    """For a band that is routed by length: the prompts that its share is of, both ends included."""
    engine_args: EngineArgs = EngineArgs()
    routing_policy: RoutingPolicy | None = None
    """How its router picks a replica, unless the scenario names a policy for all pools."""

    @property
    def parallelism(self) -> Parallelism:
        return Parallelism(self.tp, self.pp, self.ep)

    @property
    def replica_gpus(self) -> int:
        return self.parallelism.gpus

    @property
    def gpus(self) -> int:
        return self.replicas * self.replica_gpus


class StatedCapacity(Section):
    rps_per_replica: float
    predicted_rps_per_replica: float


class Pool(PoolSpec):
    routing_policy: RoutingPolicy
    model: str
    weights: str
    kv_cache: str
    replicas_alive: int
    """After the worst failure that the plan covers."""
    evidence: Literal["calibrated", "validated", "extrapolated", "user-stated"]
    missing_evidence: str | None
    margin: float
    """Every step was slowed by this share, after that failure. A lighter load may take less."""
    shared_margin: float | None = None
    """The part of it that any other option would have too."""
    benchmark: str | None = None
    """The measurement that would remove the rest of it."""
    stated: StatedCapacity | None = None
    limited_by: Bottleneck | None
    memory: MemoryFit
    nodes_per_replica: UsuallyOne = 1

    @property
    def replica_kv_tokens(self) -> int:
        """`memory` is that of one data-parallel rank."""
        return self.memory.kv_tokens * self.parallelism.ranks


class Layout(Section):
    """`count` nodes that each hold these replicas."""

    node_type: Name
    count: Count
    replicas: dict[Name, Count]
    zone: Count = 0
    nodes_per_replica: UsuallyOne = 1
    """Above 1, every so many of the nodes hold one replica between them, and fail as one."""

    @property
    def node_sets(self) -> int:
        """How many times `replicas` is held."""
        return self.count // self.nodes_per_replica

    def replicas_of(self, pool: str) -> int:
        return self.replicas.get(pool, 0) * self.node_sets


class Spread(Section):
    p50: float
    p99: float
    limit: float


class MemoryPoint(Section):
    """What holds a replica's cache, on average, in one stretch of a replay."""

    time_s: float
    active_tokens: float
    """Of the requests that are running."""
    retained_tokens: float
    """Of finished ones, until they are evicted."""


class Activity(Section):
    """What a pool did in a replay. Rates are for the pool, and spreads for one replica."""

    replicas: int
    requests: int
    """Simulated, and judged."""
    queue_p50_ms: float | None
    queue_p99_ms: float | None
    prefill_tokens_per_s: float
    decode_tokens_per_s: float
    goodput_rps: float
    """Requests a second that met all their band's limits."""
    preemptions_per_thousand_requests: float
    refused_share: float
    resident_tokens: Spread
    active_sequences: Spread
    prefix_hit_rate: float = 0
    """The share of prompt tokens that were not computed: as stated, or as simulated."""
    host_hit_rate: float | None = None
    """The part of that which was read from host memory. Null without any."""
    retained_tokens: Spread | None = None
    """Beside `resident_tokens`. Null unless the prefix cache is simulated."""
    memory_over_time: tuple[MemoryPoint, ...] = ()


class Throughput(Section):
    """What a band's users got from one pool."""

    users: float
    requests_per_s: float
    promised_requests_per_s: float
    """What they would send if replies took as long as their limits allow."""
    in_flight: float
    """The mean number who are waiting for a reply."""


class Streaming(Section):
    """How fast a band's replies stream, each at its own mean pace."""

    median_tokens_per_s: float
    percentile: float
    slow_tokens_per_s: float
    """That percentile of replies is at least this fast."""


class Check(Section):
    """One limit of one band in one pool, simulated."""

    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    period: str
    level: int | None = None
    """Where the period has levels, this one's place among them, from 0."""
    state: State
    band: str
    pool: str | None
    metric: Metric
    percentile: float | None
    value: float | None
    """Null where that percentile is never served, or where no request has the metric."""
    limit: float
    passed: bool = Field(alias="pass")
    note: str | None = None
    window_s: float | None = None
    """Of a log: `value` is that of its worst window of this length. Null if it is judged whole."""
    worst_window_s: tuple[float, float] | None = None
    """When that window starts and ends, in seconds from the start of the log."""
    is_of_excerpt: bool = False
    """For the healthy state of a huge log, which is replayed in its busiest windows only."""
    queue_grows: bool = Field(False, exclude_if=lambda grows: not grows)
    """Whether requests came faster than the pool served them, so that waits rise without end."""
    refused_share: float = 0
    """Of the band's requests in this pool. They count as misses."""
    refused_because: str | None = None
    worst_minute: float | None = None
    """The same percentile in a trace's worst minute."""
    activity: Activity | None = None
    streaming: Streaming | None = None
    """Only for a band with no limit on the gaps between its tokens."""
    users: Throughput | None = None
    """Only where the metric is `mean_reply_ms`."""
