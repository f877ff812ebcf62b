"""The time in which health checks notice a loss, and the routers that are exported for it."""

import itertools
import math

import pytest
import yaml
from hypothesis import given, strategies as st

import fleetplan
from fleetplan.deployment.rollout import Rollout
from fleetplan.plans.detection import ANSWER_S, INTERVAL_S, HealthCheck, Loss, health_check
from made_plans import changed
from routed_plans import plan_with, router_container, router_objects, small_plan
from small_fleets import small_scenario

WIDE_NODE = {"name": "wide", "gpu": "h100-sxm", "gpus": 8, "price_per_gpu_hour": 3}


def naive_detection_s(check, is_silent, lost_s):
    """vllm-router's loop, check by check. A late round starts at once."""
    now_s, failures = 0, [0] * len(is_silent)
    for tick_s in itertools.count(0, INTERVAL_S):
        now_s = max(now_s, tick_s)
        for number, silent in enumerate(is_silent):
            fails = silent and now_s + ANSWER_S > lost_s
            now_s += check.timeout_s if fails else ANSWER_S
            failures[number] += fails
            if min(itertools.compress(failures, is_silent)) >= check.failures:
                return now_s - lost_s
    return None


@given(
    st.builds(HealthCheck, st.integers(1, 3), st.integers(1, 5)),
    st.lists(st.booleans(), min_size=1, max_size=150).filter(any),
    st.floats(0, 3),
)
def test_no_loss_at_any_moment_outlasts_the_worst_case(check, is_silent, lost_s):
    worst_s = check.worst_s(Loss("pool", len(is_silent), sum(is_silent)))
    assert naive_detection_s(check, is_silent, lost_s) <= worst_s


@pytest.mark.parametrize("check", [HealthCheck(1, 1), HealthCheck(3, 2)])
def test_a_loss_just_after_a_round_all_but_reaches_the_worst_case(check):
    slowest_s = naive_detection_s(check, [True] * 8 + [False] * 8, lost_s=8.1 * ANSWER_S)
    # The bound also allows each replica an answer in every round, and is rounded up to a tenth.
    allowed_s = (1 + check.failures) * 16 * ANSWER_S + 0.1
    assert slowest_s >= check.worst_s(Loss("pool", 16, 8)) - allowed_s


@pytest.mark.parametrize(
    ("silent", "within_s", "check"),
    [(8, 10, (1, 1)), (4, 10, (2, 1)), (2, 10, (2, 2)), (1, 10, (2, 4)), (8, 600, (3, 5))],
)
def test_the_checks_are_as_patient_as_the_time_allows(silent, within_s, check):
    assert health_check(Loss("pool", 16, silent), within_s) == HealthCheck(*check)


@pytest.mark.parametrize(
    ("resilience", "seconds"),
    [
        ("{}", 10),
        ("{upgrade_nodes: 1}", 10),
        ("{lose: gpu, count: 2}", 10),
        ("{lose: none}", 10),
        ("{count: 2}", 17.3),
        ("{count: 2, spare: cold}", 17.3),
        ("{lose: zone, zones: 2}", 17.3),
        ("{count: 2, detection_s: 30}", 30),
    ],
)
def test_the_default_is_ten_seconds_or_the_least_that_can_be_had(resilience, seconds):
    plan = plan_with(f"resilience={resilience}", nodes=(8, 8, 7, 7), zones=(0, 0, 1, 1))
    assert Rollout.of(plan, None).detection_s == seconds


def test_the_cold_start_and_the_report_take_the_routers_time(tmp_path):
    resilience = {"spare": "cold", "count": 2, "reschedule_s": 0}
    values = {"resilience": resilience, "node_types": [WIDE_NODE]}
    plan = fleetplan.plan(small_scenario({"peak_rps": 280}, **values))
    [period] = plan.periods
    [pool] = period.pools
    noticed_s = 1 + pool.replicas + math.ceil(pool.replicas / 10) / 10
    reading_s = max(layout.replicas.get(pool.name, 0) for layout in period.placement) * 2**30 / 1e9
    assert 10 < pool.replicas <= 16
    assert period.cold_start_s == round(noticed_s + 300 + reading_s * pool.memory.weights_gib)
    said = f"lost replica within {noticed_s:g} s"
    assert said in fleetplan.export(plan).files["README.md"]
    fleetplan.write_plan(plan, tmp_path)
    assert said in (tmp_path / "report.html").read_text("utf-8")


def test_ten_seconds_are_refused_where_they_are_stated_and_too_short():
    values = {"resilience": {"spare": "cold", "count": 2}, "node_types": [WIDE_NODE]}
    scenario = small_scenario({"peak_rps": 280}, **values)
    assert fleetplan.plan(scenario, ["name=revised"]).scenario.resilience.detection_s == "auto"
    with pytest.raises(fleetplan.InputError, match="no health check achieves 10 s"):
        fleetplan.plan(scenario, ["resilience.detection_s=10"])
    assert small_plan().scenario.resilience.detection_s == 10


def test_a_time_that_no_fleet_achieves_is_refused_before_the_search(monkeypatch):
    monkeypatch.setattr("fleetplan.api.plans.make_plan", None)
    with pytest.raises(fleetplan.InputError, match=r"(?s)detection_s: .*or to 2\.1 or more"):
        fleetplan.plan(small_scenario(resilience={"detection_s": 2}))


def test_a_time_that_the_planned_fleet_cannot_achieve_is_refused_with_the_least():
    scenario = small_scenario({"peak_rps": 55}, resilience={"detection_s": 3})
    with pytest.raises(fleetplan.InputError, match=r"(?s)silences 2 replicas.*to 3\.1 or more"):
        fleetplan.plan(scenario)
    assert fleetplan.export(fleetplan.plan(scenario, ["resilience.detection_s=3.1"])).files


def test_only_a_plan_of_the_first_release_is_exported_with_a_time_that_cannot_be_had():
    plan = plan_with("resilience.detection_s=5", nodes=(8, 8))
    with pytest.raises(fleetplan.InputError, match=r"9\.2 or more"):
        fleetplan.export(plan)
    bundle = fleetplan.export(changed(plan, assumed=None))
    assert any("takes up to 9.2 s" in warning for warning in bundle.warnings)
    assert "drops a lost replica within 9.2 s" in bundle.files["README.md"]


def test_a_drill_takes_no_less_time_than_the_routers_can():
    drill = fleetplan.drill(small_plan(), ["resilience.detection_s=0", "resilience.startup_s=10"])
    assert drill.moments[1].time_s >= 2.1
    assert any(f"takes up to {drill.moments[1].time_s:g} s" in note for note in drill.notes)


@pytest.mark.parametrize(
    ("resilience", "routers", "apart"),
    [
        ("{}", 2, "kubernetes.io/hostname"),
        ("{count: 2}", 3, "kubernetes.io/hostname"),
        ("{lose: zone, zones: 2}", 2, "topology.kubernetes.io/zone"),
    ],
)
def test_a_router_outlives_the_covered_failure(resilience, routers, apart):
    deployment = router_objects(plan_with(f"resilience={resilience}"))["Deployment"]["spec"]
    [spread] = deployment["template"]["spec"]["topologySpreadConstraints"]
    assert (deployment["replicas"], spread["topologyKey"]) == (routers, apart)
    assert (spread["maxSkew"], spread["whenUnsatisfiable"]) == (1, "DoNotSchedule")


def test_a_policy_that_no_router_has_gets_the_nearest_and_a_warning():
    ideal, nearest = plan_with(policy="least-loaded"), plan_with(policy="least-requests")
    assert router_container(ideal) == router_container(nearest)
    said = [
        sum("least-loaded" in w for w in fleetplan.export(p).warnings) for p in (ideal, nearest)
    ]
    assert said == [1, 0]


def test_the_routing_table_names_the_policy_that_runs():
    files = fleetplan.export(plan_with(policy="least-loaded")).files
    table = yaml.safe_load(files["routing.yaml"])
    [route] = table["routes"]
    assert table["within_a_pool"]["policy"] == route["policy"] == "least-requests"
    assert route["planned_policy"] == "least-loaded"


@pytest.mark.parametrize(
    ("resilience", "test", "router_nodes"),
    [
        ("{lose: node}", "power off the fullest node", "add 2 nodes"),
        ("{lose: node, count: 2}", "power off the 2 fullest nodes", "add 3 nodes"),
        ("{lose: zone, zones: 3}", "every node in the fullest zone", "each in a zone of its own"),
        ("{lose: gpu}", "kill 1 replica of each pool", "add 2 nodes"),
        ("{lose: none, upgrade_nodes: 1}", "1 node being upgraded down", "add 2 nodes"),
    ],
)
def test_the_readme_tries_the_planned_failure_and_a_routers(resilience, test, router_nodes):
    zones = [0, 1, 2] if "zones" in resilience else None
    plan = plan_with(f"resilience={resilience}", nodes=(1, 1, 1), zones=zones)
    readme = fleetplan.export(plan).files["README.md"]
    assert test in readme and router_nodes in readme
    assert "sending to it for up to 60 s" in readme
