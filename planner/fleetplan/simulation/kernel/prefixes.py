"""A request's prefix, as a path of segments from its end back to its start."""

import math

import numpy as np

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.draws import mixed, uniform
from fleetplan.simulation.kernel.lru import NO_ENTRY, add_unwanted, find, put_back, take
from fleetplan.simulation.kernel.paging import whole_blocks
from fleetplan.simulation.kernel.session_state import FAILURE_PERIOD_S, Lru, Sessions
from fleetplan.simulation.kernel.state import Record
from fleetplan.traffic.prefix_tree import NO_SEGMENT


@compiled
def gpu_cache(sessions: Sessions, engine: int) -> Lru:
    return _list(sessions, engine)


@compiled
def host_cache(sessions: Sessions, engine: int) -> Lru:
    return _list(sessions, sessions.engines + engine)


@compiled
def history(sessions: Sessions, router: int, replica: int) -> Lru:
    """The prompts that the router has sent there."""
    return _list(sessions, 2 * sessions.engines + router * len(sessions.ring) + replica)


@compiled
def _list(sessions: Sessions, row: int) -> Lru:
    totals = sessions.lists[row]
    return Lru(
        sessions.entries[totals.start : totals.start + totals.size], sessions.lists[row : row + 1]
    )


@compiled
def period_of(request: Record) -> int:
    return int(np.int16(math.floor(request.arrival_s / FAILURE_PERIOD_S)))


@compiled
def last_segment(sessions: Sessions, request: Record) -> int:
    if not request.reusable_tokens:
        return NO_SEGMENT
    return int(sessions.bands[request.band].first_segment + request.segment)


@compiled
def span_of(
    sessions: Sessions, segment: int, session: int, block_tokens: int
) -> tuple[int, int, int]:
    """Its key, its first block, and its parent. A block across a border is the child's."""
    node = sessions.segments[segment]
    key = mixed(segment if node.is_common else segment + session) + 1  # never NO_KEY
    return key, whole_blocks(node.start_tokens, block_tokens), node.parent


@compiled
def blocks_found(
    lru: Lru,
    sessions: Sessions,
    request: Record,
    tokens: int,
    block_tokens: int,
    only_held: bool,
) -> int:
    """The blocks of its first `tokens` that the list has, up to the first that is missing."""
    segment, session = last_segment(sessions, request), mixed(request.session)
    found = end = whole_blocks(min(tokens, request.reusable_tokens), block_tokens)
    while segment != NO_SEGMENT:
        key, start, segment = span_of(sessions, segment, session, block_tokens)
        if start < end:
            number = find(lru, key)
            if number == NO_ENTRY or (only_held and not lru.entries[number].holders):
                found = start
            elif start + lru.entries[number].blocks < end:
                found = start + lru.entries[number].blocks
            end = start
    return int(found)


@compiled
def remember_prompt(lru: Lru, sessions: Sessions, request: Record, block_tokens: int) -> None:
    """Add it to a list whose entries nobody holds. Its end is the first to be forgotten."""
    segment, session = last_segment(sessions, request), mixed(request.session)
    end = whole_blocks(min(request.prompt_tokens, request.reusable_tokens), block_tokens)
    add_unwanted(lru, whole_blocks(request.prompt_tokens, block_tokens) - end)
    while segment != NO_SEGMENT:
        key, start, segment = span_of(sessions, segment, session, block_tokens)
        if start < end:
            number = take(lru, key)
            lru.entries[number].blocks = max(lru.entries[number].blocks, end - start)
            lru.entries[number].period = period_of(request)
            put_back(lru, number)
            end = start


@compiled
def lose_in_failure(lru: Lru, sessions: Sessions, request: Record) -> None:
    """If the last failure struck its session, forget what that had cached before.

    Earlier failures do not count, however long the pause: each stands for the only one. The session
    keeps its replica, since dealing it out afresh each time would relieve an overloaded one.
    """
    segment, session = last_segment(sessions, request), mixed(request.session)
    if uniform(session + period_of(request)) >= sessions.lost_share:
        return
    while segment != NO_SEGMENT and not sessions.segments[segment].is_common:
        key, _, segment = span_of(sessions, segment, session, 1)
        number = find(lru, key)
        entry = lru.entries[number]
        if number != NO_ENTRY and not entry.holders and entry.period != period_of(request):
            lru.totals[0].blocks -= entry.blocks
            entry.blocks = 0
