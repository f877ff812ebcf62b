"""Sending requests to engines: a pool's routers, and a benchmark's closed-loop client."""

import math

from fleetplan.simulation.kernel.affinity import choose_replica
from fleetplan.simulation.kernel.compiler import compiled, entry_point
from fleetplan.simulation.kernel.loads import report_load, run_all_until, run_until, update_loads
from fleetplan.simulation.kernel.policies import choose_router, needs_loads
from fleetplan.simulation.kernel.prefix_cache import miss_if_moved, retained_blocks
from fleetplan.simulation.kernel.retries import next_retry_s, pop_retry, refuse
from fleetplan.simulation.kernel.scheduler import has_step_before, step, submit
from fleetplan.simulation.kernel.server import Server
from fleetplan.simulation.kernel.session_state import Sessions
from fleetplan.simulation.kernel.state import NOBODY, Floats, PoolState, Records
from fleetplan.simulation.kernel.users import end_turn


@entry_point
def route(
    pool: PoolState,
    requests: Records,
    server: Server,
    gaps: Floats,
    first: int,
    stop: int,
    until_s: float,
) -> None:
    """Route `requests[first:stop]`, then run the routers and every engine up to `until_s`."""
    routing, sent = pool.routing[0], first
    while True:
        now_s = requests[sent].arrival_s if sent < stop else until_s
        if next_retry_s(routing, requests) < now_s:
            index = pop_retry(routing, requests)
            now_s = requests[index].paused_s
        elif sent < stop:
            index, sent = sent, sent + 1
        else:
            break
        offer(pool, requests, index, server, gaps, now_s, None)
    run_all_until(pool, requests, server, gaps, until_s, None)


@compiled
def offer(
    pool: PoolState,
    requests: Records,
    index: int,
    server: Server,
    gaps: Floats,
    now_s: float,
    sessions: Sessions | None,
) -> None:
    """Make one attempt. The request's `engine` is then its replica, RETRYING or NOBODY."""
    request = requests[index]
    if needs_loads(server, sessions):
        update_loads(pool, requests, server, gaps, now_s, sessions)
    if request.attempts == 0:
        request.router = choose_router(pool, server)
        miss_if_moved(pool.routing[0], request, sessions)
        _observe(pool, requests, index, server, gaps, now_s, sessions)
    request.attempts += 1
    request.engine = choose_replica(pool, sessions, request, server)
    is_taken = False
    if request.engine != NOBODY:
        engine, known = pool.engines[request.engine], pool.known_loads[request.engine]
        run_until(engine, known, requests, server, gaps, now_s, sessions)
        is_taken = submit(engine, requests, index, server, now_s)
        report_load(engine, known, requests, server, now_s, sessions)
    if not is_taken:
        refuse(pool.routing[0], requests, index, server, now_s)
    if request.engine == NOBODY:
        end_turn(sessions, request, now_s)


@compiled
def _observe(
    pool: PoolState,
    requests: Records,
    index: int,
    server: Server,
    gaps: Floats,
    now_s: float,
    sessions: Sessions | None,
) -> None:
    """Note the state of one engine, taken in turn, for the reports."""
    number = index % len(pool.engines)
    engine = pool.engines[number]
    if not needs_loads(server, sessions):
        run_until(engine, pool.known_loads[number], requests, server, gaps, now_s, sessions)
    requests[index].seen_blocks = min(engine.used_blocks, server.kv_blocks)
    requests[index].seen_retained_blocks = retained_blocks(engine, server, sessions)
    requests[index].seen_sequences = engine.running_sequences


@entry_point
def keep_in_flight(
    engines: Records, requests: Records, server: Server, gaps: Floats, concurrency: int
) -> None:
    """Send the first `concurrency` requests at their times, and another as each one ends."""
    engine = engines[0]
    sent, released = 0, min(concurrency, len(requests))
    while sent < released or has_step_before(engine, server, math.inf):
        due_s = requests[sent].arrival_s if sent < released else math.inf
        if has_step_before(engine, server, due_s):
            step(engine, requests, server, gaps, due_s, None)
            ended, ended_s = engine.just_finished[0], engine.now_s
        else:
            is_taken = submit(engine, requests, sent, server, due_s)
            ended, ended_s = 0 if is_taken else 1, due_s
            sent += 1
        for _ in range(min(ended, len(requests) - released)):
            requests[released].arrival_s = ended_s + server.time.added_ttft_s
            released += 1
