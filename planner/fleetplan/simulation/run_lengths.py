"""How many requests it takes to judge a load."""

import math

from fleetplan.simulation.playback import lap_s
from fleetplan.simulation.sample import LIFETIMES_TO_SETTLE, seconds_for_users
from fleetplan.simulation.streams import Load, Stream
from fleetplan.simulation.tally import limits_of
from fleetplan.units import MS_PER_S

ALLOWED_MISSES = 300  # in a run: the share of misses is then known to about a tenth of itself
ALLOWED_MISSES_OF_A_RARE_BAND = 30
ALLOWANCE_OF_A_STRICT_LIMIT = 0.001  # One that allows no miss is sampled like a 99.9th percentile.
LEAST_REQUESTS = 2**14  # in a run
MOST_REQUESTS = 2**20  # in a run, which then takes about 100 MB
LONGEST_REPLAY = 2**22  # requests, or a few seconds; only demand itself makes one longer
# These give only a first guess at how long a run must be.
USUAL_TPOT_LIMIT_MS = 60
BUSY_SHARE_OF_TPOT_LIMIT = 0.85


def replay_requests(load: Load) -> float:
    """How many logged requests one replay has."""
    return lap_s(load) * sum(stream.mean_rps * amount for stream, amount in load if stream.trace)


def requests_needed(load: Load) -> int:
    """Enough to know each band's share of misses. A power of two, so that runs share requests."""
    total_rps = mean_rps(load)
    needs = [
        max(ALLOWED_MISSES, ALLOWED_MISSES_OF_A_RARE_BAND * total_rps / (stream.mean_rps * amount))
        / _least_allowance(stream)
        for stream, amount in load
    ]
    return whole_run(max(*needs, total_rps * seconds_for_users(load)))


def requests_of_a_rare_band(load: Load) -> float:
    """A band with fewer is raised to these, so that it can be judged."""
    return ALLOWED_MISSES_OF_A_RARE_BAND / min(_least_allowance(stream) for stream, _ in load)


def likely_requests_to_settle(load: Load) -> float:
    """A guess before any run, from how long replies take in a busy pool."""
    limits_ms = [slo.tpot_ms for stream, _ in load for slo in stream.band.slo if slo.tpot_ms]
    tpot_s = BUSY_SHARE_OF_TPOT_LIMIT * min([*limits_ms, USUAL_TPOT_LIMIT_MS]) / MS_PER_S
    lifetime_s = tpot_s * max(stream.mean_output_tokens for stream, _ in load)
    return mean_rps(load) * lifetime_s * LIFETIMES_TO_SETTLE


def whole_run(requests: float) -> int:
    return int(2 ** math.ceil(math.log2(min(max(requests, LEAST_REQUESTS), MOST_REQUESTS))))


def mean_rps(load: Load) -> float:
    return sum(stream.mean_rps * amount for stream, amount in load)


def _least_allowance(stream: Stream) -> float:
    allowances = (
        limit.allowance or ALLOWANCE_OF_A_STRICT_LIMIT for limit in limits_of(stream.band)
    )
    return min(allowances, default=1.0)
