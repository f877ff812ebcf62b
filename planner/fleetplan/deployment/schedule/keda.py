"""KEDA's ScaledObjects, each of which switches one Deployment between none and all its replicas.

A count in between would be left to the HorizontalPodAutoscaler, which ignores a change of up to 10%
and holds replicas for five minutes. A Deployment that shrinks may also leave its nodes uneven.
"""

from collections.abc import Iterator

from fleetplan.deployment.kubernetes.leader_worker_sets import KIND, VERSION
from fleetplan.deployment.kubernetes.objects import GROUP_LABEL, Manifest, labelled, manifest
from fleetplan.deployment.kubernetes.replica_groups import ReplicaGroup
from fleetplan.deployment.schedule.clock import (
    Minutes,
    Span,
    cron_at,
    repeats_of,
    skipped_minutes,
    spans_of,
)
from fleetplan.deployment.schedule.timetable import POLLING_S, Timetable
from fleetplan.units import MINUTES_PER_WEEK

HALVES = (
    Span(0, MINUTES_PER_WEEK // 2 + 1),
    Span(MINUTES_PER_WEEK // 2, MINUTES_PER_WEEK + 1),
)  # No one trigger can hold all week.
WIDE_TARGET = {"apiVersion": VERSION, "kind": KIND}  # Left out, it is a Deployment.


def scaled_objects(timetable: Timetable) -> Iterator[Manifest]:
    for group in timetable.scheduled:
        spec = {
            "scaleTargetRef": {**(WIDE_TARGET if group.is_wide else {}), "name": group.name},
            "idleReplicaCount": 0,
            "minReplicaCount": group.replicas,
            "maxReplicaCount": group.replicas,
            "pollingInterval": POLLING_S,
            "cooldownPeriod": 0,
            # KEDA's own name for it may pass the 63 characters that it allows.
            "advanced": {"horizontalPodAutoscalerConfig": {"name": group.name}},
            "triggers": list(_triggers(timetable, group)),
        }
        scaled = manifest("keda.sh/v1alpha1", "ScaledObject", group.name, spec=spec)
        yield labelled(scaled, {GROUP_LABEL: group.name})


def _triggers(timetable: Timetable, group: ReplicaGroup) -> Iterator[Manifest]:
    zone, running = timetable.rollout.scenario.day.time_zone, timetable.running(group)
    spans = HALVES if running.all() else spans_of(running)
    safe = (part for span in spans for part in _clear_of(skipped_minutes(zone), span))
    for days, start, length in repeats_of(safe):
        times = {"start": cron_at(days, start), "end": cron_at(days, start + length)}
        metadata = {"timezone": zone, **times, "desiredReplicas": str(group.replicas)}
        yield {"type": "cron", "metadata": metadata}


def _clear_of(skipped: Minutes, span: Span) -> Iterator[Span]:
    """The span, moved or cut so that it neither starts nor ends at a time that the clock skips.

    A trigger is on while its next end comes before its next start, and cron passes over a skipped
    time. A skipped start would run it days early, and a skipped end would not run it at all.
    """
    start, end = span
    for gap in spans_of(skipped):
        length = gap.end - gap.start
        if (start - gap.start) % MINUTES_PER_WEEK < length:
            start -= length
    last = next(
        minute for minute in range(end, start - 1, -1) if not skipped[minute % MINUTES_PER_WEEK]
    )
    if start < last < end:
        yield Span(start, last)
        start = last - 1
    yield Span(start, end)
