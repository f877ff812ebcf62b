"""The paged KV cache: what a request holds, and what each decode step adds."""

import numpy as np

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.drafts import blocks_to_gain, steps_to_gain
from fleetplan.simulation.kernel.server import UNLIMITED, Server
from fleetplan.simulation.kernel.state import Record


@compiled
def context_tokens(request: Record) -> int:
    return int(request.prompt_tokens + request.generated_tokens)


@compiled
def whole_blocks(tokens: int, block_tokens: int) -> int:
    """`tokens // block_tokens`, which is quicker in 32 bits with no sign."""
    return int(np.int64(np.uint32(tokens) // np.uint32(block_tokens)))


@compiled
def _blocks_for(tokens: int, server: Server) -> int:
    return whole_blocks(tokens + server.block_tokens - 1, server.block_tokens)


@compiled
def blocks_held(request: Record, stored_tokens: int, server: Server) -> int:
    """Samples share the prompt's whole blocks. Windowed layers take their most from the start."""
    size = server.block_tokens
    length = request.prompt_tokens + request.output_tokens
    if server.reserves_output:
        stored_tokens = length
    if server.drafts.tokens:
        stored_tokens += server.drafts.cache_tokens
    full = _blocks_for(stored_tokens, server)
    if request.samples > 1 or request.shared_tokens:  # Dividing is slow, and most can skip it.
        common = min(whole_blocks(request.prompt_tokens, size), full)
        full = (
            common - whole_blocks(request.shared_tokens, size) + request.samples * (full - common)
        )
    blocks = server.full_layers * full + server.state_blocks * request.samples
    if not server.window_layers:
        return int(blocks)
    windowed = request.samples * _blocks_for(min(length, server.window_tokens), server)
    return int(blocks + server.window_layers * windowed)


@compiled
def hold(engine: Record, request: Record, stored_tokens: int, server: Server, sign: int) -> None:
    """Give a request its blocks and its place (sign 1), or take them back (sign -1)."""
    engine.used_blocks += sign * blocks_held(request, stored_tokens, server)
    engine.running_sequences += sign * request.samples


@compiled
def blocks_for_next_step(engine: Record, server: Server) -> int:
    if server.drafts.tokens:
        return blocks_to_gain(engine, engine.pace, server)
    return int(engine.new_blocks_by_phase[engine.block_phase])


@compiled
def _grows_by_phase(server: Server) -> bool:
    """Whether each decoding sequence stores one token more in every step."""
    return not server.reserves_output and server.drafts.tokens == 0


@compiled
def blocks_per_cycle(engine: Record, server: Server) -> int:
    """What decoding adds in as many steps as a block has tokens."""
    return int(engine.decode_sequences * server.full_layers) if _grows_by_phase(server) else 0


@compiled
def steps_with_room(engine: Record, server: Server) -> int:
    """So many decode steps, at least, fit in the cache."""
    blocks, free = blocks_per_cycle(engine, server), server.kv_blocks - engine.used_blocks
    if free < 0:  # More is promised to prompts than the cache has.
        return 0
    if server.drafts.tokens:
        return steps_to_gain(engine, free, server)
    return int(free // blocks * server.block_tokens) if blocks else UNLIMITED


@compiled
def take_blocks_for_steps(engine: Record, steps: int, server: Server) -> None:
    """What so many decode steps add: whole cycles, and then the phases left over."""
    size, first = server.block_tokens, engine.block_phase
    cycles = _blocks_for(first + steps + 1, server) - 1
    stop = engine.block_phase = first + steps - cycles * size
    between = 0
    for phase in range(np.uint32(min(first, stop)), np.uint32(max(first, stop))):
        between += engine.new_blocks_by_phase[phase]
    engine.used_blocks += cycles * blocks_per_cycle(engine, server)
    engine.used_blocks += between if first <= stop else -between


@compiled
def next_phase(phase: int, server: Server) -> int:
    return phase + 1 if phase + 1 < server.block_tokens else 0


@compiled
def count_decoding(engine: Record, request: Record, server: Server, sign: int) -> None:
    """Add a request to the engine's decode sums (sign 1), or take it out (sign -1)."""
    sequences = sign * request.samples
    mean_context_tokens = request.prompt_tokens + request.output_tokens // 2
    engine.decode_sequences += sequences
    engine.decoding_by_band[request.band] += sequences
    engine.context_tokens += sequences * context_tokens(request)
    engine.window_tokens += sequences * min(mean_context_tokens, server.window_tokens)
    if server.ranks > 1:
        engine.lengths += sequences * mean_context_tokens
        # A reply's context is anywhere along its length, which adds a twelfth of its square.
        squares = np.int64(mean_context_tokens) ** 2 + np.int64(request.output_tokens) ** 2 // 12
        engine.length_squares += sequences * squares
    if server.drafts.tokens:
        engine.pace += sequences * request.pace
    if _grows_by_phase(server):
        # It needs a new block whenever the tokens stored, one short of its context, fill the last.
        phase = (engine.block_phase - (context_tokens(request) - 1)) % server.block_tokens
        engine.new_blocks_by_phase[phase] += sequences * server.full_layers
