"""Prometheus rules that tell the operator when the plan has stopped being true."""

import math

import yaml

from fleetplan.deployment.alerts import cover, drafts, limits, traffic
from fleetplan.deployment.alerts.hours import clock_groups
from fleetplan.deployment.alerts.watched_pool import Alert, Watch
from fleetplan.deployment.rollout import Rollout

HEADING = "# Alert rules for Prometheus, written by `fleetplan export`. See README.md.\n"


def alert_rules(rollout: Rollout) -> str:
    """A rule file, with a group for each pool."""
    watches = (Watch(rollout, pool) for pool in rollout.period.pools)
    groups = [
        {"name": f"fleetplan-{watch.slug}", "rules": [a.rule(watch) for a in _alerts(watch)]}
        for watch in watches
    ]
    rules = {"groups": [*clock_groups(rollout), *groups]}
    return HEADING + yaml.safe_dump(rules, sort_keys=False, allow_unicode=True, width=math.inf)


def unwatched(rollout: Rollout) -> list[str]:
    """What the plan counts on, and no rule can see."""
    watches = [Watch(rollout, pool) for pool in rollout.period.pools]
    return list(dict.fromkeys(gap for watch in watches for gap in _gaps(watch)))


def _gaps(watch: Watch) -> list[str]:
    if watch.widest_beam > 1:
        reason = "since vLLM counts each token of a beam as a request"
        return [*cover.gaps(watch), f"the traffic and limits of {watch.pool.name}, {reason}"]
    return [*cover.gaps(watch), *traffic.gaps(watch), *limits.gaps(watch)]


def _alerts(watch: Watch) -> list[Alert]:
    if watch.widest_beam > 1:
        return list(cover.alerts(watch))
    return [
        *cover.alerts(watch),
        *traffic.alerts(watch),
        *drafts.alerts(watch),
        *limits.alerts(watch),
    ]
