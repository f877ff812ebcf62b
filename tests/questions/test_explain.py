import json
import subprocess
import sys

import pytest

import fleetplan
from fleetplan import InputError, Options
from small_fleets import VALUES, small_scenario

TIGHT = {"peak_rps": 60, "slo": {"percentile": 90, "ttft_ms": 85, "tpot_ms": 500}}
NVL = {"name": "nvl", "gpu": "h100-nvl", "gpus": 2, "price_per_gpu_hour": 4}
CHOICES = {"precisions": ["fp8", "fp16"], "node_types": [*VALUES["node_types"], NVL]}


@pytest.fixture(scope="module")
def plan():
    return fleetplan.plan(small_scenario(TIGHT, **CHOICES))


@pytest.fixture(scope="module")
def explained(plan):
    return fleetplan.explain(plan)


def test_the_steps_add_up_to_the_fleet_and_the_pool_is_nearest_its_tight_limit(plan, explained):
    assert sum(step.gpus for step in explained.gpu_steps) == pytest.approx(explained.gpus)
    assert explained.gpus == 2 * sum(plan.periods[0].nodes.values())
    (pool,) = explained.pools
    assert pool.limited_by and (pool.tightest.metric, pool.tightest.state) == (
        "ttft_ms",
        "degraded",
    )


def test_a_looser_limit_saves_what_a_plan_with_it_does(plan, explained):
    ttft, tpot = explained.relaxations
    looser = fleetplan.plan(plan.scenario, ["bands.chat.slo.ttft_ms=127.5"])
    assert (ttft.relaxed_limit, ttft.saving) == (127.5, plan.cost.total - looser.cost.total)
    assert ttft.saving > 0 == tpot.saving


def test_limits_that_time_does_not_reach_are_left_unpriced(plan):
    hurried = fleetplan.explain(plan, options=Options(time_limit_s=0))
    assert [relaxation.saving for relaxation in hurried.relaxations] == [None, None]


def test_the_fleet_absorbs_the_growth_stated_and_little_more(plan, explained):
    growth = explained.growth

    def grown(share, factor=1):
        return [f"bands.chat.peak_rps={60 * (1 + share) * factor:.4f}"]

    assert fleetplan.verify(plan, grown(growth.as_deployed)).passed
    assert not fleetplan.verify(plan, grown(growth.as_deployed, 1.1)).passed
    costs = [
        fleetplan.plan(plan.scenario, grown(growth.on_the_same_nodes, factor)).cost.total
        for factor in (0.97, 1.05)
    ]
    assert costs[0] == plan.cost.total < costs[1]


@pytest.mark.parametrize(
    ("choice", "values"),
    [
        ("NVL", {"node_types": [NVL]}),
        ("bf16", {"precisions": ["fp16"]}),
        ("fp16,tp=2", {"precisions": ["fp16"], "tp": [2]}),
        ("int8", {"precisions": ["int8"]}),
    ],
)
def test_a_forced_choice_costs_what_a_plan_with_no_other_does(plan, choice, values):
    (forced,) = fleetplan.explain(plan, why_not=choice).why_not
    alone = fleetplan.plan(small_scenario(TIGHT, **CHOICES | values))
    assert forced.cost.total == alone.cost.total
    assert forced.saving.total == plan.cost.total - alone.cost.total


def test_a_choice_that_cannot_work_gives_its_rejection(plan):
    (forced,) = fleetplan.explain(plan, why_not="tp4").why_not
    reason = "a replica takes 4 GPUs, and the node has 2 (TP never crosses a node)"
    assert forced.status == "infeasible" and reason in forced.reasons[0]
    assert forced.rejected[0].reason == reason


@pytest.mark.parametrize("choice", ["nvidia", "tp0", "tp64", "fp8,fp16", ""])
def test_an_unknown_choice_is_refused(plan, choice):
    with pytest.raises(InputError, match="--why-not"):
        fleetplan.explain(plan, why_not=[choice])


def test_the_command_explains_a_file_and_plans_again_for_a_setting(plan, cli, tmp_path):
    (path := tmp_path / "plan.json").write_text(plan.to_json())
    code, out, _ = cli("explain", path)
    assert code == 0 and "failure cover" in out and "Demand can grow" in out
    assert len(out.splitlines()) <= 30 and max(map(len, out.splitlines())) <= 100
    out = cli("explain", path, "--why-not", "nvl", "--why-not", "fp8", "--why-not", "4").out
    assert (
        "nvl? It costs more" in out and "fp8? It costs the same" in out and "TP4? It cannot" in out
    )
    _, out, err = cli("explain", path, "--json", "--quick", "--set", "bands.chat.peak_rps=1")
    assert json.loads(out)["gpus"] == 4 and "new plan" in err


@pytest.mark.parametrize("command", ["compare", "explain", "capacity"])
def test_a_bad_scenario_is_refused_before_the_planner_is_imported(command, tmp_path):
    (path := tmp_path / "job.json").write_text(json.dumps(VALUES))
    script = "from fleetplan.cli import main; main()"
    arguments = [sys.executable, "-X", "importtime", "-c", script, command, path]
    run = subprocess.run(arguments, capture_output=True, text=True)
    assert run.returncode == 2 and "bands: is missing" in run.stderr
    assert "fleetplan.planning" not in run.stderr
