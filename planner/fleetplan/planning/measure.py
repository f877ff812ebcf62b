"""Finding the highest load that a pool of one size passes, by simulation.

Short runs give a rough upper bound, which is enough to rule most pools out. Full runs follow only
for the pools that still look best.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fleetplan.planning.ceiling import Ceiling
from fleetplan.simulation import Server
from fleetplan.simulation.streams import Load, scaled
from fleetplan.simulation.verdict import passes_full_run, passes_pilot

STEP = 1.01  # between the loads tried; 1, a trace as it was recorded, is always among them
ROUGH_STEPS = 4  # between the loads tried for a bound
DEEPEST_STEPS = 1024  # a pool that fails at 1/27,000 of its ceiling cannot meet the SLO at all

Test = Callable[[int], bool]


class Capacity(NamedTuple):
    multiple: float  # of the mix that was asked about
    setup: int  # the position of the server that reached it


def bound_capacity(servers: list[Server], replicas: int, mix: Load) -> Capacity:
    """No server passes its pilot above this."""

    def passes(server: Server, rough_step: int) -> bool:
        return passes_pilot(server, replicas, scaled(mix, STEP ** (rough_step * ROUGH_STEPS)))

    tops = [_top_step(server, replicas, mix) for server in servers]
    tests = [(partial(passes, s), top // ROUGH_STEPS) for s, top in zip(servers, tops, strict=True)]
    rough_step, best = _best_of(tests, DEEPEST_STEPS // ROUGH_STEPS)
    if rough_step is None:
        return Capacity(0.0, 0)
    return Capacity(STEP ** min((rough_step + 1) * ROUGH_STEPS - 1, max(tops)), best)


def measure_capacity(servers: list[Server], replicas: int, mix: Load, bound: Capacity) -> Capacity:
    """The best over the servers, beginning with the one that set the bound."""

    def passes(server: Server, step: int) -> bool:
        load = scaled(mix, STEP**step)
        return passes_pilot(server, replicas, load) and passes_full_run(server, replicas, load)

    if not bound.multiple:
        return bound
    top = round(math.log(bound.multiple, STEP))
    order = sorted(range(len(servers)), key=lambda position: position != bound.setup)
    tests = [
        (partial(passes, servers[n]), min(top, _top_step(servers[n], replicas, mix))) for n in order
    ]
    step, best = _best_of(tests, DEEPEST_STEPS, first_stride=ROUGH_STEPS)
    return Capacity(0.0 if step is None else STEP**step, order[best])


def _top_step(server: Server, replicas: int, mix: Load) -> int:
    return math.ceil(math.log(Ceiling([server]).multiple(mix) * replicas, STEP))


def _best_of(
    tests: list[tuple[Test, int]], depth: int, first_stride: int = ROUGH_STEPS
) -> tuple[int | None, int]:
    """The highest step that any test passes, up to its own top, and which test that is.

    A later test is searched only if it passes one step above the best so far.
    """
    best_step, best = None, 0
    for position, (passes, top) in enumerate(tests):
        if best_step is not None:
            if best_step < top and passes(best_step + 1):
                best_step, best = _search_up(passes, best_step + 1, top + 1), position
        elif not position or passes(top - depth):
            best_step, best = _search_down(passes, top + 1, first_stride, top - depth), position
    return best_step, best


def _search_down(passes: Test, failing: int, stride: int, lowest: int) -> int | None:
    while not passes(tried := max(failing - stride, lowest)):
        if tried == lowest:
            return None
        failing, stride = tried, stride * 2
    return _bisect(passes, tried, failing)


def _search_up(passes: Test, passing: int, failing: int) -> int:
    stride = 1
    while passing + stride < failing and passes(passing + stride):
        passing, stride = passing + stride, stride * 2
    return _bisect(passes, passing, min(passing + stride, failing))


def _bisect(passes: Test, passing: int, failing: int) -> int:
    while failing - passing > 1:
        middle = (passing + failing) // 2
        passing, failing = (middle, failing) if passes(middle) else (passing, middle)
    return passing
