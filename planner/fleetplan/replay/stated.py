"""Replaying a pool whose capacity the user measured."""

from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.threshold import highest_value
from fleetplan.errors import InputError, Problem
from fleetplan.plans.fleet import EngineArgs
from fleetplan.runtime.resources import Runtime
from fleetplan.simulation.pass_rule import planner_accepts
from fleetplan.simulation.pool import SimulatedPool

# No fitted share of a GPU's peak is far below a half, so no real step is twice as fast as modelled.
FASTEST = 0.5
SLOWEST = 16.0  # times the predicted step; a lower stated rate is replayed at this


def stated_slowdown(candidate: Candidate, args: EngineArgs, runtime: Runtime) -> float:
    """The slow-down, maybe negative, at which a simulated replica just carries that rate."""
    stream, stated_rps = candidate.streams[0], candidate.stated_rps or 0.0

    def slowed(times: float) -> SimulatedPool:
        load = ((stream, stated_rps / stream.unit_rps),)
        return candidate.setup(args, times - 1).pool(1, load)

    def slowest() -> float:
        return highest_value(lambda times: planner_accepts(slowed(times)), FASTEST, SLOWEST, 1)

    if not (times := runtime.store.remember(("stated", slowed(1).key), slowest)):
        message = (
            f"{stated_rps:g} requests/s inside the SLO is beyond one replica of "
            f"{candidate.config}, even with steps twice as fast as predicted"
        )
        fix = "check that the figure is for one replica, these lengths and this percentile"
        raise InputError(Problem(message, field=f"bands.{stream.band.name}.measured", fix=fix))
    return float(times - 1)
