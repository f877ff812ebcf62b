"""One replica as the scheduler sees it: step time, cache and limits."""

from typing import NamedTuple

from fleetplan.replica import StepTime
from fleetplan.scenario import Band
from fleetplan.scenario.policy import RoutingPolicy

UNLIMITED = 1 << 30
# vLLM's data-parallel balancer counts a waiting request as four running ones. With equal weights,
# requests that end together draw a bunch of new ones, which then queue behind each other.
UNANSWERED_WEIGHT = 4
LEAST_LOADED = 0
ROUND_ROBIN = 1
RANDOM = 2
POWER_OF_TWO = 3
LEAST_REQUESTS = 4
CACHE_AWARE = 5
SESSION_HASH = 6
POLICY_CODES: dict[RoutingPolicy, int] = {
    "least-loaded": LEAST_LOADED,
    "round-robin": ROUND_ROBIN,
    "random": RANDOM,
    "power-of-two": POWER_OF_TWO,
    "least-requests": LEAST_REQUESTS,
    "cache-aware": CACHE_AWARE,
    "session-hash": SESSION_HASH,
}

# How vllm-router 0.1.17 retries a refusal: the defaults in its router_args.py.
MOST_ATTEMPTS = 5
FIRST_BACKOFF_MS = 50
BACKOFF_MULTIPLIER = 1.5
BACKOFF_JITTER = 0.2  # the share by which a wait may be longer or shorter


class Drafts(NamedTuple):
    """Speculative decoding, for one decoding sequence in one step."""

    tokens: int = 0  # that are drafted; 0 turns it off
    budget_tokens: int = 1  # with its own token
    cache_tokens: int = 0  # held beyond its context
    stated_length: float = 1.0  # the engine's acceptance length, as it was measured
    credited_share: float = 0.0  # of the drafts that were accepted then
    correlation: float = 0.0  # of acceptance between two steps of one request

    def tokens_per_step(self, band: Band) -> float:
        return 1 + ((band.acceptance_length or self.stated_length) - 1) * self.credited_share


NO_DRAFTS = Drafts()


class Server(NamedTuple):
    time: StepTime
    max_num_batched_tokens: int
    max_num_seqs: int
    kv_blocks: int  # counting each layer's apart
    block_tokens: int
    max_model_len: int = UNLIMITED
    full_layers: int = 1
    window_layers: int = 0
    window_tokens: int = 0
    state_blocks: int = 0  # that the recurrent layers of one sequence hold
    ranks: int = 1  # of data-parallel attention; the limits and blocks above are their sums
    shares_cache: bool = False  # among its ranks
    largest_graph_tokens: int = 0  # of one rank
    reserves_output: bool = False
    mixes_prefill: bool = True
    schedules_ahead: bool = False  # a step is scheduled when the one before it begins
    long_prefill_token_threshold: int = UNLIMITED
    caps_lone_prefill: bool = False
    drafts: Drafts = NO_DRAFTS
    host_blocks: int = 0  # of the offloaded cache; each is `block_tokens` in every layer
    host_read_s_per_block: float = 0.0
    # The routers in routing of it. `least-loaded` is one ideal router, whatever their number.
    policy: int = LEAST_LOADED
    routers: int = 2  # as `export` runs against the loss of one node
    max_queued_requests: int = UNLIMITED
    long_request_tokens: int = UNLIMITED
    max_long_requests: int = UNLIMITED

    def tokens_in(self, blocks: float) -> float:
        """The tokens that these blocks hold in every layer."""
        return blocks * self.block_tokens / (self.full_layers + self.window_layers)
