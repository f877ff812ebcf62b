"""Replicas that take several nodes: how they are chosen, placed, audited, replayed and shown."""

import csv
import json
from functools import cache

import pytest

import fleetplan
from fleetplan import InputError
from fleetplan.capacities.candidates import Candidates
from fleetplan.loading import revise_scenario
from fleetplan.plans.audit import audit
from fleetplan.plans.failures import replicas_alive
from fleetplan.plans.fleet import Layout
from fleetplan.plans.fleet_defaults import fill_in
from fleetplan.plans.fleet_reader import load_fleets
from fleetplan.replica import Parallelism
from fleetplan_solvers.fleet import Cover
from made_plans import changed
from small_fleets import small_scenario, write_fleet
from wide_fleets import PAIR, wide_plan, wide_scenario

HGX = {"name": "hgx", "gpu": "h100-sxm", "gpus": 8, "price_per_gpu_hour": 3}
R1, LLAMA_405B = "deepseek-ai/DeepSeek-R1", "meta-llama/Llama-3.1-405B-Instruct"


def splits(model, precision="fp8", fabric="infiniband", **values):
    node_types = [HGX | {"fabric": fabric}]
    scenario = small_scenario(
        model=model, precisions=[precision], node_types=node_types, **{"tp": None} | values
    )
    return {config.replica.parallelism for config in Candidates(scenario).configs}


def test_a_fabric_adds_no_candidate_to_a_model_that_a_node_holds():
    assert splits(LLAMA_405B) == splits(LLAMA_405B, fabric=None)


@pytest.mark.parametrize(("model", "precision"), [(R1, "fp8"), (LLAMA_405B, "fp16")])
def test_a_model_that_no_node_holds_is_tried_on_two_and_on_four(model, precision):
    """Their weights take about 690 and 810 GB, and a node has 640."""
    added = splits(model, precision) - splits(model, precision, fabric=None)
    assert Parallelism(8, 2) in added
    assert {split.gpus for split in added} == {16, 32}
    assert any(split.ep > 1 for split in added) == (model == R1)


def test_a_size_that_is_stated_is_not_widened():
    assert {split.pp for split in splits(R1, pp=[1])} == {1}
    assert {split.ep for split in splits(R1, ep=[1])} == {1}
    assert splits(R1, tp=[8], ep=[16]) == {Parallelism(8, 1, 16)}


def test_without_a_fabric_the_refusal_names_it():
    plan = fleetplan.plan(wide_scenario(node_types=[PAIR | {"fabric": None}]))
    assert plan.status == "infeasible" and "give pair its fabric" in plan.reasons[0]


def test_a_fabric_that_is_set_later_opens_the_stages_too():
    scenario = wide_scenario(node_types=[PAIR | {"fabric": None}])
    assert revise_scenario(scenario, ["node_types.pair.fabric=roce"]) == wide_scenario()


def test_experts_cannot_be_dealt_out_in_a_dense_model():
    with pytest.raises(InputError, match="has no experts"):
        revise_scenario(small_scenario(), ["ep=8"])


@pytest.mark.parametrize(
    ("resilience", "spare_replicas", "idle_nodes"),
    [
        ({"lose": "none"}, 0, 0),
        ({"lose": "gpu"}, 1, 0),
        ({"lose": "node"}, 1, 0),
        ({"lose": "node", "upgrade_nodes": 1}, 2, 0),
        ({"lose": "node", "spare": "cold"}, 0, 1),
    ],
)
def test_each_lost_node_costs_a_whole_replica(resilience, spare_replicas, idle_nodes):
    [period] = fleetplan.plan(wide_scenario(resilience=resilience)).periods
    [pool] = period.pools
    assert (pool.replica_gpus, pool.nodes_per_replica) == (4, 2)
    assert pool.replicas == pool.replicas_alive + spare_replicas
    assert period.nodes == {"pair": 2 * pool.replicas + idle_nodes}


def test_nodes_of_one_replica_are_lost_together_and_once():
    placement = [Layout(node_type="n", count=12, replicas={"a": 1}, nodes_per_replica=4)]
    assert [replicas_alive("a", placement, Cover(nodes=n)) for n in range(5)] == [3, 2, 1, 0, 0]


def test_a_plan_with_no_wide_replica_has_none_of_their_keys():
    text = fleetplan.plan(small_scenario()).model_dump_json(exclude={"scenario"})
    assert '"ep"' not in text and "nodes_per_replica" not in text


def test_the_audit_finds_what_is_wrong_with_a_wide_placement():
    plan = wide_plan()
    [period], node = plan.periods, plan.scenario.node_types[0]
    [layout], [pool] = period.placement, period.pools

    def faults(scenario=plan.scenario, **changes):
        return " ".join(
            audit(changed(plan, scenario=scenario, periods=[changed(period, **changes)]))
        )

    assert not faults()
    assert "no fabric" in faults(changed(plan.scenario, node_types=[changed(node, fabric=None)]))
    assert "GPUs for" in faults(placement=[changed(layout, nodes_per_replica=1)])
    assert "does not fill" in faults(placement=[changed(layout, count=layout.count + 1)])
    assert "crosses a node" in faults(pools=[changed(pool, tp=4, pp=1)])
    two_lost = changed(plan.scenario, resilience=changed(plan.scenario.resilience, count=2))
    assert "fewer than were replayed" in faults(two_lost)


@cache
def needed():
    return wide_plan().periods[0].pools[0]


def written(folder, scenario, replicas, **others):
    sizes = {"precision": "fp16", "tp": needed().tp, "pp": needed().pp}
    path = write_fleet(folder, scenario, replicas, **sizes)
    path.write_text(json.dumps(json.loads(path.read_text()) | others))
    return path


def test_a_written_fleet_passes_only_with_its_spare_replica(tmp_path):
    scenario, replicas = wide_scenario(), needed().replicas
    assert fleetplan.verify(scenario, fleet=written(tmp_path, scenario, replicas)).passed
    assert not fleetplan.verify(scenario, fleet=written(tmp_path, scenario, replicas - 1)).passed


def test_wide_replicas_are_placed_whole_in_zones_beside_narrow_ones(tmp_path):
    scenario = wide_scenario(resilience={"lose": "zone", "zones": 2})
    path = written(tmp_path, scenario, 3)
    [wide] = json.loads(path.read_text())["pools"]
    narrow = wide | {"name": "narrow", "tp": 1, "pp": 1, "replicas": 4}
    path.write_text(json.dumps({"pools": [wide, narrow]}))
    placement = fill_in(load_fleets(path, scenario).by_level[0], scenario).placement
    assert [(layout.count, layout.zone, layout.replicas) for layout in placement] == [
        (4, 0, {"all": 1}),
        (2, 1, {"all": 1}),
        (1, 0, {"narrow": 2}),
        (1, 1, {"narrow": 2}),
    ]


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ({"count": 3}, "write nodes_per_replica: 2"),
        ({"count": 7, "nodes_per_replica": 2}, "do not make whole replicas"),
        ({"count": 2, "nodes_per_replica": 2, "replicas": {"all": 3}}, "2 nodes have 4"),
        ({"count": 4, "nodes_per_replica": 2}, "the placement holds 2"),
    ],
)
def test_a_written_placement_must_count_every_node(tmp_path, layout, words):
    placement = [{"node_type": "pair", "replicas": {"all": 1}} | layout]
    with pytest.raises(InputError, match=words):
        load_fleets(written(tmp_path, wide_scenario(), 3, placement=placement), wide_scenario())


def test_too_few_stated_nodes_are_refused(tmp_path):
    scenario = wide_scenario()
    with pytest.raises(InputError, match="5 working nodes cannot hold"):
        fill_in(
            load_fleets(written(tmp_path, scenario, 3, nodes={"pair": 5}), scenario).by_level[0],
            scenario,
        )


def test_the_drill_loses_one_replica_and_notices_when_it_is_stopped():
    plan = wide_plan()
    drill, resilience = fleetplan.drill(plan), plan.scenario.resilience
    node_gb = 2 * needed().memory.weights_gib * 2**30 / 10**9
    back_s = resilience.reschedule_s + resilience.startup_s + node_gb / resilience.storage_gb_per_s
    times_s = [moment.time_s for moment in drill.moments]
    assert times_s == pytest.approx([0, resilience.reschedule_s, back_s], abs=0.1)
    assert drill.pools[0].fewest_replicas == needed().replicas - 1


def test_a_detection_that_no_check_of_a_leader_achieves_is_refused():
    with pytest.raises(InputError, match="lost one of its nodes"):
        fleetplan.plan(wide_scenario(resilience={"detection_s": 30}))


def test_a_forced_number_of_stages_is_planned_beside_the_plan():
    (forced,) = fleetplan.explain(wide_plan(), why_not="pp4", quick=True).why_not
    assert forced.name == "PP4" and {pool.pp for pool in forced.pools} == {4}


def test_an_envelope_of_a_scenario_finds_the_nodes_that_hold_the_model():
    found = fleetplan.envelope(wide_scenario(), input_tokens=[32_768], rps=[])
    assert (found.pp, found.nodes_per_replica) == (2, 2)


def test_the_reports_show_the_nodes_of_a_replica_and_can_be_written_again(tmp_path):
    for _ in range(2):
        fleetplan.write_plan(wide_plan(), tmp_path)
    assert "every 2 nodes hold one replica" in (tmp_path / "report.html").read_text()
    [row] = csv.DictReader(
        next(tmp_path.rglob("placement.csv")).read_text("utf-8-sig").splitlines()
    )
    assert row["nodes_per_replica"] == "2"
