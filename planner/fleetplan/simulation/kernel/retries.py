"""Refused requests that wait for another attempt, as in vllm-router's src/core/retry.rs."""

import math

from fleetplan.simulation.kernel.compiler import compiled
from fleetplan.simulation.kernel.draws import draw
from fleetplan.simulation.kernel.scheduler import can_ever_serve
from fleetplan.simulation.kernel.server import (
    BACKOFF_JITTER,
    BACKOFF_MULTIPLIER,
    FIRST_BACKOFF_MS,
    LEAST_LOADED,
    MOST_ATTEMPTS,
    Server,
)
from fleetplan.simulation.kernel.state import NOBODY, RETRYING, Record, Records
from fleetplan.units import S_PER_MS


@compiled
def refuse(routing: Record, requests: Records, index: int, server: Server, now_s: float) -> None:
    """A request that no replica could serve is the client's fault, and is not tried again."""
    request = requests[index]
    is_last = server.policy == LEAST_LOADED or request.attempts == MOST_ATTEMPTS
    if is_last or not can_ever_serve(request, server):
        request.engine = NOBODY
        return
    backoff_ms = math.floor(FIRST_BACKOFF_MS * BACKOFF_MULTIPLIER ** (request.attempts - 1))
    jitter = BACKOFF_JITTER * (2 * draw(routing) - 1)
    request.engine, request.paused_s = RETRYING, now_s + backoff_ms * (1 + jitter) * S_PER_MS
    _push_retry(routing, requests, index)


@compiled
def next_retry_s(routing: Record, requests: Records) -> float:
    return requests[routing.first_retrying].paused_s if routing.retrying else math.inf


@compiled
def pop_retry(routing: Record, requests: Records) -> int:
    index: int = routing.first_retrying
    routing.first_retrying = requests[index].next_waiting
    routing.retrying -= 1
    return index


@compiled
def _push_retry(routing: Record, requests: Records, index: int) -> None:
    request = requests[index]
    if request.paused_s < next_retry_s(routing, requests):
        request.next_waiting, routing.first_retrying = routing.first_retrying, index
    else:
        ahead = requests[routing.first_retrying]
        for _ in range(routing.retrying - 1):
            if requests[ahead.next_waiting].paused_s > request.paused_s:
                break
            ahead = requests[ahead.next_waiting]
        request.next_waiting, ahead.next_waiting = ahead.next_waiting, index
    routing.retrying += 1
