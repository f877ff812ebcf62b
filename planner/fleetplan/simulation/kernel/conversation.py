"""Serving a pool in which prefixes are remembered, or requests follow replies."""

import math

import numpy as np

from fleetplan.simulation.kernel.affinity import on_the_ring, remember_sent
from fleetplan.simulation.kernel.compiler import compiled, entry_point
from fleetplan.simulation.kernel.draws import draw
from fleetplan.simulation.kernel.loads import run_all_until, update_loads
from fleetplan.simulation.kernel.prefixes import gpu_cache, host_cache, remember_prompt
from fleetplan.simulation.kernel.retries import next_retry_s, pop_retry
from fleetplan.simulation.kernel.router import offer
from fleetplan.simulation.kernel.server import CACHE_AWARE, SESSION_HASH, Server
from fleetplan.simulation.kernel.session_state import Sessions
from fleetplan.simulation.kernel.state import REQUEST, Floats, PoolState, Records
from fleetplan.simulation.kernel.users import begin_turn, next_due_s

REQUEST_WORDS = REQUEST.itemsize // np.dtype(np.int64).itemsize


@entry_point
def converse(
    pool: PoolState,
    sessions: Sessions,
    timed: Records,
    requests: Records,
    sent: int,
    server: Server,
    gaps: Floats,
    until_s: float,
) -> tuple[int, int]:
    """Send the `timed` requests and the users' in order of time, adding them to `requests[:sent]`.

    It stops early if `requests` is full. With no end in time, no user asks again. Returns how many
    rows are now sent, and how many of the timed ones it took.
    """
    taken, routing = 0, pool.routing[0]
    while sent < len(requests):
        timed_s = timed[taken].arrival_s if taken < len(timed) else until_s
        due_s = next_due_s(sessions) if until_s < math.inf else math.inf
        retry_s = next_retry_s(routing, requests)
        known_s, now_s = _known_until_s(pool, sessions), min(timed_s, due_s, retry_s)
        if known_s < now_s:  # A reply that is not yet simulated may bring its user back sooner.
            update_loads(pool, requests, server, gaps, known_s, sessions)
            continue
        index = sent
        if retry_s < min(timed_s, due_s):
            index = pop_retry(routing, requests)
        elif due_s < timed_s:
            _copy_row(sessions.blank, 0, requests, index)
            if not begin_turn(sessions, requests[index]):
                continue
        elif taken < len(timed):
            _copy_row(timed, taken, requests, index)
            taken += 1
        else:
            run_all_until(pool, requests, server, gaps, until_s, sessions)
            break
        sent = max(sent, index + 1)
        offer(pool, requests, index, server, gaps, now_s, sessions)
    return sent, taken


@compiled
def _copy_row(source: Records, row: int, target: Records, target_row: int) -> None:
    """numba would move a record byte by byte."""
    words, target_words = source.view(np.int64), target.view(np.int64)
    for word in range(REQUEST_WORDS):
        target_words[target_row * REQUEST_WORDS + word] = words[row * REQUEST_WORDS + word]


@compiled
def _known_until_s(pool: PoolState, sessions: Sessions) -> float:
    """Every user who is due before this time is in the heap already."""
    earliest_s = math.inf
    if sessions.least_think_s < math.inf:
        for known in pool.known_loads:
            if known.valid_until_s < earliest_s:
                earliest_s = known.valid_until_s
    return earliest_s + sessions.least_think_s


@entry_point
def warm_up(pool: PoolState, sessions: Sessions, earlier: Records, server: Server) -> None:
    """Cache these prompts as if they had been served, since a run starts amid its sessions."""
    for request in earlier:
        for router in range(server.routers if server.policy == CACHE_AWARE else 1):
            request.router, replica = router, int(draw(pool.routing[0]) * len(sessions.ring))
            if server.policy == CACHE_AWARE:
                remember_sent(sessions, request, replica)
            elif server.policy == SESSION_HASH:
                replica = on_the_ring(pool, sessions, request)
            if sessions.bands[request.band].simulates_cache:
                size = server.block_tokens
                remember_prompt(gpu_cache(sessions, replica), sessions, request, size)
                if server.host_blocks:
                    remember_prompt(host_cache(sessions, replica), sessions, request, size)
