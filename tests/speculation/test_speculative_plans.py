"""Planning with speculation, and everything that is then done with the plan."""

import json
import shlex

import pytest

import fleetplan
from drafting_fleets import drafting_scenario
from fleetplan import InputError
from fleetplan.capacities.candidates import Candidates
from fleetplan.capacities.measurement import capacity_of
from fleetplan.catalog import find_model
from fleetplan.loading import revise_scenario
from fleetplan.plans.audit import audit
from fleetplan.runtime.store import Store
from fleetplan.scenario import periods
from fleetplan.simulation.pass_rule import Stage, miss_ratio
from made_plans import changed
from replicas import LLAMA_8B
from small_fleets import small_scenario, write_fleet

BUSY = {"peak_rps": 600, "slo": {"percentile": 90, "ttft_ms": 500, "tpot_ms": 25}}


def pool_of(plan):
    [pool] = plan.periods[0].pools
    return pool


def planned(*bands, **settings):
    return pool_of(fleetplan.plan(drafting_scenario(*bands, **settings)))


@pytest.fixture(scope="module")
def plan():
    return fleetplan.plan(drafting_scenario(checkpoint="org/drafter"))


def test_it_saves_gpus_under_a_tight_limit_with_good_acceptance(plan):
    assert pool_of(plan).engine_args.num_speculative_tokens == 3
    assert pool_of(plan).gpus < 0.7 * planned(draft_tokens=0).gpus
    assert pool_of(plan).evidence == "extrapolated" and not audit(plan)


def test_it_costs_gpus_with_no_acceptance_and_is_turned_off_where_it_may_be():
    forced, free = (
        planned(BUSY, draft_tokens=lengths, acceptance_length=1) for lengths in (3, [0, 3])
    )
    plain = pool_of(
        fleetplan.plan(
            revise_scenario(drafting_scenario(BUSY), ["engine={max_num_batched_tokens: 2048}"])
        )
    )
    assert forced.gpus > 1.3 * free.gpus
    assert (free.engine_args.num_speculative_tokens, free.gpus) == (0, plain.gpus)
    assert free.memory == plain.memory


def test_each_pool_has_its_own_draft_length():
    poor = BUSY | {"name": "bulk", "acceptance_length": 1}
    pools = fleetplan.plan(drafting_scenario({}, poor)).periods[0].pools
    lengths = {
        name: pool.engine_args.num_speculative_tokens for pool in pools for name in pool.bands
    }
    assert lengths == {"chat": 3, "bulk": 0}


def test_a_limit_that_only_drafts_can_meet_is_not_screened_out():
    quick = {"peak_rps": 5, "slo": {"percentile": 90, "tpot_ms": 3.8}}
    assert not fleetplan.plan(drafting_scenario(quick, draft_tokens=0)).cost
    assert planned(quick).engine_args.num_speculative_tokens == 3


@pytest.mark.parametrize(
    ("band", "length"), [({}, 3.9), (BUSY, 2), (BUSY | {"output_tokens": 4}, 3)]
)
def test_the_climb_finds_the_best_setup_and_no_setup_passes_its_ceiling(band, length):
    budget = {"max_num_batched_tokens": None}
    scenario = drafting_scenario(
        band, engine=budget, draft_tokens=[0, 1, 3], acceptance_length=length
    )
    candidates = Candidates(scenario)
    load = candidates.traffic.load(periods(scenario)[0])
    [candidate] = candidates.for_load(load)
    pools, store = candidate.simulated(1, load), Store(None)
    routed_alike = [
        pool for pool in pools if pool.replica.bare.policy == pools[0].replica.bare.policy
    ]
    each = [capacity_of([pool], store, Stage.USUAL).multiple for pool in routed_alike[1::2]]
    assert capacity_of(pools, store, Stage.USUAL).multiple >= 0.97 * max(each)
    for pool in routed_alike[1::2]:  # `capacity_of` never looks beyond a ceiling, so a run must.
        assert miss_ratio(pool.scaled(pool.ceiling), Stage.USUAL) > 1
    assert candidate.ceiling.multiple(load) >= max(pool.ceiling for pool in routed_alike) * (
        1 - 1e-9
    )


def test_verify_replays_the_drafts_of_a_plan_and_of_a_fleet_file(plan, tmp_path):
    scenario, replicas = plan.scenario, pool_of(plan).replicas

    def verified(on=scenario, **args):
        return fleetplan.verify(on, fleet=write_fleet(tmp_path, on, replicas, engine_args=args))

    assert verified(num_speculative_tokens=3).passed
    assert not verified(num_speculative_tokens=0).passed
    assert verified().passed and "num_speculative_tokens of 3" in str(verified().notes)
    poorer = revise_scenario(scenario, ["bands.chat.acceptance_length=1.5"])
    assert not verified(poorer, num_speculative_tokens=3).passed
    with pytest.raises(InputError, match="needs a method and an acceptance length"):
        verified(small_scenario(), num_speculative_tokens=3)


def test_the_audit_finds_a_draft_length_that_was_not_on_offer(plan):
    args = changed(pool_of(plan).engine_args, num_speculative_tokens=7)
    period = changed(plan.periods[0], pools=[changed(pool_of(plan), engine_args=args)])
    assert "draft length of 7" in str(audit(changed(plan, periods=[period])))


def test_users_get_their_bands_own_acceptance():
    users = {"peak_rps": None, "peak_concurrent_users": 300, "think_time_s": 4}
    good, poor = (
        planned(users | {"acceptance_length": length}, draft_tokens=3) for length in (3.5, 2)
    )
    assert good.gpus < poor.gpus


def test_the_command_holds_the_drafter_and_only_the_benchmark_fixes_acceptance(plan):
    files = fleetplan.export(plan).files
    config = {"method": "eagle3", "model": "org/drafter", "num_speculative_tokens": 3}
    words = shlex.split(files["serve.sh"].partition("  exec ")[2].partition(";;")[0])
    assert json.loads(words[words.index("--speculative-config") + 1]) == config
    assert [name for name, text in files.items() if "synthetic" in text] == ["README.md"]
    [line] = (line for line in files["README.md"].splitlines() if "synthetic" in line)
    fixed = {"rejection_sample_method": "synthetic", "synthetic_acceptance_length": 3}
    assert json.loads(shlex.split(line)[-1]) == config | fixed
    assert "fleetplan_draft_tokens=3" in files["benchmark.sh"]


def test_sglang_is_given_a_chain_that_counts_the_models_own_token(plan):
    scenario = revise_scenario(plan.scenario, ["engine.name=sglang"])
    text = fleetplan.export(changed(plan, scenario=scenario)).files["serve.sh"]
    for flag in ("algorithm EAGLE3", "num-steps 3", "eagle-topk 1", "num-draft-tokens 4"):
        assert f"--speculative-{flag} " in text


def test_a_missing_drafter_is_warned_of(plan):
    scenario = revise_scenario(plan.scenario, ["engine.speculative.checkpoint=null"])
    warnings = fleetplan.export(changed(plan, scenario=scenario)).warnings
    assert "set engine.speculative.checkpoint" in str(warnings)


def test_the_views_say_what_is_drafted(plan, cli, tmp_path):
    fleetplan.write_plan(plan, tmp_path)
    said = "eagle3 guesses 3 tokens ahead, and a step is taken to yield 3 on average"
    for text in (cli("explain", "plan.json", "--quick").out, cli("verify", "plan.json").out):
        assert said in " ".join(text.split())
    assert said in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_draft_model_survives_a_roll(cli, tmp_path):
    small = {"method": "draft-model", "model": find_model(LLAMA_8B, tmp_path), "draft_tokens": 2}
    values = {"forecast": {"start": "2027Q1", "quarters": 2}}
    plan = fleetplan.plan(drafting_scenario(BUSY | {"peak_rps": 5}, values=values, **small))
    fleetplan.write_plan(plan, tmp_path)
    assert cli("roll", "plan.json", "--to", "2027Q2", "-o", "next.yaml").code == 0
    assert fleetplan.load_scenario(tmp_path / "next.yaml").engine == plan.scenario.engine


def test_compare_sets_each_length_against_off(plan):
    off, on = fleetplan.compare(plan.scenario, by="speculation", quick=True).options
    assert (off.name, on.name) == ("0", "3") and on.saving.total > 0
