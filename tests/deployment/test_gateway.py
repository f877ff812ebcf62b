"""The exported routes, followed as the Gateway API says that a gateway follows them."""

import re
from collections import Counter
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
    made = [changed(period.pools[0], name=f"p{n}", **changes) for n, changes in enumerate(pools)]
    bands = [changed(plan.scenario.bands[0], **chat), plan.scenario.bands[1]]
    scenario = changed(plan.scenario, bands=bands)
    return Rollout(changed(plan, periods=[changed(period, pools=made)], scenario=scenario), 0)


def has_header(headers, name, value, type="Exact"):
    pattern = {"Exact": re.escape(value), "RegularExpression": value}[type]
    return name in headers and re.fullmatch(pattern, headers[name])


def rule_for(routes, headers, path="/v1/chat/completions"):
    """Of the rules that match, the one with the most headers wins."""
    matching = [
        (len(match.get("headers", ())), rule)
        for route in routes
        for rule in route["spec"]["rules"]
        for match in rule["matches"]
        if path.startswith(match["path"]["value"] + "/")
        and all(has_header(headers, **wanted) for wanted in match.get("headers", ()))
    ]
    return max(matching, key=lambda pair: pair[0], default=(0, None))[1]


def shares_for(rollout, headers):
    backends = rule_for(gateway_routes(rollout), headers)["backendRefs"]
    whole = sum(backend["weight"] for backend in backends)
    return {
        backend["name"].removesuffix("--router"): backend["weight"] / whole for backend in backends
    }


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


@pytest.mark.parametrize("spelling", ["chat-{:04d}", "{:032x}", "{:032X}"])
def test_each_session_keeps_to_one_pool_and_the_pools_get_their_shares(spelling):
    shares = {"p0": 0.613, "p1": 0.001, "p2": 0.386}
    pools = ({"bands": {"chat": share}} for share in shares.values())
    rollout = with_pools(*pools, prefix_hit_rate="auto")
    routes, reached = list(gateway_routes(rollout)), Counter()
    for number in range(6400):  # a multiple of both 100 and 256
        rule = rule_for(routes, CHAT | {"x-session-id": spelling.format(number)})
        [backend] = rule["backendRefs"]
        reached[backend["name"].removesuffix("--router")] += 1 / 6400
    assert {pool: reached[pool] for pool in shares} == pytest.approx(shares, abs=0.01)
    assert shares_for(rollout, CHAT) == pytest.approx(shares)
    assert not list(gateway_warnings(rollout))


@pytest.mark.parametrize(("pools", "rules"), [(15, [16]), (16, [])])
def test_no_route_exceeds_what_the_api_takes(pools, rules):
    rollout = with_pools(*[{"bands": {"chat": 1 / pools}}] * pools, prefix_hit_rate="auto")
    assert [
        len(gateway_route["spec"]["rules"]) for gateway_route in gateway_routes(rollout)
    ] == rules
    assert any("left to you" in warning for warning in gateway_warnings(rollout)) == (not rules)


def test_the_table_gives_each_pools_policy():
    pools = [
        {"bands": {"chat": 0.5}, "routing_policy": policy} for policy in ("random", "round-robin")
    ]
    routes = routing_table(with_pools(*pools))["routes"]
    assert [(route["policy"], route["router"]) for route in routes] == [
        ("random", "p0--router:8000"),
        ("round-robin", "p1--router:8000"),
    ]
