"""The files that change a fleet by the clock."""

from itertools import chain

from fleetplan.deployment.kubernetes.manifests import with_fleet_label
from fleetplan.deployment.kubernetes.objects import GROUP_LABEL, labelled
from fleetplan.deployment.routing.gateway import changing_routes, gateway_routes
from fleetplan.deployment.schedule.jobs import budget_patches, route_patches
from fleetplan.deployment.schedule.keda import scaled_objects
from fleetplan.deployment.schedule.timetable import Timetable
from fleetplan.deployment.yaml_text import as_yaml


def schedule_files(timetable: Timetable) -> dict[str, str]:
    """Routes that change have no `gateway.yaml`, which would be wrong for some hours."""
    rollout = timetable.rollout
    objects = {"gateway.yaml": gateway_routes(rollout.levels[0])}
    if changing_routes(rollout):
        objects = {
            f"gateway/level-{level.level}.yaml": gateway_routes(level) for level in rollout.levels
        }
        objects["gateway/clock.yaml"] = route_patches(rollout).jobs()
    if timetable.scheduled:
        # The label tells them from the routes' jobs, so that neither file prunes the other's.
        budgets = budget_patches(rollout)
        jobs = (labelled(job, {GROUP_LABEL: budgets.name}) for job in budgets.jobs())
        objects["schedule.yaml"] = chain(scaled_objects(timetable), jobs)
    return {
        name: as_yaml(*with_fleet_label(rollout, manifests)) for name, manifests in objects.items()
    }
