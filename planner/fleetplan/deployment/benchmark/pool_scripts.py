"""A script for each band of a pool. They run together, and share one warm-up."""

import math
from collections.abc import Sequence

import numpy as np

from fleetplan.deployment.benchmark.durations import steady_duration_s
from fleetplan.deployment.benchmark.log_windows import logged_parts
from fleetplan.deployment.benchmark.scripts import SEED, Script, sessions_script, users_script
from fleetplan.plans.fleet import Check
from fleetplan.scenario import Period
from fleetplan.scenario.users import UserCycle
from fleetplan.simulation.arrivals import draw
from fleetplan.simulation.kernel.state import REQUEST, Records
from fleetplan.simulation.streams import Load, Stream

WARM_UP_S = 600  # Sessions begin over its first half, and what they then miss drains in the second.
LONGEST_WARM_UP_S = 1800
WARM_UP_CYCLES = 2  # so that most sessions have had a turn, and have something cached


def needs_scripts(period: Period, load: Load) -> bool:
    return any(
        stream.band.simulates_cache or stream.band.searches_beams or cycle_of(period, stream)
        for stream, _ in load
    )


def pool_scripts(period: Period, load: Load, checks: Sequence[Check]) -> tuple[list[Script], float]:
    """In the order of the load, and how long they run after the warm-up."""
    cycles = {stream: cycle for stream, _ in load if (cycle := cycle_of(period, stream))}
    needed_s = max([WARM_UP_S, *(WARM_UP_CYCLES * own.total_s for own in cycles.values())])
    warm_up_s, duration_s = min(needed_s, LONGEST_WARM_UP_S), steady_duration_s(load)
    timed = tuple(own for own in load if own[0] not in cycles)
    if any(stream.trace for stream, _ in timed):
        parts, duration_s = logged_parts(timed, checks, SEED, warm_up_s)
    else:
        parts = [_after_a_warm_up(own, warm_up_s, duration_s) for own in timed]
    scripts = {own[0]: Script(part, warm_up_s) for own, part in zip(timed, parts, strict=True)}
    for stream, amount in (own for own in load if own[0] in cycles):
        write = users_script if stream.band.name in period.cycles else sessions_script
        scripts[stream] = write(stream, cycles[stream], amount, warm_up_s, duration_s)
    return [scripts[stream] for stream, _ in load], duration_s


def cycle_of(period: Period, stream: Stream) -> UserCycle | None:
    """Of users, and of sessions at a rate."""
    band = stream.band
    if band.session and band.name not in period.cycles:
        return UserCycle(band.mean_think_s, band.slowest_reply_s(stream.output_scale))
    return period.cycles.get(band.name)


def _after_a_warm_up(own: tuple[Stream, float], warm_up_s: float, duration_s: float) -> Records:
    rps, parts = own[0].mean_rps * own[1], []
    for seed, (start_s, length_s) in enumerate(((0, warm_up_s), (warm_up_s, duration_s))):
        parts.append(draw(own[0], math.ceil(round(rps * length_s, 6)), length_s, seed))
        parts[-1]["arrival_s"] += start_s
    return np.concatenate(parts, dtype=REQUEST)
