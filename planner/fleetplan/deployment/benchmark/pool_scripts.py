"""A script for each band of a pool. They run together, and share one warm-up."""

import math
from collections.abc import Sequence

import numpy as np

from fleetplan.deployment.benchmark.durations import steady_duration_s
from fleetplan.deployment.benchmark.log_windows import logged_parts
from fleetplan.deployment.benchmark.scripts import SEED, Script, sessions_script, users_script
from fleetplan.plans.fleet import Check
from fleetplan.simulation.arrivals import draw
from fleetplan.simulation.kernel.state import REQUEST, Records
from fleetplan.simulation.streams import Load, Stream
from fleetplan.simulation.user_streams import UserStream, user_streams

WARM_UP_S = 600  # Sessions begin over its first half, and what they then miss drains in the second.
LONGEST_WARM_UP_S = 1800
WARM_UP_CYCLES = 2  # so that most sessions have had a turn, and have something cached


def needs_scripts(load: Load) -> bool:
    """Whether the pool has traffic that `vllm bench serve` cannot send."""
    bands = (stream.band for stream, _ in load)
    return bool(user_streams(load)) or any(b.simulates_cache or b.searches_beams for b in bands)


def pool_scripts(load: Load, checks: Sequence[Check]) -> tuple[list[Script], float]:
    """The scripts in the order of the load, and how long they run after the warm-up."""
    of_users = user_streams(load)
    cycles_s = (WARM_UP_CYCLES * stream.slowest_cycle_s for _, stream, _ in of_users)
    warm_up_s = min(max([WARM_UP_S, *cycles_s]), LONGEST_WARM_UP_S)
    duration_s = steady_duration_s(load)
    timed = tuple((stream, amount) for stream, amount in load if not isinstance(stream, UserStream))
    if any(stream.trace for stream, _ in timed):
        parts, duration_s = logged_parts(timed, checks, SEED, warm_up_s)
    else:
        parts = [_after_a_warm_up(*band, warm_up_s, duration_s) for band in timed]
    scripts = {
        stream: Script(part, warm_up_s) for (stream, _), part in zip(timed, parts, strict=True)
    }
    for _, users, amount in of_users:
        write = users_script if users.cycle else sessions_script
        scripts[users] = write(users, amount, warm_up_s, duration_s)
    return [scripts[stream] for stream, _ in load], duration_s


def _after_a_warm_up(stream: Stream, amount: float, warm_up_s: float, duration_s: float) -> Records:
    rps, parts = stream.mean_rps * amount, []
    for seed, (start_s, length_s) in enumerate(((0, warm_up_s), (warm_up_s, duration_s))):
        parts.append(draw(stream, math.ceil(round(rps * length_s, 6)), length_s, seed))
        parts[-1]["arrival_s"] += start_s
    return np.concatenate(parts, dtype=REQUEST)
