"""Sending requests to engines: a pool's router, and a benchmark's closed-loop client."""

import math

from fleetplan.simulation.compiler import compiled, entry_point
from fleetplan.simulation.queues import steps_left
from fleetplan.simulation.scheduler import step, submit, tokens_to_compute
from fleetplan.simulation.server import Server
from fleetplan.simulation.state import NOBODY, Floats, Record, Records


@entry_point
def route(
    engines: Records,
    routes: Records,
    requests: Records,
    server: Server,
    gaps: Floats,
    first: int,
    stop: int,
    until_s: float,
) -> None:
    """Route `requests[first:stop]`, then run every engine up to `until_s`.

    Engines run only when the router needs to know their load, or gives them a request.
    """
    chosen = requests[first - 1].engine if first else NOBODY
    for index in range(first, stop):
        request = requests[index]
        for number in range(len(engines)):
            if routes[number].valid_until_s <= request.arrival_s:
                _run_until(engines[number], requests, server, gaps, request.arrival_s)
                _report_load(engines[number], routes[number], requests, server, request.arrival_s)
        chosen = _choose(routes, chosen, server)
        observed = engines[index % len(engines)]
        request.seen_blocks = observed.used_blocks
        request.seen_sequences = observed.running_sequences
        if chosen != NOBODY:
            _run_until(engines[chosen], requests, server, gaps, request.arrival_s)
            if submit(engines[chosen], requests, index, server):
                request.engine = chosen
            _report_load(engines[chosen], routes[chosen], requests, server, request.arrival_s)
    for number in range(len(engines)):
        _run_until(engines[number], requests, server, gaps, until_s)
        routes[number].valid_until_s = -math.inf


@compiled
def _run_until(
    engine: Record, requests: Records, server: Server, gaps: Floats, until_s: float
) -> None:
    while engine.unfinished and engine.now_s < until_s:
        step(engine, requests, server, gaps, until_s)


@compiled
def _report_load(
    engine: Record, known: Record, requests: Records, server: Server, now_s: float
) -> None:
    """Note the engine's load, and the earliest time at which it could fall."""
    surcharge = server.unanswered_weight - 1
    ending = (engine.just_finished + surcharge * engine.just_answered) * (engine.now_s > now_s)
    known.load = engine.unfinished + surcharge * engine.unanswered + ending
    steady_s = math.inf
    if ending or engine.waiting or engine.prefilling > 1:
        steady_s = 0.0
    elif engine.prefilling:
        chunk = min(server.max_num_batched_tokens, server.long_prefill_token_threshold)
        whole_chunks = (tokens_to_compute(requests[engine.prefill_order[0]]) - 1) // chunk
        steady_s = whole_chunks * server.time.by_tokens_s[chunk]
    if engine.decoding:
        steady_s = min(steady_s, steps_left(engine, 0) * server.time.by_tokens_s[1])
    known.valid_until_s = engine.now_s + steady_s


@compiled
def _choose(routes: Records, last: int, server: Server) -> int:
    """The least loaded engine; on a tie, or in round robin, the next after the last chosen."""
    best, number = NOBODY, last
    for _ in range(len(routes)):
        number = number + 1 if number + 1 < len(routes) else 0
        if not routes[number].closed and (
            best == NOBODY or (routes[number].load < routes[best].load and not server.round_robin)
        ):
            best = number
    return best


@entry_point
def keep_in_flight(
    engines: Records, requests: Records, server: Server, gaps: Floats, concurrency: int
) -> None:
    """Send the first `concurrency` requests at their times, and another as each one ends."""
    engine = engines[0]
    sent, released = 0, min(concurrency, len(requests))
    while sent < released or engine.unfinished:
        due_s = requests[sent].arrival_s if sent < released else math.inf
        if engine.unfinished and engine.now_s < due_s:
            step(engine, requests, server, gaps, due_s)
            ended, ended_s = engine.just_finished, engine.now_s
        else:
            ended, ended_s = int(not submit(engine, requests, sent, server)), due_s
            sent += 1
        for _ in range(min(ended, len(requests) - released)):
            requests[released].arrival_s = ended_s + server.time.added_ttft_s
            released += 1
