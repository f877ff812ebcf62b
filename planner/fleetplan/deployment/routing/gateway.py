"""Gateway API routes, which send each band to its pools' routers in the planned shares."""

import math
from collections.abc import Iterator, Sequence

from fleetplan.deployment.arguments import PORT
from fleetplan.deployment.kubernetes.objects import Manifest, manifest
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.router import request_timeout_s, router_name
from fleetplan.deployment.routing.session_ids import id_patterns
from fleetplan.deployment.routing.table import pools_of, priority_of
from fleetplan.plans.fleet import Pool
from fleetplan.scenario import Band
from fleetplan.simulation.kernel.server import UNLIMITED
from fleetplan.units import SECONDS_PER_MINUTE

GATEWAY = "fleetplan"  # The user makes it, since only they know its class and its address.
GATEWAY_API = "gateway.networking.k8s.io"
BAND_HEADER = "x-fleetplan-band"
POOL_HEADER = "x-fleetplan-pool"
SESSION_HEADER = "x-session-id"
BY_PATTERN = {"type": "RegularExpression"}
PRIORITY_HEADER = "x-vllm-priority"
WHOLE_WEIGHT = 10_000  # A weight is a whole number, so shares are rounded to one part in this.
MOST_POOLS = 15  # An HTTPRoute takes 16 rules, of 16 backends each, and one rule names no pool.


def gateway_routes(rollout: Rollout) -> Iterator[Manifest]:
    """A route for each band, at one level or in a quarter that has none."""
    for band, pools in _served(rollout):
        if any(len(pools_of(level, band)) > MOST_POOLS for level in rollout.quarter.levels):
            continue
        # Only the pools of the longest prompts can take a prompt whose length nobody has counted.
        longest = [
            p for p in pools if p.input_ranges.get(band.name, (1, UNLIMITED))[1] == UNLIMITED
        ]
        rules = [_rule(rollout, band, longest)]
        if _is_split_by_length(band, pools):
            slugs = rollout.pool_slugs
            rules += [
                _rule(rollout, band, [pool], _header(POOL_HEADER, slugs[pool.name]))
                for pool in pools
            ]
        elif _splits_sessions(band, pools):
            patterns = id_patterns([pool.bands[band.name] for pool in pools])
            rules += [
                _rule(rollout, band, [pool], _header(SESSION_HEADER, pattern) | BY_PATTERN)
                for pool, pattern in zip(pools, patterns, strict=True)
                if pattern
            ]
        spec = {"parentRefs": [{"name": GATEWAY}], "rules": rules}
        name = f"{rollout.band_slugs[band.name]}--band"
        yield manifest(f"{GATEWAY_API}/v1", "HTTPRoute", name, spec=spec)


def changing_routes(rollout: Rollout) -> list[str]:
    """The names of the routes that are not the same at every level."""
    if len(rollout.levels) == 1:
        return []
    by_route = zip(*map(gateway_routes, rollout.levels), strict=True)
    return [
        by_level[0]["metadata"]["name"]
        for by_level in by_route
        if by_level.count(by_level[0]) < len(by_level)
    ]


def gateway_warnings(rollout: Rollout) -> Iterator[str]:
    """What the plan counts on, and no gateway can do."""
    for band, pools in _served(rollout):
        if len(pools) > MOST_POOLS:
            yield (
                f"{band.name} has {len(pools)} pools, more than an HTTPRoute takes, so its route "
                "is left to you; routing.yaml has the shares"
            )
        elif _is_split_by_length(band, pools):
            yield (
                f"a gateway cannot count tokens, so the split of {band.name} by length is left to "
                f"you: name the pool in {POOL_HEADER}, by the ranges in routing.yaml. Requests "
                "that name none go to the pools for the longest prompts, and overload them"
            )


def splits_any_sessions(rollout: Rollout) -> bool:
    """At any level of the quarter."""
    levels = rollout.quarter.levels
    return any(_splits_sessions(band, pools) for level in levels for band, pools in _served(level))


def _served(rollout: Rollout) -> list[tuple[Band, list[Pool]]]:
    """Each band with its pools. At a level that plans nothing of a band, they are those of the
    first level that does.
    """
    levels = [rollout, *rollout.quarter.levels]
    return [
        (band, sorted(pools, key=lambda pool: [*rollout.quarter.pools].index(pool.name)))
        for band in rollout.scenario.bands
        if (pools := next(filter(None, (pools_of(level, band) for level in levels)), None))
    ]


def _is_split_by_length(band: Band, pools: Sequence[Pool]) -> bool:
    return any(band.name in pool.input_ranges for pool in pools)


def _splits_sessions(band: Band, pools: Sequence[Pool]) -> bool:
    return band.simulates_cache and len(pools) > 1


def _rule(rollout: Rollout, band: Band, pools: Sequence[Pool], *headers: Manifest) -> Manifest:
    # The router's own controls, such as /remove_worker, lie outside this path.
    match: Manifest = {"path": {"type": "PathPrefix", "value": "/v1"}}
    if len(rollout.scenario.bands) > 1:
        headers = _header(BAND_HEADER, rollout.band_slugs[band.name]), *headers
    if headers:
        match["headers"] = list(headers)
    weights = {router_name(rollout, pool): pool.bands[band.name] * WHOLE_WEIGHT for pool in pools}
    backends = [
        {"name": name, "port": PORT, "weight": max(round(weight), 1)}
        for name, weight in weights.items()
    ]
    # Left out, it is the gateway's own, which in Envoy ends a reply after 15 s.
    quarter = rollout.quarter
    timeout_s = max(request_timeout_s(quarter, quarter.pools[pool.name]) for pool in pools)
    minutes = math.ceil(timeout_s / SECONDS_PER_MINUTE)
    rule = {"matches": [match], "backendRefs": backends, "timeouts": {"request": f"{minutes}m"}}
    if any(priority_of(band, pool) is not None for pool in pools):
        modifier = {"set": [_header(PRIORITY_HEADER, str(band.priority))]}
        rule["filters"] = [{"type": "RequestHeaderModifier", "requestHeaderModifier": modifier}]
    return rule


def _header(name: str, value: str) -> Manifest:
    return {"name": name, "value": value}
