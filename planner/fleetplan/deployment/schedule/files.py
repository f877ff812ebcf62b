"""The schedule's files, and what the README and `apply.sh` say of it."""

from itertools import chain
from typing import Any

from fleetplan.deployment.kubernetes.manifests import of_the_fleet
from fleetplan.deployment.kubernetes.objects import GROUP_LABEL, labelled
from fleetplan.deployment.routing.gateway import changing_routes, gateway_routes
from fleetplan.deployment.routing.table import queues
from fleetplan.deployment.schedule.cautions import hourly_node_hours
from fleetplan.deployment.schedule.clock import LAST_YEAR, MINUTE_S
from fleetplan.deployment.schedule.jobs import budget_patches, route_patches
from fleetplan.deployment.schedule.keda import scaled_objects
from fleetplan.deployment.schedule.timetable import Timetable
from fleetplan.deployment.yaml_text import as_yaml
from fleetplan.scenario.clock import hours_text


def schedule_files(timetable: Timetable) -> dict[str, str]:
    """Routes that change have no `gateway.yaml`, which would be wrong for some hours."""
    rollout = timetable.rollout
    objects = {"gateway.yaml": gateway_routes(rollout.levels[0])}
    if changing_routes(rollout):
        objects = {f"gateway/level-{own.level}.yaml": gateway_routes(own) for own in rollout.levels}
        objects["gateway/clock.yaml"] = route_patches(rollout).jobs()
    if timetable.scheduled:
        # The label tells them from the routes' jobs, so that neither file prunes the other's.
        budgets = budget_patches(rollout)
        jobs = (labelled(own, {GROUP_LABEL: budgets.name}) for own in budgets.jobs())
        objects["schedule.yaml"] = chain(scaled_objects(timetable), jobs)
    return {name: as_yaml(*of_the_fleet(rollout, own)) for name, own in objects.items()}


def schedule_context(timetable: Timetable) -> dict[str, Any]:
    rollout = timetable.rollout
    leads_s = [round(timetable.lead_s(label)) for label in rollout.hourly_labels]
    return {
        "timetable": timetable,
        "routes_change": bool(changing_routes(rollout)),
        "hours_text": hours_text,
        "queues": queues(rollout),
        "lead_s": max(leads_s, default=0),
        "lead_minutes": max(leads_s, default=0) / MINUTE_S,
        "held_node_hours": hourly_node_hours(timetable),
        "paid_node_hours": sum(
            len(level.hours) * sum(level.hourly_nodes.values()) for level in rollout.period.levels
        ),
        "last_clock_year": LAST_YEAR,
    }
