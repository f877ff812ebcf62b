"""Data-parallel ranks, which step together, so that the busiest sets the time of every step.

They are simulated as one engine with their budgets, places and caches added up, whose step time
is that of work spread evenly. These functions add what the busiest rank has beyond its share.
The batches of a pipeline are ranks too.
"""

import math

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.drafts import decode_context, prefill_budget
from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.kernel.state import Record


@compiled
def unevenness(engine: Record, server: Server) -> float:
    """The context that the busiest rank decodes, over the mean rank's.

    The balancer evens out sequences, and not their lengths. The largest of n sums lies about
    sqrt(2 ln n) standard deviations above their mean.
    """
    sequences = engine.decode_sequences
    if server.ranks == 1 or sequences == 0:
        return 1.0
    spread = max(sequences * float(engine.length_squares) / float(engine.lengths) ** 2 - 1, 0.0)
    most = math.ceil(sequences / server.ranks)
    busiest = most + math.sqrt(2 * math.log(min(sequences, server.ranks)) * spread * most)
    return float(server.ranks * min(busiest / sequences, 1.0))


@compiled
def stranded_blocks(engine: Record, server: Server) -> int:
    """The blocks that are free on other ranks when the busiest one's cache is full."""
    if server.ranks == 1 or server.shares_cache:
        return 0
    held = decode_context(engine, server) * server.full_layers / server.block_tokens
    return int(min(held, engine.used_blocks) * (unevenness(engine, server) - 1))


@compiled
def rank_chunk(engine: Record, server: Server) -> int:
    """The most of a prompt that its rank's budget takes in one step.

    Two prompts meet on one rank with a chance of one in `ranks`, and then share its budget.
    """
    left = prefill_budget(engine, server) if server.mixes_prefill else server.max_num_batched_tokens
    sharers = server.ranks + max(engine.prefilling - 1, 0) / 2
    return max(int(left / sharers), 1)


@compiled
def pipeline_stall_s(server: Server, tokens: int, attention_s: float) -> float:
    """What a pipeline's other batches wait for the fullest, in a round with prefill.

    Its one scheduler fills a batch with all that is ready. Most requests arrive during the longest
    wait, and then decode where they were prefilled, so work gathers in one batch up to its budget.
    """
    fullest = min(tokens, server.max_num_batched_tokens // server.ranks)
    padding_s = server.time.by_tokens_s[server.ranks * fullest] - server.time.by_tokens_s[tokens]
    excess = server.ranks * fullest / max(tokens, 1) - 1
    return float(max(padding_s, 0.0) + max(excess, 0.0) * attention_s)


@compiled
def stall_s(server: Server, tokens: int, longest_chunk: int, longest_attention_s: float) -> float:
    """What the other ranks wait for the one with most to prefill.

    By Graham's bound for list scheduling, it has its share of the other prompts and the whole of
    the longest. A step that is small enough for a CUDA graph is padded to it on every rank.
    """
    others, time = server.ranks - 1, server.time
    as_if_all = tokens + others * longest_chunk
    padded = min(as_if_all, server.max_num_batched_tokens)
    if padded > server.ranks * server.largest_graph_tokens:
        padded = tokens
    padding_s = max(time.by_tokens_s[padded] - time.by_tokens_s[tokens], 0.0)
    uneven_s = time.per_rank_token_s * (as_if_all - padded) / server.ranks
    return float(padding_s + uneven_s + others * longest_attention_s)
