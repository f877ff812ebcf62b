"""Prometheus rules that tell the operator when the plan has stopped being true."""

import math

import yaml

from fleetplan.deployment.alerts import cover, drafts, limits, traffic
from fleetplan.deployment.alerts.hours import clock_groups
from fleetplan.deployment.alerts.watched_pool import Alert, WatchedPool
from fleetplan.deployment.rollout import Rollout

HEADING = "# Alert rules for Prometheus, written by `fleetplan export`. See README.md.\n"


def alert_rules(rollout: Rollout) -> str:
    """A rule file, with a group for each pool."""
    pools = (WatchedPool(rollout, pool) for pool in rollout.period.pools)
    groups = [
        {"name": f"fleetplan-{watched.slug}", "rules": [a.rule(watched) for a in _alerts(watched)]}
        for watched in pools
    ]
    rules = {"groups": [*clock_groups(rollout), *groups]}
    return HEADING + yaml.safe_dump(rules, sort_keys=False, allow_unicode=True, width=math.inf)


def unwatched(rollout: Rollout) -> list[str]:
    """What the plan counts on, and no rule can see."""
    pools = [WatchedPool(rollout, pool) for pool in rollout.period.pools]
    return list(dict.fromkeys(gap for watched in pools for gap in _gaps(watched)))


def _gaps(watched: WatchedPool) -> list[str]:
    if watched.widest_beam > 1:
        reason = "since vLLM counts each token of a beam as a request"
        return [*cover.gaps(watched), f"the traffic and limits of {watched.pool.name}, {reason}"]
    return [*cover.gaps(watched), *traffic.gaps(watched), *limits.gaps(watched)]


def _alerts(watched: WatchedPool) -> list[Alert]:
    """vLLM counts each token of a beam as a request, so only a beam pool's cover is watched."""
    if watched.widest_beam > 1:
        return list(cover.alerts(watched))
    return [
        *cover.alerts(watched),
        *traffic.alerts(watched),
        *drafts.alerts(watched),
        *limits.alerts(watched),
    ]
