"""How long an acceptance run must be to judge its percentiles."""

import math

from fleetplan.deployment.benchmark.log_windows import LONGEST_RUN_S
from fleetplan.scenario import Band
from fleetplan.simulation.streams import Load
from fleetplan.simulation.tally import limits_of

SHORTEST_RUN_S = 600
MISSES_ALLOWED = 10  # in a run long enough to judge a percentile: 1,000 requests for a p99


def requests_to_judge(band: Band) -> int:
    allowances = [limit.allowance for limit in limits_of(band) if limit.allowance]
    return math.ceil(round(MISSES_ALLOWED / min(allowances, default=1), 6))


def steady_duration_s(load: Load) -> float:
    needed_s = max(requests_to_judge(s.band) / (s.mean_rps * amount) for s, amount in load)
    return min(max(needed_s, SHORTEST_RUN_S), LONGEST_RUN_S)
