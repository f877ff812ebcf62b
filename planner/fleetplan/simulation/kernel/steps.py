"""What a step takes, and running a stretch of like steps at once."""

import math

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.drafts import (
    blocks_to_gain,
    decode_context,
    decode_tokens,
    prefill_budget,
)
from fleetplan.simulation.kernel.gaps import count_gap
from fleetplan.simulation.kernel.paging import (
    blocks_held,
    context_tokens,
    next_phase,
    steps_with_room,
    take_blocks_for_steps,
)
from fleetplan.simulation.kernel.queues import steps_left
from fleetplan.simulation.kernel.ranks import rank_chunk, stranded_blocks, unevenness
from fleetplan.simulation.kernel.server import UNLIMITED, Server
from fleetplan.simulation.kernel.state import PARTS_PER_TOKEN, Floats, Record, Records

FEWEST_SKIPPED = 12  # steps; fewer are quicker to take one by one


@compiled
def next_scheduled_s(start_s: float, end_s: float, server: Server) -> float:
    """When the step after this one is scheduled. A request that comes later is not in it."""
    return start_s if server.schedules_ahead else end_s


@compiled
def reads_s(engine: Record, server: Server) -> float:
    """The time that the decoding sequences take to read their contexts."""
    return unevenness(engine, server) * float(
        server.time.per_sequence_s * engine.decode_sequences
        + server.time.per_context_token_s * decode_context(engine, server)
        + server.time.per_window_token_s * engine.window_tokens
    )


@compiled
def attention_s(computed_tokens: int, chunk: int, server: Server) -> float:
    mean_context = computed_tokens + chunk / 2
    return server.time.per_sequence_s + chunk * (
        server.time.per_pair_s * mean_context
        + server.time.per_window_pair_s * min(mean_context, server.window_tokens)
    )


@compiled
def tokens_to_compute(request: Record) -> int:
    """What is left of an admitted prompt, and of any reply from before a preemption."""
    return int(context_tokens(request) - request.computed_tokens)


@compiled
def longest_chunk(engine: Record, server: Server) -> int:
    """The cap on long prefills is for the sake of other requests, so a lone one may be exempt."""
    is_capped = server.caps_lone_prefill or engine.unfinished + engine.leaving > 1
    cap = server.long_prefill_token_threshold if is_capped else UNLIMITED
    return min(cap, rank_chunk(engine, server)) if server.ranks > 1 else cap


@compiled
def next_chunk(engine: Record, request: Record, server: Server, budget: int) -> int:
    return min(tokens_to_compute(request), budget, longest_chunk(engine, server))


@compiled
def has_room(engine: Record, requests: Records, server: Server, blocks: int, budget: int) -> bool:
    """Whether so many more blocks fit, once `budget` more tokens are spent on the prompts begun.

    A prompt takes its blocks chunk by chunk, and others may use those that it has yet to take.
    """
    missing = engine.used_blocks + stranded_blocks(engine, server) + blocks - server.kv_blocks
    if missing > 0 and engine.prefilling and server.mixes_prefill:
        for index in engine.prefill_order[: engine.prefilling]:
            request = requests[index]
            chunk = next_chunk(engine, request, server, budget)
            budget -= chunk
            missing -= blocks_held(request, context_tokens(request), server)
            missing += blocks_held(request, request.computed_tokens + chunk, server)
    return bool(missing <= 0)


@compiled
def count_gaps(engine: Record, gaps: Floats, gap_s: float) -> None:
    for band in range(len(gaps)):
        count_gap(gaps, band, gap_s, engine.decoding_by_band[band])


@compiled
def count_decode_steps(engine: Record, server: Server, steps: int) -> None:
    engine.last_decode_s = engine.now_s
    engine.decode_steps += steps
    if server.drafts.tokens:
        engine.gained += engine.pace * steps
    else:
        engine.context_tokens += engine.decode_sequences * steps


@compiled
def steps_filled(engine: Record, requests: Records, server: Server) -> int:
    """The steps whose budget the first prompt takes up, beside the decoding, without ending."""
    chunk = prefill_budget(engine, server)
    if engine.prefilling == 0 or not 0 < chunk <= longest_chunk(engine, server):
        return 0
    return int((tokens_to_compute(requests[engine.prefill_order[0]]) - 1) // chunk)


@compiled
def continue_long_prompt(
    engine: Record, requests: Records, server: Server, gaps: Floats, until_s: float
) -> bool:
    """Run the steps that the first prompt fills without ending. False if there is none."""
    steps = steps_filled(engine, requests, server)
    if steps <= 0:
        return False
    request = requests[engine.prefill_order[0]]
    chunk = prefill_budget(engine, server)
    steps = min(steps, steps_left(engine, 0)) if engine.decoding else steps
    steps = repeat_step(engine, server, gaps, until_s, steps, request.computed_tokens, chunk)
    request.computed_tokens += steps * chunk
    engine.prefill_steps += steps
    return True


@compiled
def repeat_step(
    engine: Record,
    server: Server,
    gaps: Floats,
    until_s: float,
    most_steps: int,
    computed_tokens: int,
    chunk: int,
) -> int:
    """Steps that differ only in their contexts, for as long as the cache has room. How many ran.

    Most of a simulation is spent here, so it works on local variables.
    """
    tokens, floor_s = decode_tokens(engine, server), server.time.prefill_floor_s if chunk else 0.0
    duration_s = server.time.by_tokens_s[tokens + chunk] + reads_s(engine, server)
    new_tokens = float(tokens)
    if server.drafts.tokens:  # Its blocks do not come by phase, so they are counted apart.
        new_tokens = engine.pace / PARTS_PER_TOKEN
        most_steps = min(most_steps, max(steps_with_room(engine, server), 1))
    growth_s = server.time.per_context_token_s * new_tokens * unevenness(engine, server)
    steps, last_decode_s = 0, engine.last_decode_s
    # A window, or the floor, would bend the line on which the steps' times lie.
    if most_steps > FEWEST_SKIPPED and not (len(gaps) or (chunk and server.window_tokens)):
        first_s = duration_s + (attention_s(computed_tokens, chunk, server) if chunk else 0.0)
        if first_s >= floor_s:
            rise_s = growth_s + server.time.per_pair_s * chunk * chunk
            steps = _skip_steps(engine, server, until_s, most_steps - 1, first_s, rise_s)
            duration_s += growth_s * steps
    now_s, used_blocks, phase = engine.now_s, engine.used_blocks, engine.block_phase
    while True:
        prompt_s = attention_s(computed_tokens + steps * chunk, chunk, server) if chunk else 0.0
        start_s, now_s = now_s, now_s + max(duration_s + prompt_s, floor_s)
        if len(gaps):
            count_gaps(engine, gaps, now_s - last_decode_s)
        used_blocks += engine.new_blocks_by_phase[phase]
        phase = next_phase(phase, server)
        steps, duration_s, last_decode_s = steps + 1, duration_s + growth_s, now_s
        is_full = used_blocks + engine.new_blocks_by_phase[phase] > server.kv_blocks
        if steps == most_steps or next_scheduled_s(start_s, now_s, server) >= until_s or is_full:
            break
    engine.last_start_s, engine.now_s = start_s, now_s
    engine.used_blocks, engine.block_phase = used_blocks, phase
    if server.drafts.tokens:
        engine.used_blocks += blocks_to_gain(engine, engine.pace * steps, server)
    count_decode_steps(engine, server, steps)
    return steps


@compiled
def _skip_steps(
    engine: Record, server: Server, until_s: float, most_steps: int, first_s: float, rise_s: float
) -> int:
    """Sum steps that each take `rise_s` more, and stop short of `until_s` and of a full cache."""
    steps = min(most_steps, steps_with_room(engine, server) - 1)
    left_s, base_s = until_s - engine.now_s, first_s - rise_s / 2
    if left_s < FEWEST_SKIPPED * first_s or steps <= 0:
        return 0
    if steps * (base_s + rise_s * steps / 2) >= left_s:
        steps = int(2 * left_s / (base_s + math.sqrt(base_s**2 + 2 * rise_s * left_s))) - 1
    engine.now_s += steps * (base_s + rise_s * steps / 2)
    take_blocks_for_steps(engine, steps, server)
    return steps
