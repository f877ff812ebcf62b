"""The engine arguments that a pool is tried with, where neither it nor the scenario sets them."""

import math
from collections.abc import Sequence
from functools import lru_cache

from fleetplan.capacities.config import MOST_CACHED, Config
from fleetplan.plans.fleet import EngineArgs
from fleetplan.replica import MemoryFit, Replica, step_time
from fleetplan.replica.drafter import budget_per_decode
from fleetplan.scenario import Band
from fleetplan.simulation.kernel.state import MOST_SEQUENCES
from fleetplan.simulation.streams import Stream
from fleetplan.units import MS_PER_S

# A small budget keeps decoding smooth, and a large one starts prompts sooner. Above 128 they are
# multiples of 256, where FP8 matrix products are quickest.
TOKEN_BUDGETS = (128, 256, 512, 768, 1024, 1536, 2048, 4096, 8192)
# These are for a GPU so slow that a step of 128 tokens takes much of the gap between tokens.
SMALL_TOKEN_BUDGETS = (64, 96)
SLOW_STEP_SHARE = 0.5  # of the limit on that gap
LEAST_GAIN_OF_A_SMALL_STEP = 0.1  # of its time; where reading the weights takes it all, none
FEWEST_SEQUENCES = 64
SEQUENCES_PER_FULL_CACHE = 2  # so the cap hardly binds, yet the sampler takes little memory


def token_budgets(config: Config, bands: Sequence[Band], slowdown: float) -> tuple[int, ...]:
    """The usual budgets, and the small ones too where a usual step is slow beside the limits."""
    gaps_ms = [ms for band in bands for slo in band.slo for ms in (slo.tpot_ms, slo.itl_ms) if ms]
    small_s, usual_s = _small_steps_s(config, slowdown)
    is_slow = usual_s * MS_PER_S > SLOW_STEP_SHARE * min(gaps_ms, default=math.inf)
    if is_slow and small_s < usual_s * (1 - LEAST_GAIN_OF_A_SMALL_STEP):
        return (*SMALL_TOKEN_BUDGETS, *TOKEN_BUDGETS)
    return TOKEN_BUDGETS


def useful_sequences(replica: Replica, fit: MemoryFit, streams: Sequence[Stream]) -> int:
    """A cap on sequences that is high enough for the cache to bind first."""
    window_share = fit.window_layers / (fit.full_layers + fit.window_layers)
    unshared_tokens = min(
        max(s.mean_input_tokens - s.band.shared_prefix_tokens, 1) / s.band.sequences
        + s.mean_output_tokens / 2
        for s in streams
    )
    held_tokens = unshared_tokens - window_share * max(unshared_tokens - fit.window_tokens, 0)
    wanted = max(SEQUENCES_PER_FULL_CACHE * fit.kv_tokens / held_tokens, FEWEST_SEQUENCES)
    most = min(replica.max_num_seqs, MOST_SEQUENCES)
    if fit.sequence_state_gib:
        return min(fit.sequences_with_state(unshared_tokens), most)
    return int(min(2 ** math.ceil(math.log2(wanted)), most))


def with_defaults(
    args: EngineArgs,
    replica: Replica,
    bands: Sequence[Band],
    max_model_len: int,
    sequences: int,
    shortest_draft: int | None,
) -> EngineArgs:
    """What `args` leaves out comes from the scenario's engine, the bands and the other figures."""
    budget = args.max_num_batched_tokens or replica.max_num_batched_tokens
    drafts = shortest_draft if args.num_speculative_tokens is None else args.num_speculative_tokens
    # With no more sequences than this, the engine never has to cut their drafts short.
    decodes = max(budget // budget_per_decode(replica.engine, drafts or 0), 1)
    defaults = EngineArgs(
        max_num_batched_tokens=budget,
        max_num_seqs=min(sequences, decodes),
        num_speculative_tokens=drafts,
        max_model_len=max_model_len,
        gpu_memory_utilization=replica.gpu_memory_utilization,
        long_prefill_token_threshold=replica.engine.long_prefill_token_threshold,
        scheduling_policy="priority" if len({band.priority for band in bands}) > 1 else "fcfs",
        enable_prefix_caching=any(map(_reuses_prefixes, bands)),
    )
    full = defaults.model_copy(update=args.model_dump(exclude_none=True))
    if (full.long_prefill_token_threshold or 0) > (full.max_model_len or math.inf):
        # Such a cap never binds, and vLLM refuses it.
        return full.model_copy(update={"long_prefill_token_threshold": full.max_model_len})
    return full


def _reuses_prefixes(band: Band) -> bool:
    is_stated = bool(band.stated_hit_rate or band.shared_prefix_tokens)
    return is_stated or band.simulates_cache or band.sequences > 1


@lru_cache(maxsize=MOST_CACHED)
def _small_steps_s(config: Config, slowdown: float) -> tuple[float, float]:
    """The time of a full step at the smallest budget of all, and at the smallest usual one."""
    by_tokens_s = step_time(config.replica, TOKEN_BUDGETS[0], slowdown).by_tokens_s
    ranks = config.replica.ranks  # The table counts the tokens of them all.
    small_s, usual_s = by_tokens_s[[SMALL_TOKEN_BUDGETS[0] * ranks, TOKEN_BUDGETS[0] * ranks]]
    return float(small_s), float(usual_s)
