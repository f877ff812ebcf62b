"""How long an acceptance run must be to judge its percentiles."""

import math

from fleetplan.scenario import Band
from fleetplan.simulation.logbook import ALLOWED_MISSES_IN_A_WINDOW
from fleetplan.simulation.streams import Load
from fleetplan.simulation.tally import limits_of
from fleetplan.units import SECONDS_PER_HOUR

SHORTEST_RUN_S = 600  # so that queues and caches settle
LONGEST_RUN_S = SECONDS_PER_HOUR  # Rented nodes are paid for by the hour.


def requests_to_judge(band: Band) -> int:
    """As many as a plan needs to judge the band's highest percentile: 1,000 for a p99."""
    allowances = [limit.allowance for limit in limits_of(band) if limit.allowance]
    return math.ceil(round(ALLOWED_MISSES_IN_A_WINDOW / min(allowances, default=1), 6))


def steady_duration_s(load: Load) -> float:
    needed_s = max(requests_to_judge(s.band) / (s.mean_rps * amount) for s, amount in load)
    return min(max(needed_s, SHORTEST_RUN_S), LONGEST_RUN_S)
