"""An engine's prefix cache, as vLLM keeps it.

The blocks of a prompt's prefix are held once, however many requests run on them. When the last of
those leaves, the blocks stay until others need the room. Then they go least recently used first,
and from the end of a prefix. Host memory keeps a copy of each prompt, in the same way.

`sessions` is None unless the cache is simulated. numba then compiles none of this.
"""

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.draws import draw, mixed
from fleetplan.simulation.kernel.lru import add_unwanted, put_back, take, trim
from fleetplan.simulation.kernel.paging import blocks_held, context_tokens, hold, whole_blocks
from fleetplan.simulation.kernel.prefixes import (
    blocks_found,
    gpu_cache,
    host_cache,
    last_segment,
    lose_in_failure,
    period_of,
    remember_prompt,
    span_of,
)
from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.kernel.session_state import Lru, Sessions
from fleetplan.simulation.kernel.state import Record
from fleetplan.traffic.prefix_tree import NO_SEGMENT


@compiled
def blocks_to_admit(
    engine: Record, request: Record, server: Server, sessions: Sessions | None
) -> int:
    """The blocks that it needs. Those that others hold are looked for only if room is short."""
    blocks = blocks_held(request, context_tokens(request), server)
    if sessions is None:
        return blocks
    fits_anyway = engine.used_blocks + blocks <= server.kv_blocks
    if fits_anyway or not sessions.bands[request.band].simulates_cache:
        return blocks
    lru, size = gpu_cache(sessions, engine.number), server.block_tokens
    held = blocks_found(lru, sessions, request, request.prompt_tokens, size, True)
    return blocks - held * server.full_layers


@compiled
def acquire(engine: Record, request: Record, server: Server, sessions: Sessions | None) -> None:
    """Give an admitted request its blocks and its place, and skip what is cached."""
    request.computed_tokens = request.cached_tokens
    if sessions is not None:  # noqa: SIM102 - numba prunes only a plain test
        if sessions.bands[request.band].simulates_cache:
            _share_prefix(engine, request, server, sessions)
    hold(engine, request, context_tokens(request), server, 1)


@compiled
def release(
    engine: Record,
    request: Record,
    held_tokens: int,
    stored_tokens: int,
    server: Server,
    sessions: Sessions | None,
) -> None:
    """Take back a request's blocks. Those that it has filled stay cached."""
    if sessions is None:
        hold(engine, request, held_tokens, server, -1)
        return
    lru = _trimmed(engine, server, sessions)
    hold(engine, request, held_tokens, server, -1)
    if sessions.bands[request.band].simulates_cache:
        _leave_prefix(lru, engine, request, stored_tokens, server, sessions)
    else:
        add_unwanted(lru, whole_blocks(stored_tokens - request.shared_tokens, server.block_tokens))


@compiled
def retained_blocks(engine: Record, server: Server, sessions: Sessions | None) -> int:
    """The cached blocks that nobody holds, with each layer's counted, as in `used_blocks`."""
    if sessions is None:
        return 0
    blocks = _trimmed(engine, server, sessions).totals[0].blocks
    return int(blocks * (server.full_layers + server.window_layers))


@compiled
def miss_if_moved(routing: Record, request: Record, sessions: Sessions | None) -> None:
    """Traffic that has moved to other replicas misses the hits that its band states."""
    hit_tokens = request.cached_tokens - request.shared_tokens
    if routing.forgotten_tokens <= 0 or hit_tokens == 0:
        return
    if sessions is not None:  # noqa: SIM102 - numba prunes only a plain test
        if sessions.bands[request.band].simulates_cache:
            return
    if draw(routing) < routing.moved_share:
        routing.forgotten_tokens -= hit_tokens
        request.cached_tokens = request.shared_tokens


@compiled
def _trimmed(engine: Record, server: Server, sessions: Sessions) -> Lru:
    """Running requests only grow between two calls, so evicting now evicts the same blocks."""
    lru, layers = gpu_cache(sessions, engine.number), server.full_layers + server.window_layers
    trim(lru, whole_blocks(max(server.kv_blocks - engine.used_blocks, 0), layers))
    return lru


@compiled
def _share_prefix(engine: Record, request: Record, server: Server, sessions: Sessions) -> None:
    # The last token is always computed, since it yields the next.
    lru, tokens = _trimmed(engine, server, sessions), context_tokens(request) - 1
    lose_in_failure(lru, sessions, request)
    blocks = blocks_found(lru, sessions, request, tokens, server.block_tokens, False)
    if server.host_blocks:
        blocks += _read_from_host(engine, request, blocks, server, sessions)
    request.computed_tokens = blocks * server.block_tokens
    if request.admitted_s == engine.now_s:  # not after a preemption
        request.cached_tokens = request.computed_tokens
    _hold_prefix(lru, engine, request, server, sessions)


@compiled
def _read_from_host(
    engine: Record, request: Record, on_gpu: int, server: Server, sessions: Sessions
) -> int:
    """The blocks that host memory adds to a hit. Reads queue, and delay nobody else."""
    lru, size = host_cache(sessions, engine.number), server.block_tokens
    lose_in_failure(lru, sessions, request)
    on_host = blocks_found(lru, sessions, request, request.prompt_tokens - 1, size, False)
    remember_prompt(lru, sessions, request, size)
    trim(lru, server.host_blocks)
    if on_host <= on_gpu:
        return 0
    read_s = (on_host - on_gpu) * server.host_read_s_per_block
    engine.link_free_s = max(engine.link_free_s, engine.now_s) + read_s
    request.read_s += engine.link_free_s - engine.now_s
    if request.admitted_s == engine.now_s:
        request.host_tokens = (on_host - on_gpu) * size
    return on_host - on_gpu


@compiled
def _hold_prefix(
    lru: Lru, engine: Record, request: Record, server: Server, sessions: Sessions
) -> None:
    """Requests admitted later may hit its whole prefix, since they are computed after it."""
    segment, session = last_segment(sessions, request), mixed(request.session)
    end = whole_blocks(min(request.prompt_tokens, request.reusable_tokens), server.block_tokens)
    request.shared_tokens = end * server.block_tokens
    while segment != NO_SEGMENT:
        key, start, segment = span_of(sessions, segment, session, server.block_tokens)
        if start < end:
            entry = lru.entries[take(lru, key)]
            held = entry.blocks if entry.holders else 0
            entry.blocks = max(held, end - start)
            entry.holders += 1
            engine.used_blocks += (entry.blocks - held) * server.full_layers
            end = start


@compiled
def _leave_prefix(
    lru: Lru,
    engine: Record,
    request: Record,
    stored_tokens: int,
    server: Server,
    sessions: Sessions,
) -> None:
    """Its reply extends the prefix. A prompt that is preempted leaves only what was computed."""
    size = server.block_tokens
    segment, session = last_segment(sessions, request), mixed(request.session)
    held = whole_blocks(request.shared_tokens, size)
    kept = whole_blocks(min(stored_tokens, request.reusable_tokens), size)
    add_unwanted(lru, whole_blocks(stored_tokens, size) - kept)
    end, request.shared_tokens = max(held, kept), 0
    while segment != NO_SEGMENT:
        key, start, segment = span_of(sessions, segment, session, size)
        if start < end:
            number = take(lru, key)
            entry = lru.entries[number]
            if start < held:
                entry.holders -= 1
                if not entry.holders:
                    engine.used_blocks -= entry.blocks * server.full_layers
            if not entry.holders:
                computed = max(min(end, kept) - start, 0)
                entry.blocks = computed if kept < end else max(entry.blocks, computed)
                entry.period = period_of(request)
                put_back(lru, number)
            end = start
