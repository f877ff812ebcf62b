"""Users who wait for each reply, think, and then ask again. Those who think are in a heap."""

import math

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.draws import draw, uniform
from fleetplan.simulation.kernel.session_state import (
    QUANTILES,
    SESSION_BITS,
    SESSION_SEGMENT,
    Sessions,
)
from fleetplan.simulation.kernel.state import Record, Records

LAST_SESSION = 2**SESSION_BITS - 1


@compiled
def next_due_s(sessions: Sessions) -> float:
    return float(sessions.thinking[0].due_s) if sessions.counts[0].thinking else math.inf


@compiled
def end_turn(sessions: Sessions | None, request: Record, ended_s: float) -> None:
    """After a reply or a refusal, a user who waited for it starts to think."""
    if sessions is None:
        return
    if request.turns_left and sessions.bands[request.band].waits:
        _think(sessions, request, ended_s)


@compiled
def begin_turn(sessions: Sessions, request: Record) -> bool:
    """Fill a blank request for the user who is due. False if that user leaves instead."""
    user = sessions.thinking[0]
    band = sessions.bands[user.band]
    if band.surplus_users:
        band.surplus_users -= 1
        _remove_first(sessions)
        return False
    prompt_tokens = user.context_tokens + _draw_from(band.added_tokens, sessions)
    output_tokens = _draw_from(band.output_tokens, sessions)
    if not user.turns_left or prompt_tokens + output_tokens > band.longest_tokens:
        prompt_tokens = _draw_from(band.first_prompt_tokens, sessions)
        output_tokens = _draw_from(band.output_tokens, sessions)
        user.turns_left = _draw_from(band.turns, sessions)
        user.session = 1 + int(draw(sessions.counts[0]) * LAST_SESSION)
    _ask(request, user, band, prompt_tokens, output_tokens)
    _remove_first(sessions)
    if not band.waits:
        allowed_s = band.allowed_s + band.allowed_s_per_token * output_tokens
        _think(sessions, request, request.arrival_s + allowed_s)
    return True


@compiled
def _think(sessions: Sessions, request: Record, start_s: float) -> None:
    """Engines end their replies in no fixed order, so the turn itself decides the pause."""
    share = uniform((request.turns_left << SESSION_BITS) + request.session)
    due_s = start_s + sessions.bands[request.band].think_s[int(share * QUANTILES)]
    user = sessions.thinking[_sift_up(sessions, due_s)]
    user.due_s, user.band, user.session = due_s, request.band, request.session
    user.context_tokens = request.prompt_tokens + request.output_tokens
    user.turns_left = request.turns_left - 1


@compiled
def _ask(
    request: Record, user: Record, band: Record, prompt_tokens: int, output_tokens: int
) -> None:
    request.arrival_s, request.band = user.due_s, user.band
    request.session, request.turns_left = user.session, user.turns_left
    request.prompt_tokens, request.output_tokens = prompt_tokens, output_tokens
    request.samples, request.priority = band.samples, band.priority
    request.acceptance = band.acceptance
    shared_tokens = min(band.shared_prefix_tokens, prompt_tokens - 1)
    request.segment = SESSION_SEGMENT
    request.reusable_tokens = prompt_tokens + output_tokens if band.has_sessions else shared_tokens
    if not band.simulates_cache:
        request.shared_tokens = shared_tokens
        request.cached_tokens = max(int(prompt_tokens * band.hit_rate), shared_tokens)


@compiled
def _draw_from(quantiles: Records, sessions: Sessions) -> int:
    return int(quantiles[int(draw(sessions.counts[0]) * QUANTILES)])


@compiled
def _sift_up(sessions: Sessions, due_s: float) -> int:
    """Sift a hole up the heap, to where a user who is due then belongs."""
    heap, position = sessions.thinking, int(sessions.counts[0].thinking)
    sessions.counts[0].thinking += 1
    while position > 0 and heap[(position - 1) >> 1].due_s > due_s:
        _move(heap[(position - 1) >> 1], heap[position])
        position = (position - 1) >> 1
    return position


@compiled
def _remove_first(sessions: Sessions) -> None:
    sessions.counts[0].thinking -= 1
    heap, count, position = sessions.thinking, sessions.counts[0].thinking, 0
    while 2 * position + 1 < count:
        child = 2 * position + 1
        if child + 1 < count and heap[child + 1].due_s < heap[child].due_s:
            child += 1
        if heap[count].due_s <= heap[child].due_s:
            break
        _move(heap[child], heap[position])
        position = child
    _move(heap[count], heap[position])


@compiled
def _move(user: Record, target: Record) -> None:
    """numba would move a record byte by byte."""
    target.due_s, target.session, target.band = user.due_s, user.session, user.band
    target.context_tokens, target.turns_left = user.context_tokens, user.turns_left
