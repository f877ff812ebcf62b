"""CronJobs that give routes and disruption budgets each level's values."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from fleetplan.deployment.kubernetes.affinity import off_hourly_nodes, tolerations
from fleetplan.deployment.kubernetes.disruption import most_unavailable
from fleetplan.deployment.kubernetes.objects import Manifest, manifest, permissions
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.gateway import GATEWAY_API, changing_routes, gateway_routes
from fleetplan.deployment.schedule.clock import cron_days
from fleetplan.units import DAYS_PER_WEEK, HOURS_PER_DAY

IMAGE = "registry.k8s.io/kubectl:v1.34.0"
NOBODY = 65534  # the user id
LATEST_S = 1500  # To start, and again to finish, so that no job runs on into the next hour.


@dataclass(frozen=True)
class Patches:
    """Changes to objects of one kind, for each level."""

    rollout: Rollout
    name: str
    """It has two dashes in a row, which no pool's slug has."""
    api_group: str
    resource: str
    specs: dict[str, list[Manifest]]
    """What is set, by each object's name and then by level."""

    def permissions(self) -> Iterator[Manifest]:
        if self.specs:
            rule = {"apiGroups": [self.api_group], "resources": [self.resource]}
            rule |= {"resourceNames": [*self.specs], "verbs": ["get", "patch"]}
            yield from permissions(self.name, rule)

    def jobs(self) -> Iterator[Manifest]:
        """A job runs at every hour of its level, so one that fails is made up an hour later."""
        for level in self.rollout.levels if self.specs else ():
            job = {"activeDeadlineSeconds": LATEST_S, "template": {"spec": self._pod(level.level)}}
            for part, schedule in enumerate(_schedules(level.demand.hours), 1):
                spec = {
                    "schedule": schedule,
                    "timeZone": level.scenario.day.time_zone,
                    "startingDeadlineSeconds": LATEST_S,
                    "successfulJobsHistoryLimit": 1,
                    "jobTemplate": {"spec": job},
                }
                name = f"{self.name}-level-{level.level}-{part}"
                yield manifest("batch/v1", "CronJob", name, spec=spec)

    def _pod(self, level: int) -> Manifest:
        return {
            "serviceAccountName": self.name,
            "restartPolicy": "OnFailure",
            "affinity": {"nodeAffinity": off_hourly_nodes(self.rollout)},
            "tolerations": tolerations(self.rollout, stay_s=0),
            "securityContext": {"runAsNonRoot": True, "runAsUser": NOBODY},
            "containers": [
                self._container(name, specs[level]) for name, specs in self.specs.items()
            ],
        }

    def _container(self, name: str, spec: Manifest) -> Manifest:
        words = ["patch", f"{self.resource}.{self.api_group}", name, "--type=merge", "--patch"]
        return {"name": name, "image": IMAGE, "args": [*words, json.dumps({"spec": spec})]}


def route_patches(rollout: Rollout) -> Patches:
    specs: dict[str, list[Manifest]] = {name: [] for name in changing_routes(rollout)}
    for route in (route for level in rollout.levels if specs for route in gateway_routes(level)):
        if (name := route["metadata"]["name"]) in specs:
            specs[name].append({"rules": route["spec"]["rules"]})
    return Patches(rollout, "clock--routes", GATEWAY_API, "httproutes", specs)


def budget_patches(rollout: Rollout) -> Patches:
    """A budget starts at what its pool can spare at every level, which may be less than a node."""
    specs = {}
    for pool in rollout.period.pools:
        spare = {
            level.level: most_unavailable(level, at_level)
            for level, at_level in rollout.levels_of(pool)
        }
        if (least := min(spare.values())) < max(spare.values()):
            by_level = [
                {"maxUnavailable": spare.get(level.level, least)} for level in rollout.levels
            ]
            specs[rollout.pool_slugs[pool.name]] = by_level
    return Patches(rollout, "clock--budgets", "policy", "poddisruptionbudgets", specs)


def _schedules(hours: tuple[int, ...]) -> Iterator[str]:
    days_by_hours: dict[str, list[int]] = defaultdict(list)
    for day in range(DAYS_PER_WEEK):
        if of_day := [
            hour % HOURS_PER_DAY for hour in sorted(hours) if hour // HOURS_PER_DAY == day
        ]:
            days_by_hours[",".join(map(str, of_day))].append(day)
    yield from (f"0 {listed} * * {cron_days(days)}" for listed, days in days_by_hours.items())
