"""Finding the highest load that a pool of one size passes, by simulation."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fleetplan.simulation import Server
from fleetplan.simulation.streams import Load, scaled
from fleetplan.simulation.verdict import planner_accepts

STEP = 1.005  # between the loads tried; 1, a trace as it was recorded, is always among them
FIRST_STRIDE = 32  # steps: about 15%
DEEPEST_STRIDE = 1024  # a pool that fails at 1/27,000 of its ceiling cannot meet the SLO at all


class Capacity(NamedTuple):
    multiple: float  # of the mix that was asked about
    setup: int  # the position of the server that reached it


def measure_capacity(servers: list[Server], replicas: int, mix: Load, ceiling: float) -> Capacity:
    """The best over the servers. A later one is searched only if it beats the best so far."""

    def accepts(server: Server, step: int) -> bool:
        return planner_accepts(server, replicas, scaled(mix, STEP**step))

    top = math.ceil(math.log(ceiling * replicas, STEP))
    best_step, best = None, 0
    for position, server in enumerate(servers):
        passes = partial(accepts, server)
        if best_step is None:
            best_step, best = _search_down(passes, top), position
        elif passes(best_step + 1):
            best_step, best = _search_up(passes, best_step + 1, stride=2), position
    return Capacity(0.0 if best_step is None else STEP**best_step, best)


def _search_down(passes: Callable[[int], bool], top: int) -> int | None:
    failing, stride = top, FIRST_STRIDE
    while not passes(failing - stride):
        if stride >= DEEPEST_STRIDE:
            return None
        failing, stride = failing - stride, stride * 2
    found = _bisect(passes, failing - stride, failing)
    return _search_up(passes, found, stride=1) if found == top - 1 else found


def _search_up(passes: Callable[[int], bool], passing: int, stride: int) -> int:
    while stride < DEEPEST_STRIDE and passes(passing + stride):
        passing, stride = passing + stride, stride * 2
    return _bisect(passes, passing, passing + stride)


def _bisect(passes: Callable[[int], bool], passing: int, failing: int) -> int:
    while failing - passing > 1:
        middle = (passing + failing) // 2
        passing, failing = (middle, failing) if passes(middle) else (passing, middle)
    return passing
