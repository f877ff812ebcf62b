"""Giving the real router the requests of a simulated run."""

import numpy as np

from fleetplan.simulation.kernel.state import NOBODY
from routed_plans import plan_with, router_of

REPLICAS = 4
PATIENT = "resilience.detection_s=60"  # so that a busy machine's slow answers drop no worker


def real_router(policy, *overrides):
    return router_of(plan_with(PATIENT, *overrides, policy=policy, nodes=[1] * REPLICAS))


def events_of(served):
    """Each arrival and each end in turn, as whether it is an arrival and the request's index."""
    times_s = np.concatenate([served["finished_s"], served["arrival_s"]])
    in_turn = np.argsort(times_s, kind="stable")[: np.isfinite(times_s).sum()]
    return [divmod(turn, len(served)) for turn in in_turn.tolist()]


def replayed(router, served, asking=lambda request: {}):
    """The real router's choices, when requests arrive and end in the simulated order."""
    chosen = np.full(len(served), NOBODY)
    for arrives, index in events_of(served):
        if not arrives:
            router.finish(index)
        elif (worker := router.send(index, **asking(served[index]))) is not None:
            chosen[index] = worker
    return chosen
