"""How a request leaves the running ones: it finishes, or it is preempted."""

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.drafts import blocks_to_gain, prefill_budget, steps_to_finish
from fleetplan.simulation.kernel.paging import (
    blocks_for_next_step,
    blocks_held,
    context_tokens,
    count_decoding,
)
from fleetplan.simulation.kernel.prefix_cache import release
from fleetplan.simulation.kernel.queues import (
    decoding_index,
    highest_rank,
    position_of,
    push_waiting,
    remove_decoding,
    remove_in_order,
    steps_left,
)
from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.kernel.session_state import Sessions
from fleetplan.simulation.kernel.state import PARTS_PER_TOKEN, Record, Records
from fleetplan.simulation.kernel.steps import has_room
from fleetplan.simulation.kernel.users import end_turn


@compiled
def end_replies(
    engine: Record, requests: Records, server: Server, sessions: Sessions | None
) -> None:
    """End those that a step finished. An engine that schedules ahead frees them a step later."""
    while engine.leaving:
        engine.leaving -= 1
        _free_finished(engine, requests[engine.leaving_order[engine.leaving]], server, sessions)
    while engine.decoding and steps_left(engine, 0) == 0:
        index = _stop_decoding(engine, requests, 0, server)
        requests[index].finished_s = engine.now_s + requests[index].read_s
        end_turn(sessions, requests[index], requests[index].finished_s + server.time.added_ttft_s)
        engine.unfinished -= 1
        engine.unfinished_by_router[requests[index].router] -= 1
        engine.just_finished[requests[index].router] += 1
        engine.has_just_finished = True
        if server.schedules_ahead:
            engine.leaving_order[engine.leaving] = index
            engine.leaving += 1
        else:
            _free_finished(engine, requests[index], server, sessions)


@compiled
def make_room(engine: Record, requests: Records, server: Server, sessions: Sessions | None) -> bool:
    """Preempt until the running requests can store what the next step adds. True if any was."""
    preemptions_before = engine.preemptions
    while not _has_room_for_step(engine, requests, server):
        _preempt_highest_rank(engine, requests, server, sessions)
        engine.preemptions += 1
    return bool(engine.preemptions > preemptions_before)


@compiled
def _has_room_for_step(engine: Record, requests: Records, server: Server) -> bool:
    blocks, budget = blocks_for_next_step(engine, server), prefill_budget(engine, server)
    return has_room(engine, requests, server, blocks, budget)


@compiled
def _preempt_highest_rank(
    engine: Record, requests: Records, server: Server, sessions: Sessions | None
) -> None:
    """A victim whose last token is on its way has nothing to compute again."""
    decoding = engine.finish_heap[: engine.decoding]
    prefilling = engine.prefill_order[: engine.prefilling]
    leaving = engine.leaving_order[: engine.leaving]
    prefill_rank, prefill_index = highest_rank(prefilling, requests)
    leaving_rank, leaving_index = highest_rank(leaving, requests)
    victims_rank, index = highest_rank(decoding, requests)
    if max(prefill_rank, leaving_rank) > victims_rank:
        index = prefill_index if prefill_rank > leaving_rank else leaving_index
    victim = requests[index]
    if index == leaving_index:
        remove_in_order(leaving, index)
        engine.leaving -= 1
        _free_finished(engine, victim, server, sessions)
    elif index == prefill_index:
        remove_in_order(prefilling, index)
        engine.prefilling -= 1
        release(engine, victim, context_tokens(victim), victim.computed_tokens, server, sessions)
        push_waiting(engine, requests, index)
    else:
        _stop_decoding(engine, requests, position_of(decoding, index), server)
        _release_decoded(engine, victim, server, sessions)
        push_waiting(engine, requests, index)


@compiled
def _stop_decoding(engine: Record, requests: Records, position: int, server: Server) -> int:
    index = decoding_index(engine, position)
    request = requests[index]
    if server.drafts.tokens:
        _settle_gains(engine, request, steps_left(engine, position), server)
    else:
        request.generated_tokens = request.output_tokens - steps_left(engine, position)
        count_decoding(engine, request, server, -1)
    request.paused_s = engine.now_s
    remove_decoding(engine, position)
    return index


@compiled
def _settle_gains(engine: Record, request: Record, steps_to_go: int, server: Server) -> None:
    """Take a speculating request out of the sums, and give it whole tokens and blocks for that."""
    parts = (steps_to_finish(request) - steps_to_go) * request.pace
    count_decoding(engine, request, server, -1)
    engine.used_blocks += blocks_to_gain(engine, -parts * request.samples, server)
    engine.used_blocks -= blocks_held(request, context_tokens(request) - 1, server)
    engine.gained -= parts * request.samples
    request.generated_tokens = min(
        request.generated_tokens + parts // PARTS_PER_TOKEN, request.output_tokens
    )
    engine.used_blocks += blocks_held(request, context_tokens(request) - 1, server)


@compiled
def _free_finished(
    engine: Record, request: Record, server: Server, sessions: Sessions | None
) -> None:
    _release_decoded(engine, request, server, sessions)
    if request.prompt_tokens >= server.long_request_tokens:
        engine.long_requests -= 1


@compiled
def _release_decoded(
    engine: Record, request: Record, server: Server, sessions: Sessions | None
) -> None:
    stored_tokens = context_tokens(request) - 1  # Its last token is not stored.
    release(engine, request, stored_tokens, stored_tokens, server, sessions)
