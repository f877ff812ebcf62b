"""A small plan with its replicas laid out by hand, for the tests of what `export` writes."""

from collections import Counter
from functools import cache

import yaml

import fleetplan
from fleetplan.loading import revise_scenario
from fleetplan.plans.failures import cover_of, replicas_alive
from fleetplan.plans.fleet import Layout
from made_plans import changed
from small_fleets import small_scenario


@cache
def planned():
    """As the planner lays it out: two pools that share nodes, in two quarters."""
    chat = {"peak_rps": 40, "input_tokens": 1024}
    long = {"name": "long", "peak_rps": 6, "input_tokens": 12_000}
    long["slo"] = {"percentile": 90, "ttft_ms": 2500}
    node = {"name": "hgx", "gpu": "h100-sxm", "gpus": 4, "price_per_gpu_hour": 3}
    scenario = small_scenario(
        chat,
        long,
        precisions=[{"name": "fp8", "checkpoint": "org/fp8"}],
        node_types=[node],
        forecast={"start": "2027Q1", "quarters": 2, "growth_per_quarter": 0.8},
    )
    return fleetplan.plan(scenario, options=fleetplan.Options(threads=1))


def laid_out(nodes, *overrides, tp=(), zones=None):
    """Each node is the replicas that it holds, as in {"a": 2, "b": 1}. `tp` is by pool, or 1."""
    plan = planned()
    scenario, period = revise_scenario(plan.scenario, overrides), plan.periods[0]
    placement = [
        Layout(node_type="hgx", count=1, replicas=held, zone=zone)
        for held, zone in zip(nodes, zones or [0] * len(nodes), strict=True)
    ]
    totals = sum(map(Counter, nodes), Counter())
    pools = [
        changed(
            period.pools[0],
            name=name,
            tp=dict(tp).get(name, 1),
            replicas=replicas,
            replicas_alive=replicas_alive(name, placement, cover_of(scenario.resilience)),
            bands=dict.fromkeys(period.pools[0].bands, 1 / len(totals)),
        )
        for name, replicas in totals.items()
    ]
    first_checks = [check for check in period.checks if check.pool == period.pools[0].name]
    checks = [changed(check, pool=pool.name) for pool in pools for check in first_checks]
    period = changed(period, pools=pools, placement=placement, checks=checks)
    return changed(plan, scenario=scenario, periods=[period])


def objects(plan, kind, **options):
    documents = yaml.safe_load_all(fleetplan.export(plan, **options).files["kubernetes.yaml"])
    return [manifest for manifest in documents if manifest["kind"] == kind]


def of_pools(plan, kind, **options):
    """Those of the replicas, without those of their routers."""
    found = objects(plan, kind, **options)
    return [manifest for manifest in found if "fleetplan/pool" in manifest["metadata"]["labels"]]
