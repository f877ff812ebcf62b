"""One engine's continuous batching, as vLLM schedules it.

A step gives each decoding sequence one token, and spends the rest of its token budget on prompts:
first those begun, then waiting ones whose whole prompt fits in the free blocks. When the blocks
run out, the running request of highest rank loses its blocks and is computed again later.

An engine that schedules ahead decides each step when the one before it begins. So an arrival during
step N joins step N + 2, and so does a request that waits for the room of one that finishes in N.
"""

import math

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.departures import end_replies, make_room
from fleetplan.simulation.kernel.drafts import (
    decode_tokens,
    draw_pace,
    prefill_budget,
    steps_to_finish,
)
from fleetplan.simulation.kernel.gaps import count_gap
from fleetplan.simulation.kernel.paging import (
    blocks_for_next_step,
    blocks_held,
    count_decoding,
    next_phase,
    steps_with_room,
)
from fleetplan.simulation.kernel.prefix_cache import acquire, blocks_to_admit
from fleetplan.simulation.kernel.queues import pop_waiting, push_decoding, push_waiting, steps_left
from fleetplan.simulation.kernel.ranks import pipeline_stall_s, stall_s
from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.kernel.session_state import Sessions
from fleetplan.simulation.kernel.state import MOST_ROUTERS, Floats, Record, Records
from fleetplan.simulation.kernel.steps import (
    attention_s,
    continue_long_prompt,
    count_decode_steps,
    count_gaps,
    has_room,
    next_chunk,
    next_scheduled_s,
    reads_s,
    repeat_step,
    steps_filled,
    tokens_to_compute,
)


@compiled
def can_ever_serve(request: Record, server: Server) -> bool:
    length = request.prompt_tokens + request.output_tokens
    return bool(
        request.samples <= server.max_num_seqs
        and length <= server.max_model_len
        and blocks_held(request, length, server) <= server.kv_blocks
    )


@compiled
def submit(engine: Record, requests: Records, index: int, server: Server, now_s: float) -> bool:
    """Queue a request at an engine that has run up to `now_s`. False if it is refused."""
    request = requests[index]
    is_long = request.prompt_tokens >= server.long_request_tokens
    if (
        engine.waiting >= server.max_queued_requests
        or (is_long and engine.long_requests >= server.max_long_requests)
        or not can_ever_serve(request, server)
    ):
        return False
    if engine.now_s <= now_s:  # It stood idle.
        engine.now_s = engine.last_start_s = now_s
    request.arrival_order = engine.submitted
    engine.submitted += 1
    engine.unfinished += 1
    engine.unfinished_by_router[request.router] += 1
    engine.unanswered += 1
    if is_long:
        engine.long_requests += 1
    push_waiting(engine, requests, index)
    return True


@compiled
def has_step_before(engine: Record, server: Server, until_s: float) -> bool:
    scheduled_s = next_scheduled_s(engine.last_start_s, engine.now_s, server)
    return bool(engine.unfinished + engine.leaving > 0 and scheduled_s < until_s)


@compiled
def step(
    engine: Record,
    requests: Records,
    server: Server,
    gaps: Floats,
    until_s: float,
    sessions: Sessions | None,
) -> None:
    """Run one step or, for as long as they are all alike, those scheduled before `until_s`.

    A step with nothing to compute takes no time.
    """
    if engine.has_just_finished:
        for router in range(MOST_ROUTERS):
            engine.just_finished[router] = 0
    engine.has_just_finished, engine.just_answered = False, 0
    start_s = engine.last_start_s = engine.now_s
    cache_is_full = engine.waiting > 0 and not _has_blocks_for_next(
        engine, requests, server, sessions
    )
    has_prefill = engine.prefilling > 0 or _can_admit(engine, requests, server, sessions)
    decodes = server.mixes_prefill or not has_prefill
    preempted = decodes and make_room(engine, requests, server, sessions)
    if preempted:
        has_prefill = engine.prefilling > 0
    if engine.waiting and (preempted or engine.leaving):  # The next step may admit a request.
        until_s = start_s
    if has_prefill:
        if not (decodes and continue_long_prompt(engine, requests, server, gaps, until_s)):
            _step_with_prefill(engine, requests, server, gaps, decodes, not preempted, sessions)
        engine.prefill_s += engine.now_s - start_s
    elif engine.decoding:
        repeat_step(engine, server, gaps, until_s, steps_left(engine, 0), 0, 0)
        engine.decode_s += engine.now_s - start_s
    if cache_is_full:
        engine.cache_full_s += engine.now_s - start_s
    end_replies(engine, requests, server, sessions)


@compiled
def quiet_s(engine: Record, requests: Records, server: Server, sessions: Sessions | None) -> float:
    """For so long, unless a request is submitted, none is answered, finished or preempted."""
    if not engine.unfinished:
        return math.inf
    steps, tokens = steps_with_room(engine, server), decode_tokens(engine, server)
    if engine.decoding:
        steps = min(steps, steps_left(engine, 0))
    if engine.prefilling:
        if not server.mixes_prefill:
            return 0.0
        steps = min(steps, steps_filled(engine, requests, server))
        tokens += prefill_budget(engine, server)
    elif _can_admit(engine, requests, server, sessions):
        return 0.0
    return float(steps * (server.time.by_tokens_s[tokens] + reads_s(engine, server)))


@compiled
def _step_with_prefill(
    engine: Record,
    requests: Records,
    server: Server,
    gaps: Floats,
    decodes: bool,
    admits: bool,
    sessions: Sessions | None,
) -> None:
    decoded, budget, duration_s = 0, server.max_num_batched_tokens, 0.0
    if decodes:
        decoded, duration_s = decode_tokens(engine, server), reads_s(engine, server)
        budget = decoded + prefill_budget(engine, server)
        engine.used_blocks += blocks_for_next_step(engine, server)
    tokens = decoded
    position, most_tokens, most_s = 0, 0, 0.0
    while tokens < budget:
        if position == engine.prefilling:
            if not (admits and _can_admit(engine, requests, server, sessions)):
                break
            _admit(engine, requests, server, sessions)
        request = requests[engine.prefill_order[position]]
        chunk = next_chunk(engine, request, server, budget - tokens)
        prompt_s = attention_s(request.computed_tokens, chunk, server)
        duration_s += prompt_s
        most_tokens, most_s = max(most_tokens, chunk), max(most_s, prompt_s)
        request.computed_tokens += chunk
        tokens += chunk
        position += 1
    if server.ranks > 1 and server.shares_cache:
        duration_s += max(pipeline_stall_s(server, tokens, duration_s), (server.ranks - 1) * most_s)
    elif server.ranks > 1:
        duration_s += stall_s(server, tokens, most_tokens, most_s)
    floor_s = server.time.prefill_floor_s if tokens > decoded else 0.0
    engine.now_s += max(duration_s + server.time.by_tokens_s[tokens], floor_s)
    engine.prefill_steps += 1
    if decodes:
        count_gaps(engine, gaps, engine.now_s - engine.last_decode_s)
        count_decode_steps(engine, server, 1)
        engine.block_phase = next_phase(engine.block_phase, server)
    _end_prefills(engine, requests, server, gaps)


@compiled
def _has_blocks_for_next(
    engine: Record, requests: Records, server: Server, sessions: Sessions | None
) -> bool:
    request = requests[engine.first_waiting]
    blocks = blocks_to_admit(engine, request, server, sessions)
    return has_room(engine, requests, server, blocks, 0)


@compiled
def _can_admit(
    engine: Record, requests: Records, server: Server, sessions: Sessions | None
) -> bool:
    return bool(
        engine.waiting > 0
        and engine.running_sequences + requests[engine.first_waiting].samples <= server.max_num_seqs
        and _has_blocks_for_next(engine, requests, server, sessions)
    )


@compiled
def _admit(engine: Record, requests: Records, server: Server, sessions: Sessions | None) -> None:
    index = pop_waiting(engine, requests)
    request = requests[index]
    request.admitted_s = min(request.admitted_s, engine.now_s)
    acquire(engine, request, server, sessions)
    engine.prefill_order[engine.prefilling] = index
    engine.prefilling += 1


@compiled
def _end_prefills(engine: Record, requests: Records, server: Server, gaps: Floats) -> None:
    """A prompt's last chunk yields a token."""
    begun, engine.prefilling = engine.prefilling, 0
    for index in engine.prefill_order[:begun]:
        request = requests[index]
        if tokens_to_compute(request):
            engine.prefill_order[engine.prefilling] = index
            engine.prefilling += 1
            continue
        if request.generated_tokens == 0:
            request.first_token_s = engine.now_s + request.read_s
            engine.unanswered -= 1
            engine.just_answered += 1
            if server.drafts.tokens:
                request.pace = draw_pace(request, server.drafts)
        else:
            count_gap(gaps, request.band, engine.now_s - request.paused_s, request.samples)
        request.generated_tokens += 1
        if engine.decoding == 0:
            engine.last_decode_s = engine.now_s
        count_decoding(engine, request, server, 1)
        tokens_left = request.output_tokens - request.generated_tokens
        push_decoding(
            engine, index, steps_to_finish(request) if server.drafts.tokens else tokens_left
        )
