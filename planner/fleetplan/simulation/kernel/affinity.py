"""vllm-router 0.1.17's two policies that send a request to where its prefix may be cached."""

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.draws import draw, mixed, uniform
from fleetplan.simulation.kernel.lru import NO_ENTRY, find, trim
from fleetplan.simulation.kernel.policies import choose_without_prefix, load_at
from fleetplan.simulation.kernel.prefixes import history, last_segment, remember_prompt, span_of
from fleetplan.simulation.kernel.server import CACHE_AWARE, SESSION_HASH, UNLIMITED, Server
from fleetplan.simulation.kernel.session_state import HISTORY_TOKENS, Sessions
from fleetplan.simulation.kernel.state import NOBODY, PoolState, Record
from fleetplan.traffic.prefix_tree import NO_SEGMENT

# The defaults of `cache_aware`, in its router_args.py.
CACHE_THRESHOLD = 0.3  # A history that matches no more of a prompt than this is ignored.
BALANCE_ABS_THRESHOLD = 64  # Any match is ignored if the loads differ by more than this,
BALANCE_REL_THRESHOLD = 1.5  # and by more than this factor.
BY_THE_TOKEN = 1  # A router matches tokens, and not whole blocks.


@compiled
def choose_replica(
    pool: PoolState, sessions: Sessions | None, request: Record, server: Server
) -> int:
    """The replica that a request goes to, under any policy. NOBODY if no replica is open."""
    if sessions is None:
        return choose_without_prefix(pool, request, server)
    if len(pool.open_replicas[request.router]) == 0:
        return NOBODY
    request.reusable_tokens = max(request.reusable_tokens, request.shared_tokens)
    if server.policy == CACHE_AWARE:
        replica = _cache_aware(pool, sessions, request)
        remember_sent(sessions, request, replica)
        return replica
    if server.policy == SESSION_HASH:
        return on_the_ring(pool, sessions, request)
    return choose_without_prefix(pool, request, server)


@compiled
def remember_sent(sessions: Sessions, request: Record, replica: int) -> None:
    sent = history(sessions, request.router, replica)
    remember_prompt(sent, sessions, request, BY_THE_TOKEN)
    trim(sent, HISTORY_TOKENS)


@compiled
def on_the_ring(pool: PoolState, sessions: Sessions, request: Record) -> int:
    """The sessions of a closed replica spread over the others, and no other session moves."""
    key = mixed(request.session)
    while True:
        point, replica = uniform(key) if request.session else draw(pool.routing[0]), 0
        while sessions.ring[replica] <= point:
            replica += 1
        for open_replica in pool.open_replicas[0]:
            if open_replica == replica:
                return replica
        key += 1


@compiled
def _cache_aware(pool: PoolState, sessions: Sessions, request: Record) -> int:
    replicas, idlest = pool.open_replicas[request.router], NOBODY
    least_load, most_load = UNLIMITED, 0
    for position in range(len(replicas)):
        load = load_at(pool, request.router, position)
        if load < least_load:
            idlest, least_load = replicas[position], load
        most_load = max(most_load, load)
    is_imbalanced = (
        most_load - least_load > BALANCE_ABS_THRESHOLD
        and most_load > BALANCE_REL_THRESHOLD * least_load
    )
    best = NOBODY if is_imbalanced else _best_match(pool, sessions, request)
    return idlest if best == NOBODY else best


@compiled
def _best_match(pool: PoolState, sessions: Sessions, request: Record) -> int:
    """The longest match above the threshold, and of those the least loaded; or NOBODY.

    A history that has a segment has all before it, so the last segment that any has decides.
    """
    replicas, least = pool.open_replicas[request.router], CACHE_THRESHOLD * request.prompt_tokens
    segment, session = last_segment(sessions, request), mixed(request.session)
    end = min(request.prompt_tokens, request.reusable_tokens)
    best, best_load, longest = NOBODY, UNLIMITED, 0
    while best == NOBODY and segment != NO_SEGMENT and end > least:
        key, start, segment = span_of(sessions, segment, session, BY_THE_TOKEN)
        if start >= end:
            continue
        for position in range(len(replicas)):
            sent = history(sessions, request.router, replicas[position])
            number = find(sent, key)
            if number != NO_ENTRY:
                match = min(start + sent.entries[number].blocks, end)
                load = load_at(pool, request.router, position)
                if match > longest or (match == longest and load < best_load):
                    best, best_load, longest = replicas[position], load, match
        end = start
    return best if longest > least else NOBODY
