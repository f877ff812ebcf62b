"""What the routers know of the engines' loads. An engine runs only when someone needs to know."""

import math

from fleetplan.simulation.kernel.compiler import compiled, compiled_apart
from fleetplan.simulation.kernel.policies import needs_loads
from fleetplan.simulation.kernel.scheduler import has_step_before, quiet_s, step
from fleetplan.simulation.kernel.server import LEAST_LOADED, UNANSWERED_WEIGHT, Server
from fleetplan.simulation.kernel.session_state import Sessions
from fleetplan.simulation.kernel.state import Floats, PoolState, Record, Records


@compiled
def update_loads(
    pool: PoolState,
    requests: Records,
    server: Server,
    gaps: Floats,
    now_s: float,
    sessions: Sessions | None,
) -> None:
    """Bring every engine's load up to `now_s`."""
    for number in range(len(pool.engines)):
        engine, known = pool.engines[number], pool.known_loads[number]
        if known.valid_until_s <= now_s:
            run_until(engine, known, requests, server, gaps, now_s, sessions)
            report_load(engine, known, requests, server, now_s, sessions)


@compiled
def run_all_until(
    pool: PoolState,
    requests: Records,
    server: Server,
    gaps: Floats,
    until_s: float,
    sessions: Sessions | None,
) -> None:
    for number in range(len(pool.engines)):
        run_until(
            pool.engines[number],
            pool.known_loads[number],
            requests,
            server,
            gaps,
            until_s,
            sessions,
        )
        pool.known_loads[number].valid_until_s = -math.inf


@compiled_apart
def run_until(
    engine: Record,
    known: Record,
    requests: Records,
    server: Server,
    gaps: Floats,
    until_s: float,
    sessions: Sessions | None,
) -> None:
    while has_step_before(engine, server, until_s):
        if engine.now_s > until_s:  # Otherwise the router's clock has passed that step.
            for router in range(server.routers):
                known.earlier_drop[router] = _load_drop(engine, router, server)
            known.earlier_drop_s = engine.now_s
        step(engine, requests, server, gaps, until_s, sessions)


@compiled
def report_load(
    engine: Record,
    known: Record,
    requests: Records,
    server: Server,
    now_s: float,
    sessions: Sessions | None,
) -> None:
    """Note the engine's load, and the earliest time at which it could fall."""
    if not needs_loads(server, sessions):
        return
    all_earlier = all_last = 0
    for router in range(server.routers):
        earlier = known.earlier_drop[router] if known.earlier_drop_s > now_s else 0
        last = _load_drop(engine, router, server) if engine.now_s > now_s else 0
        extra = _extra_weight(router, server) * engine.unanswered
        known.load[router] = engine.unfinished_by_router[router] + extra + earlier + last
        all_earlier, all_last = all_earlier + earlier, all_last + last
    if all_earlier or all_last:
        known.valid_until_s = known.earlier_drop_s if all_earlier else engine.now_s
    else:
        known.valid_until_s = engine.now_s + quiet_s(engine, requests, server, sessions)


@compiled
def _load_drop(engine: Record, router: int, server: Server) -> int:
    """What the engine's last step takes off its load when it ends."""
    return int(engine.just_finished[router] + _extra_weight(router, server) * engine.just_answered)


@compiled
def _extra_weight(router: int, server: Server) -> int:
    """What a request adds to a load, beyond 1, while it has no token yet."""
    return UNANSWERED_WEIGHT - 1 if server.policy == LEAST_LOADED and router == 0 else 0
