"""What happens in a drill, and when. The event begins at time 0."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Annotated, Literal

from pydantic import Field

from fleetplan.errors import Problem
from fleetplan.inputs.durations import Seconds
from fleetplan.inputs.options import option_name, read_options
from fleetplan.inputs.quantities import Keyword, Ratio
from fleetplan.inputs.refusal import raise_problems
from fleetplan.inputs.section import Section
from fleetplan.plans.detection import detection_s, replaced_s
from fleetplan.plans.failures import (
    densest_nodes,
    failure_alone,
    fullest_node_gib,
    loading_s,
    replicas_alive,
)
from fleetplan.plans.words import counted
from fleetplan.replay.fleet import RunningFleet
from fleetplan.scenario import Resilience
from fleetplan.simulation.timeline import Outage
from fleetplan.units import SECONDS_PER_HOUR

MOST_ROUNDS = 3  # of an upgrade, from the fullest nodes down; later rounds would repeat them
MOST_FACTOR = 100  # of a spike
LONGEST_S = SECONDS_PER_HOUR  # of a spike or a drain
EVENT_OF_OPTION = {"factor": "spike", "duration_s": "spike", "drain_s": "upgrade"}


class Event(Section):
    """What the user asks for."""

    kind: Annotated[Literal["failure", "spike", "upgrade"], Keyword] = "failure"
    """A failure takes what the scenario's `resilience` names, or else a node."""
    factor: Annotated[Ratio, Field(gt=1, le=MOST_FACTOR)] = 1.5
    """A spike multiplies the peak by this."""
    duration_s: Annotated[Seconds, Field(ge=1, le=LONGEST_S)] = 120
    """Of a spike."""
    drain_s: Annotated[Seconds, Field(le=LONGEST_S)] = 120
    """In an upgrade, what a replica is given to finish its requests."""


class Moment(Section):
    time_s: float
    what: str


@dataclass(frozen=True)
class Incident:
    """An event as it strikes one fleet."""

    title: str
    moments: tuple[Moment, ...]
    ends_s: float
    """From then on the fleet and its traffic are as before."""
    outages: dict[str, list[Outage]]  # by pool
    whole_upgrade_s: float | None = None


def read_event(kind: str, **given: float | None) -> Event:
    event = read_options(Event, "--event", kind=kind, **given)
    raise_problems(
        Problem(f"is only for --event {EVENT_OF_OPTION[key]}", field=option_name(key))
        for key, value in given.items()
        if value is not None and EVENT_OF_OPTION[key] != event.kind
    )
    return event


def incident_of(event: Event, fleet: RunningFleet, resilience: Resilience) -> Incident:
    if event.kind == "spike":
        return _spike(event, fleet)
    if event.kind == "upgrade":
        return _upgrade(event, fleet, resilience)
    return _failure(fleet, resilience)


def fewest_serving(replicas: int, outages: list[Outage]) -> int:
    def closed_at(time_s: float) -> int:
        return sum(len(out.replicas) for out in outages if out.closes_s <= time_s < out.rejoins_s)

    return replicas - max((closed_at(outage.closes_s) for outage in outages), default=0)


def _spike(event: Event, fleet: RunningFleet) -> Incident:
    moments = _moments(
        (0, f"traffic jumps to {event.factor:g} times the peak"),
        (event.duration_s, "it falls back to the peak"),
    )
    title = f"a spike to {event.factor:g} times the peak for {event.duration_s:g} s"
    return Incident(title, moments, event.duration_s, {pool.spec.name: [] for pool in fleet.pools})


def _failure(fleet: RunningFleet, resilience: Resilience) -> Incident:
    """Each pool takes the loss that is worst for it, as in a replay."""
    lose = "node" if resilience.lose == "none" else resilience.lose
    failure = failure_alone(resilience)
    cover = replace(failure, nodes=failure.nodes + resilience.upgrade_nodes)
    noticed_s = detection_s(resilience, fleet.filled.placement)
    weights_gib = _heaviest_gib(fleet, whole_node=lose != "gpu")
    back_s = replaced_s(resilience, fleet.filled.placement, weights_gib)
    outages = {}
    for spec in (pool.spec for pool in fleet.pools):
        failed, out = (
            spec.replicas - replicas_alive(spec.name, fleet.filled.placement, loss)
            for loss in (failure, cover)
        )
        outages[spec.name] = [Outage(range(failed), 0, noticed_s, back_s)]
        if out > failed:
            outages[spec.name].append(Outage(range(failed, out), -math.inf, -math.inf))
    lost = counted(resilience.count, "GPU" if lose == "gpu" else lose)
    moments = _moments(
        (0, f"{lost} lost: for each pool, the worst choice"),
        (noticed_s, "the routers notice, and clients send again what they had waiting there"),
        (back_s, "the replacement has loaded the weights, and serves"),
    )
    title = f"the loss of {lost}"
    if resilience.upgrade_nodes:
        title += f", with {counted(resilience.upgrade_nodes, 'node')} out for an upgrade"
    return Incident(title, moments, back_s, outages)


def _upgrade(event: Event, fleet: RunningFleet, resilience: Resilience) -> Incident:
    batch, placement = resilience.upgrade_nodes or 1, fleet.filled.placement
    busy = [layout for layout in placement if any(layout.replicas.values())]
    nodes, node_sets = (
        sum(layout.count for layout in busy),
        sum(layout.node_sets for layout in busy),
    )
    all_rounds = max(math.ceil(node_sets / batch), 1)
    round_s = event.drain_s + loading_s(resilience, _heaviest_gib(fleet, whole_node=True))
    rounds = min(all_rounds, MOST_ROUNDS)
    edges_s = [number * round_s for number in range(rounds + 1)]
    outages = {}
    for name in (pool.spec.name for pool in fleet.pools):
        held = densest_nodes(name, placement, rounds * batch)
        cuts = [0, *accumulate(sum(held[n * batch : (n + 1) * batch]) for n in range(rounds))]
        outages[name] = [
            Outage(range(first, stop), start_s + event.drain_s, start_s, end_s)
            for (first, stop), (start_s, end_s) in zip(
                pairwise(cuts), pairwise(edges_s), strict=True
            )
            if stop > first
        ]
    moments = _moments(
        *(
            (edges_s[n], f"round {n + 1} of {all_rounds} drains and restarts")
            for n in range(rounds)
        ),
        (edges_s[-1], f"round {rounds} serves again"),
    )
    title = f"a rolling upgrade of {counted(nodes, 'node')}, {batch} at a time"
    if node_sets < nodes:  # The others are idle anyway while one of them is out.
        title += ", each with the other nodes of its replica"
    return Incident(title, moments, edges_s[-1], outages, round(all_rounds * round_s))


def _heaviest_gib(fleet: RunningFleet, whole_node: bool) -> float:
    """The weights that the slowest node, or replica, must read."""
    gib = {p.spec.name: p.setup.fit.weights_gib * p.setup.replica.gpus for p in fleet.pools}
    if whole_node:
        return fullest_node_gib(fleet.filled.placement, gib)
    return max((gib[p.spec.name] / p.setup.replica.nodes for p in fleet.pools), default=0)


def _moments(*moments: tuple[float, str]) -> tuple[Moment, ...]:
    return tuple(Moment(time_s=round(time_s, 1), what=what) for time_s, what in moments)
