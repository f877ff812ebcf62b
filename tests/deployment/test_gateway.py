"""The exported routes, followed as the Gateway API says that a gateway follows them."""

from dataclasses import replace
from functools import cache

import pytest
import yaml

import fleetplan
from fleetplan.deployment.rollout import Rollout
from fleetplan.deployment.routing.gateway import gateway_routes, gateway_warnings
from fleetplan.deployment.routing.table import routing_table
from fleetplan.simulation.kernel.server import UNLIMITED
from made_plans import changed
from small_fleets import small_scenario

CHAT, BULK = {"x-fleetplan-band": "chat"}, {"x-fleetplan-band": "bulk-jobs"}


@cache
def shared_plan():
    """One pool serves both bands, by priority."""
    bands = {"peak_rps": 1, "priority": -2}, {"name": "Bulk jobs", "peak_rps": 1}
    return fleetplan.plan(small_scenario(*bands))


def with_pools(*pools, **chat):
    """Each pool is what it changes of the planned one, and `chat` changes that band."""
    plan = shared_plan()
    [period] = plan.periods
    made = [changed(period.pools[0], name=f"p{n}", **own) for n, own in enumerate(pools)]
    bands = [changed(plan.scenario.bands[0], **chat), plan.scenario.bands[1]]
    scenario = changed(plan.scenario, bands=bands)
    return Rollout(changed(plan, periods=[changed(period, pools=made)], scenario=scenario), 0)


def rule_for(routes, headers, path="/v1/chat/completions"):
    """Of the rules that match, the one with the most headers wins."""
    matching = [
        (len(match.get("headers", ())), rule)
        for route in routes
        for rule in route["spec"]["rules"]
        for match in rule["matches"]
        if path.startswith(match["path"]["value"] + "/")
        and all(headers.get(own["name"]) == own["value"] for own in match.get("headers", ()))
    ]
    return max(matching, key=lambda own: own[0], default=(0, None))[1]


def shares_for(rollout, headers):
    backends = rule_for(gateway_routes(rollout), headers)["backendRefs"]
    whole = sum(own["weight"] for own in backends)
    return {own["name"].removesuffix("--router"): own["weight"] / whole for own in backends}


def test_each_band_reaches_its_pools_in_the_planned_shares():
    rollout = with_pools({"bands": {"chat": 2 / 3}}, {"bands": {"chat": 1 / 3, "Bulk jobs": 1}})
    assert shares_for(rollout, CHAT) == pytest.approx({"p0": 2 / 3, "p1": 1 / 3}, abs=1e-4)
    assert shares_for(rollout, BULK) == {"p1": 1}
    assert not list(gateway_warnings(rollout))


def test_the_exported_file_sets_priorities_and_reaches_nothing_but_the_bands():
    routes = list(yaml.safe_load_all(fleetplan.export(shared_plan()).files["gateway.yaml"]))
    for headers, priority in ((CHAT, "-2"), (BULK, "0")):
        [modifier] = rule_for(routes, headers)["filters"]
        [header] = modifier["requestHeaderModifier"]["set"]
        assert header == {"name": "x-vllm-priority", "value": priority}
    assert rule_for(routes, {}) is None
    assert rule_for(routes, CHAT, "/remove_worker") is None


def test_a_lone_band_needs_no_header():
    rollout = with_pools({"bands": {"chat": 1}})
    scenario = changed(rollout.scenario, bands=rollout.scenario.bands[:1])
    assert shares_for(replace(rollout, plan=changed(rollout.plan, scenario=scenario)), {}) == {
        "p0": 1
    }


def test_a_split_by_length_is_left_to_the_user_and_no_long_prompt_goes_astray():
    short = {"bands": {"chat": 1}, "input_ranges": {"chat": (1, 999)}}
    long = {"bands": {"chat": 0.5}, "input_ranges": {"chat": (1000, UNLIMITED)}}
    rollout = with_pools(short, long, long)
    assert shares_for(rollout, CHAT) == {"p1": 0.5, "p2": 0.5}
    assert shares_for(rollout, CHAT | {"x-fleetplan-pool": "p0"}) == {"p0": 1}
    [warning] = gateway_warnings(rollout)
    assert "split of chat by length is left to you" in warning


def test_a_session_can_be_kept_in_one_of_its_bands_pools():
    half = {"bands": {"chat": 0.5}}
    rollout = with_pools(half, half, prefix_hit_rate="auto")
    assert shares_for(rollout, CHAT | {"x-fleetplan-pool": "p1"}) == {"p1": 1}
    [warning] = gateway_warnings(rollout)
    assert "keeping a session of chat in one pool is left to you" in warning


@pytest.mark.parametrize(("pools", "rules"), [(15, [16]), (16, [])])
def test_no_route_exceeds_what_the_api_takes(pools, rules):
    rollout = with_pools(*[{"bands": {"chat": 1 / pools}}] * pools, prefix_hit_rate="auto")
    assert [len(own["spec"]["rules"]) for own in gateway_routes(rollout)] == rules
    assert "left to you" in next(gateway_warnings(rollout))


def test_the_table_gives_each_pools_policy():
    pools = [{"bands": {"chat": 0.5}, "routing_policy": own} for own in ("random", "round-robin")]
    routes = routing_table(with_pools(*pools))["routes"]
    assert [(own["policy"], own["router"]) for own in routes] == [
        ("random", "p0--router:8000"),
        ("round-robin", "p1--router:8000"),
    ]
