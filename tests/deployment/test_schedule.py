"""The exported schedule, followed minute by minute as KEDA and cron would follow it."""

import json
import random
from collections import Counter, defaultdict

import numpy as np
import pytest
import yaml

import fleetplan
from fleetplan.deployment.node_groups import node_groups_of
from fleetplan.plans.failures import cover_of, replicas_alive
from fleetplan.plans.fleet import Layout
from keda_rules import WEEK, assert_accepted, firings, hours_of_week, replicas_of
from made_days import LEAD_S, OFFICE, PARIS, a_day, daily, documents, exported
from made_fleets import laid_out
from made_plans import changed

WINTER, SPRING, AUTUMN = "2027-01-11", "2027-03-22", "2027-10-25"  # Mondays
FOUR, TWO = [{"a": 4}] * 4, [{"a": 4}] * 2
NODE_GPUS = 4


class Cluster:
    """What the bundle asks for on each node, in each minute of a week."""

    def __init__(self, plan, bundle, monday=WINTER):
        self.plan, self.levels = plan, plan.periods[0].levels
        self.hours = hours_of_week(plan.scenario.day.time_zone, monday)
        scaled = scaled_objects(bundle)
        self.nodes, self.held = {}, defaultdict(lambda: np.zeros(WEEK, int))
        """By label; and on one node, by label and pool."""
        for deployment in documents(bundle, "kubernetes.yaml", "Deployment"):
            if "fleetplan/pool" in deployment["metadata"]["labels"]:
                self._add(
                    deployment["spec"], scaled.pop(deployment["metadata"]["name"], None), monday
                )
        assert not scaled

    def _add(self, spec, scaled, monday):
        assert ("replicas" in spec) != bool(scaled)
        if scaled:
            assert_accepted(scaled)
        replicas = replicas_of(scaled, monday) if scaled else np.full(WEEK, spec["replicas"])
        labels = spec["selector"]["matchLabels"]
        label, pool = labels["fleetplan/layout"], labels["fleetplan/pool"]
        cap = spec["template"]["spec"]["topologySpreadConstraints"][0]["maxSkew"]
        nodes = self.nodes.setdefault(label, replicas.max() // cap)
        assert set(replicas) <= {0, nodes * cap}  # So each node has just its cap.
        self.held[label, pool] += replicas // nodes

    def replicas(self, pool):
        held = (
            self.nodes[label] * held for (label, name), held in self.held.items() if name == pool
        )
        return sum(held)

    def planned(self, pool):
        by_hour = {
            hour: sum(running.replicas for running in level.pools if running.name == pool)
            for level in self.levels
            for hour in level.hours
        }
        return np.array([by_hour[hour] for hour in self.hours])

    def placement(self, minute):
        by_label = defaultdict(dict)
        for (label, pool), by_minute in self.held.items():
            if by_minute[minute]:
                by_label[label][pool] = int(by_minute[minute])
        return [
            Layout(node_type="hgx", count=int(self.nodes[label]), replicas=held)
            for label, held in by_label.items()
        ]

    def hourly_nodes(self):
        hourly = [label for label in self.nodes if label.startswith("hourly-")]
        return sum(self.nodes[label] * (self.on_a_node(label) > 0) for label in hourly)

    def on_a_node(self, label):
        return sum(held for (name, _), held in self.held.items() if name == label)

    def assert_runs_the_plan(self):
        """In the middle of every hour, when no replica is starting or handing over."""
        for minute in range(25, WEEK, 60):
            level = next(level for level in self.levels if self.hours[minute] in level.hours)
            assert nodes_in(self.placement(minute)) == nodes_in(level.placement), minute
        assert max(self.on_a_node(label).max() for label in self.nodes) <= NODE_GPUS


def scaled_objects(bundle):
    found = documents(bundle, "schedule.yaml", "ScaledObject")
    return {manifest["metadata"]["name"]: manifest for manifest in found}


def patches(bundle, file):
    """What the jobs set, by the object's name and the minute of the week."""
    found = {}
    for job in documents(bundle, file, "CronJob"):
        spec = job["spec"]
        for container in spec["jobTemplate"]["spec"]["template"]["spec"]["containers"]:
            for minute in firings(spec["schedule"], spec["timeZone"], WINTER):
                key = container["args"][2], minute
                assert key not in found
                found[key] = json.loads(container["args"][-1])["spec"]
    return found


def nodes_in(placement):
    return Counter(
        frozenset(layout.replicas.items()) for layout in placement for _ in range(layout.count)
    )


def at(day, hour, minute=0):
    return (24 * day + hour) * 60 + minute


def test_hourly_nodes_come_ahead_of_their_level_and_go_as_it_ends():
    plan, bundle = exported([(OFFICE, FOUR), (None, TWO)], PARIS)
    cluster = Cluster(plan, bundle)
    cluster.assert_runs_the_plan()
    [scaled] = documents(bundle, "schedule.yaml")
    assert [trigger["metadata"] for trigger in scaled["spec"]["triggers"]] == [
        {"timezone": "Europe/Paris", "start": "44 7 * * *", "end": "0 18 * * *"}
        | {"desiredReplicas": "8"}
    ]
    assert "144 node-hours a week,\nof which 140" in bundle.files["README.md"]
    assert "gateway.yaml" in bundle.files
    assert not any("pass between pools" in words for words in bundle.warnings)


def test_replicas_on_the_base_come_ahead_by_the_engines_start_alone():
    levels = [(OFFICE, [{"a": 4}] * 2), (None, [{"a": 1}] * 2)]
    cluster = Cluster(*exported(levels, "resilience={startup_s: 200, storage_gb_per_s: 1000}"))
    cluster.assert_runs_the_plan()
    assert list(cluster.replicas("a")[at(2, 7, 55) : at(2, 7, 57)]) == [2, 8]


@pytest.mark.parametrize(
    "hours",
    [
        daily(22, 23, 0, 1),
        daily(0),
        [*range(160, 168), *range(5)],
        range(24, 72),
        [*range(24), *range(48, 72)],
        range(1, 168),
        range(0, 168, 2),
    ],
    ids=["midnight", "from midnight", "the week's end", "days", "24 hours", "all but one", "odd"],
)
def test_windows_hold_across_midnight_and_the_weeks_end(hours):
    cluster = Cluster(*exported([(hours, FOUR), (None, TWO)]))
    cluster.assert_runs_the_plan()
    needed = cluster.planned("a")
    ahead = np.max([np.roll(needed, -n) for n in range(LEAD_S // 60 + 2)], axis=0)
    assert (cluster.replicas("a") == ahead).all()


def test_nodes_that_take_longer_than_a_trough_are_kept_through_it():
    plan = a_day([(range(1, 168), FOUR), (None, TWO)])
    [rental] = plan.orders
    plan = changed(plan, orders=[changed(rental, hourly=changed(rental.hourly, lead_s=7200))])
    assert set(Cluster(plan, fleetplan.export(plan)).replicas("a")) == {16}


@pytest.mark.parametrize("hours", [daily(23, 0, 1), daily(3, 4), [146], range(140, 146)])
def test_a_change_of_clock_loses_no_window_and_starts_none_days_early(hours):
    plan, bundle = exported([(hours, FOUR), (None, TWO)], PARIS)
    for monday in (WINTER, SPRING, AUTUMN):
        cluster = Cluster(plan, bundle, monday)
        asked, needed = cluster.replicas("a"), cluster.planned("a")
        # The last minute before the clock goes forward may be lost.
        assert list(np.flatnonzero(asked < needed)) in ([], [at(6, 1, 59)] * (monday == SPRING))
        assert (asked > needed).sum() <= 7 * (LEAD_S // 60 + 1) + 120


@pytest.mark.parametrize("seed", range(4))
def test_any_levels_are_placed_as_planned_on_the_nodes_that_are_paid_for(seed):
    draw = random.Random(seed)

    def nodes(count):
        shares = [draw.randint(1, 3) for _ in range(count)]
        return [{"a": share, "b": draw.randint(1, NODE_GPUS - share)} for share in shares]

    hours = [draw.randrange(3) for _ in range(168)]
    levels = [
        (
            [hour for hour, level_number in enumerate(hours) if level_number == number],
            nodes(draw.randint(5, 9)),
        )
        for number in range(3)
    ]
    plan, bundle = exported(levels, base=draw.randint(0, 7))
    cluster = Cluster(plan, bundle)
    cluster.assert_runs_the_plan()
    cover = cover_of(plan.scenario.resilience)
    budgets = {
        manifest["metadata"]["name"]: manifest["spec"]
        for manifest in documents(bundle, "kubernetes.yaml", "PodDisruptionBudget")
    }
    hourly, patched = cluster.hourly_nodes(), patches(bundle, "schedule.yaml")
    for level in cluster.levels:
        minute = level.hours[0] * 60 + 25
        assert hourly[minute] == level.hourly_nodes["hgx"]
        for pool in level.pools:
            assert (
                replicas_alive(pool.name, cluster.placement(minute), cover) == pool.replicas_alive
            )
            assert pool.replicas - budgets[pool.name]["maxUnavailable"] >= pool.replicas_alive
            budget = patched.get((pool.name, level.hours[0] * 60), budgets[pool.name])
            assert pool.replicas - budget["maxUnavailable"] == pool.replicas_alive


def test_nodes_are_matched_so_that_no_replica_moves_without_need():
    day, night = [{"a": 4}, {"b": 4}, {"a": 2, "b": 2}], [{"b": 1, "a": 1}, {"b": 3}, {"a": 2}]
    plan, bundle = exported([(OFFICE, day * 2), (None, night * 2)])
    cluster = Cluster(plan, bundle)
    cluster.assert_runs_the_plan()
    assert all((cluster.replicas(pool) >= cluster.planned(pool)).all() for pool in "ab")
    assert not any("pass between pools" in words for words in bundle.warnings)


def test_a_swap_waits_for_the_hourly_nodes_and_falls_in_the_lighter_hour():
    day, night = [{"a": 4}] * 5 + [{"b": 2}] * 2, [{"a": 4}] * 2 + [{"b": 2}] * 2 + [{"b": 4}]
    plan, bundle = exported([(OFFICE, day), (None, night)])
    cluster = Cluster(plan, bundle)
    cluster.assert_runs_the_plan()
    short = np.flatnonzero(cluster.replicas("b") < cluster.planned("b"))
    assert set(cluster.hours[short] % 24) == {7}
    assert cluster.hourly_nodes()[short[0] - LEAD_S // 60] == 2
    assert (cluster.replicas("a") >= cluster.planned("a")).all()
    [warning] = [words for words in bundle.warnings if "pass between pools" in words]
    assert f"07:{short[0] % 60}-08:00, 18:00-18:" in warning and "b is not covered" in warning


def test_a_swap_that_leaves_a_pool_short_is_named():
    day, night = [{"a": 4}] * 5 + [{"b": 4}] * 3, [{"a": 4}] * 3 + [{"b": 4}] * 5
    _, bundle = exported([(OFFICE, day), (None, night)])
    assert "b has as few as 12 of the 16 replicas that it needs, and may miss" in bundle.warnings[0]
    _, bundle = exported([(OFFICE, TWO), (None, [{"b": 4}] * 2)])
    assert "0 of the 4 replicas that it needs, and fails every request" in bundle.warnings[0]


def test_work_that_waits_gives_way_and_has_its_rates_in_the_bundle():
    plan = a_day(
        [(OFFICE, FOUR), (None, [*TWO, {"b": 4}, {"b": 4}])], "bands.long.deadline_hours=24"
    )
    [period] = plan.periods
    bands = {"a": {"chat": 1}, "b": {"long": 1}}
    levels = [
        changed(
            level,
            demand_rps=level.demand_rps | {"long": rps},
            pools=[changed(pool, bands=bands[pool.name]) for pool in level.pools],
        )
        for level, rps in zip(period.levels, (0, 9), strict=True)
    ]
    plan = changed(plan, periods=[changed(period, levels=levels)])
    cluster = Cluster(plan, bundle := fleetplan.export(plan))
    assert (cluster.replicas("a") >= cluster.planned("a")).all()
    assert "of the week's work" in bundle.warnings[0]
    table = yaml.safe_load(bundle.files["routing.yaml"])
    assert table["queues"] == [{"band": "long", "deadline_hours": 24, "rps_by_level": [0, 9]}]
    assert table["level_by_hour"]["Sun"] == [1] * 8 + [0] * 10 + [1] * 6
    assert "gateway.yaml" in bundle.files  # A route that is not used for some hours can stay.


def test_routes_follow_the_clock_and_replicas_outlast_them():
    weekdays = [hour for hour in OFFICE if hour < 120] + [130]
    plan, bundle = exported([(weekdays, [*TWO, {"b": 4}, {"b": 4}]), (None, TWO)], PARIS)
    assert "gateway.yaml" not in bundle.files
    files = [documents(bundle, f"gateway/level-{number}.yaml") for number in (0, 1)]
    patched = patches(bundle, "gateway/clock.yaml")
    for hour in range(168):
        [route] = files[hour not in weekdays]
        assert patched[route["metadata"]["name"], 60 * hour] == {"rules": route["spec"]["rules"]}
    assert [len(route["spec"]["rules"][0]["backendRefs"]) for [route] in files] == [2, 1]
    assert list(Cluster(plan, bundle).replicas("b")[at(0, 18, 1) : at(0, 18, 3)]) == [8, 0]


def test_the_base_cannot_follow_a_level_to_another_zone():
    levels = [(OFFICE, [{"a": 4}] * 3), (None, [{"a": 4}] * 3)]
    changes = "resilience={lose: zone, zones: 2}"
    _, bundle = exported(levels, changes, zones=[[0, 0, 1], [0, 1, 1]])
    assert "holds 1 node of hgx more than the plan pays for" in bundle.warnings[0]


def test_a_replica_across_nodes_is_all_base_or_all_hourly():
    plan = a_day([(OFFICE, [{"a": 1}] * 8), (None, [{"a": 1}] * 4)], base=5, tp={"a": 8})
    [period] = plan.periods
    pairs = Layout(node_type="hgx", count=0, replicas={"a": 1}, nodes_per_replica=2)
    levels = [
        changed(level, placement=[changed(pairs, count=len(level.placement))])
        for level in period.levels
    ]
    node_groups = node_groups_of(plan.scenario, changed(period, levels=levels))
    assert {
        (node_group.is_hourly, *(at.replicas_of("a") for at in node_group.by_level))
        for node_group in node_groups
    } == {
        (False, 2, 2),
        (True, 2, 0),
    }


def test_no_pod_waiting_for_an_hourly_node_can_take_a_cold_spare():
    _, bundle = exported([(OFFICE, FOUR), (None, TWO)], "resilience.spare=cold")
    for deployment in documents(bundle, "kubernetes.yaml", "Deployment")[:2]:
        affinity = json.dumps(deployment["spec"]["template"]["spec"]["affinity"]["nodeAffinity"])
        assert ("-spare" in affinity) != ("--hourly-" in deployment["metadata"]["name"])
    assert "a lost hourly node is back after" in bundle.warnings[0]


@pytest.mark.parametrize(
    "night", [[{"a": 1, "b": 1}] * 3, [{"a": 3}] * 3], ids=["fewer", "swapped"]
)
def test_pinned_replicas_never_share_a_gpu(night):
    mixed = [{"a": 2, "b": 1}] * 3
    levels = [(OFFICE, mixed * 2), (None, mixed + night)]
    plan = a_day(levels, "node_types.hgx.gpu=h100-nvl", tp={"b": 2})
    bundle = fleetplan.export(plan)
    scaled = scaled_objects(bundle)
    users = defaultdict(lambda: np.zeros(WEEK, int))
    for deployment in documents(bundle, "kubernetes.yaml", "Deployment"):
        pod, name = deployment["spec"]["template"], deployment["metadata"]["name"]
        env = {o["name"]: o.get("value") for o in pod["spec"]["containers"][0]["env"]}
        for gpu in filter(None, env.get("NVIDIA_VISIBLE_DEVICES", "").split(",")):
            is_on = replicas_of(scaled[name], WINTER) > 0 if name in scaled else 1
            users[pod["metadata"]["labels"]["fleetplan/layout"], gpu] += is_on
    assert max(user.max() for user in users.values()) == 1
    Cluster(plan, bundle).assert_runs_the_plan()


def test_levels_that_run_one_fleet_need_no_autoscaler():
    same = fleetplan.export(a_day([(OFFICE, TWO), (None, TWO)])).files
    plain = fleetplan.export(laid_out(TWO)).files
    assert same.keys() == plain.keys()
    assert all(
        same[name] == plain[name] for name in ("kubernetes.yaml", "apply.sh", "gateway.yaml")
    )


def test_a_bundle_is_replaced_by_the_next_and_leaves_no_stale_route(tmp_path):
    exported([(OFFICE, FOUR), (None, TWO)])[1].write(tmp_path)
    exported([(OFFICE, [*TWO, {"b": 4}, {"b": 4}]), (None, TWO)])[1].write(tmp_path)
    assert not (tmp_path / "gateway.yaml").exists()
    fleetplan.export(laid_out(TWO)).write(tmp_path)
    assert not [*tmp_path.glob("gateway/*"), *tmp_path.glob("schedule.yaml")]
