"""Which replica a router picks, as vllm-router 0.1.17 does in its src/policies.

Each of a pool's routers lists the replicas in an order of its own, keeps its own turn, and counts
only the unfinished requests that it sent itself.
"""

import math

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.draws import draw
from fleetplan.simulation.kernel.server import (
    CACHE_AWARE,
    LEAST_LOADED,
    LEAST_REQUESTS,
    POWER_OF_TWO,
    RANDOM,
    ROUND_ROBIN,
    SESSION_HASH,
    Server,
)
from fleetplan.simulation.kernel.session_state import Sessions
from fleetplan.simulation.kernel.state import NOBODY, PoolState, Record

# A key packs a load above a position. The least is then found without a branch to mispredict.
TURN_BITS = 24
TURN_MASK = (1 << TURN_BITS) - 1
ABOVE_ANY_KEY = 1 << 62


@compiled
def needs_loads(server: Server, sessions: Sessions | None) -> bool:
    by_load = server.policy not in (ROUND_ROBIN, RANDOM, SESSION_HASH)
    if sessions is None:
        return by_load
    return by_load or sessions.least_think_s < math.inf  # A reply may bring its user back.


@compiled
def choose_router(pool: PoolState, server: Server) -> int:
    """A Kubernetes Service deals connections out at random."""
    return 0 if server.policy == LEAST_LOADED else int(draw(pool.routing[0]) * server.routers)


@compiled
def choose_without_prefix(pool: PoolState, request: Record, server: Server) -> int:
    """The replica that a request goes to if no prefix is known. NOBODY if none is open."""
    router = request.router
    if len(pool.open_replicas[router]) == 0:
        return NOBODY
    if server.policy == LEAST_LOADED:
        return _least_loaded_engine(pool)
    if server.policy == ROUND_ROBIN:
        position = _next_in_turn(pool, router)
    elif server.policy in (LEAST_REQUESTS, CACHE_AWARE):
        position = _fewest_requests(pool, router)
    elif server.policy == POWER_OF_TWO:
        position = _better_of_two(pool, router)
    else:
        position = int(draw(pool.routing[0]) * len(pool.open_replicas[router]))
    return int(pool.open_replicas[router, position])


@compiled
def load_at(pool: PoolState, router: int, position: int) -> int:
    return int(pool.known_loads[pool.open_replicas[router, position]].load[router])


@compiled
def _next_in_turn(pool: PoolState, router: int) -> int:
    turn = pool.routing[0].turn
    turn[router] += 1
    return int((turn[router] - 1) % len(pool.open_replicas[router]))


@compiled
def _fewest_requests(pool: PoolState, router: int) -> int:
    """A tie goes to the first."""
    least = ABOVE_ANY_KEY
    for position in range(len(pool.open_replicas[router])):
        least = min(least, (load_at(pool, router, position) << TURN_BITS) + position)
    return least & TURN_MASK


@compiled
def _better_of_two(pool: PoolState, router: int) -> int:
    """The less loaded of two different ones, drawn at random. A tie goes to the first drawn."""
    count, routing = len(pool.open_replicas[router]), pool.routing[0]
    first = int(draw(routing) * count)
    second = (first + 1 + int(draw(routing) * (count - 1))) % count
    if load_at(pool, router, first) <= load_at(pool, router, second):
        return first
    return second


@compiled
def _least_loaded_engine(pool: PoolState) -> int:
    """The ideal router sees every engine. A tie goes to the next after the last chosen."""
    count, turn, least = len(pool.engines), pool.routing[0].turn, ABOVE_ANY_KEY
    for number in pool.open_replicas[0]:
        position = number + count if number < turn[0] else number
        least = min(least, (pool.known_loads[number].load[0] << TURN_BITS) + position)
    chosen = (least & TURN_MASK) % count
    turn[0] = chosen + 1
    return chosen
