"""Speculative decoding: a request's steps each yield several tokens, at a pace of its own.

The pace is drawn once, so a request's last step is known and a step need not visit it. The tokens
that decoding requests have gained are one sum, and their further blocks are taken for that sum.
"""

import math
from statistics import NormalDist

import numpy as np

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.draws import mixed
from fleetplan.simulation.kernel.server import UNLIMITED, Drafts, Server
from fleetplan.simulation.kernel.state import PARTS_PER_TOKEN, Record
from fleetplan.units import US_PER_S

SCORES = 2**13  # They reach p99.99.
NORMAL_SCORES = np.array([NormalDist().inv_cdf((n + 0.5) / SCORES) for n in range(SCORES)])
MOST_CORRELATION = 0.99  # At 1, a reply has either all its drafts accepted or none.


@compiled
def decode_tokens(engine: Record, server: Server) -> int:
    """Drafts are computed whether or not they are then accepted."""
    return int(engine.decode_sequences * (1 + server.drafts.tokens))


@compiled
def prefill_budget(engine: Record, server: Server) -> int:
    """What the decoding sequences leave of a step."""
    decode_budget = engine.decode_sequences * server.drafts.budget_tokens
    return int(server.max_num_batched_tokens - decode_budget)


@compiled
def decode_context(engine: Record, server: Server) -> float:
    """The tokens that the decoding sequences attend to."""
    if server.drafts.tokens:
        return float(engine.context_tokens + engine.gained / PARTS_PER_TOKEN)
    return float(engine.context_tokens)


@compiled
def draw_pace(request: Record, drafts: Drafts) -> int:
    """Its tokens a step, in parts. Over many requests, tokens over steps is the acceptance length.

    The variance has a term for the request's text, and one for chance, which a long reply averages
    away. Both are those of drafts that are accepted all together or not at all, which is the most.
    """
    stated = request.acceptance / PARTS_PER_TOKEN if request.acceptance else drafts.stated_length
    accepted = min((stated - 1) * drafts.credited_share, drafts.tokens)
    length, least = 1 + accepted, 1 / (1 + drafts.tokens)
    step_variance = accepted * (drafts.tokens - accepted)
    if step_variance == 0:
        return int(length * PARTS_PER_TOKEN)
    chance = length / max(request.output_tokens - 1, 1)
    variance = step_variance * (drafts.correlation + chance) / (length**4 * (1 - least) ** 2)
    key = mixed(int(request.arrival_s * US_PER_S)) + request.arrival_order
    share = _vasicek((1 / length - least) / (1 - least), variance, mixed(key) % SCORES)
    return max(int(PARTS_PER_TOKEN / (least + (1 - least) * share)), PARTS_PER_TOKEN)


@compiled
def _vasicek(mean: float, variance: float, quantile: int) -> float:
    """A share with this mean, and at least this variance where that is possible."""
    score = NORMAL_SCORES[min(int(mean * SCORES), SCORES - 1)]
    correlation = min(2 * math.pi * math.exp(score * score) * variance, MOST_CORRELATION)
    shifted = (score + math.sqrt(correlation) * NORMAL_SCORES[quantile]) / math.sqrt(
        1 - correlation
    )
    return math.erfc(-shifted / math.sqrt(2)) / 2


@compiled
def steps_to_finish(request: Record) -> int:
    """Counted from the start of its decoding."""
    parts = (request.output_tokens - request.generated_tokens) * PARTS_PER_TOKEN
    return int((parts + request.pace - 1) // request.pace)


@compiled
def blocks_to_gain(engine: Record, parts: int, server: Server) -> int:
    """What gaining so much more takes of the cache, or losing it gives back."""
    if server.reserves_output:
        return 0
    size = server.block_tokens * PARTS_PER_TOKEN
    return int(((engine.gained + parts) // size - engine.gained // size) * server.full_layers)


@compiled
def steps_to_gain(engine: Record, blocks: int, server: Server) -> int:
    """The most decode steps that take no more than these blocks."""
    if server.reserves_output or not (engine.pace and server.full_layers):
        return UNLIMITED
    size = server.block_tokens * PARTS_PER_TOKEN
    parts = (blocks // server.full_layers + 1) * size - engine.gained % size - 1
    return int(parts // engine.pace)
