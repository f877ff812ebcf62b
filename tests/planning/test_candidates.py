"""What may share a pool, and fleets that a narrower search or a false bound would miss."""

from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given, settings, strategies as st

import fleetplan
from fleetplan.capacities.candidates import Candidates
from fleetplan.planning import deployments
from fleetplan.reports.phrases import optimality
from fleetplan.scenario import periods
from fleetplan.simulation.pass_rule import passes, replay
from fleetplan.simulation.streams import scaled
from small_fleets import CHAT, sample_of, small_scenario, write_fleet

ONE = {"name": "one", "gpu": "h100-sxm", "gpus": 1, "price_per_gpu_hour": 3}
TIGHT = {"peak_rps": 1, "slo": {"percentile": 90, "ttft_ms": 300, "tpot_ms": 6}}
LAX = {"peak_rps": 90, "output_tokens": 100, "slo": {"percentile": 90, "ttft_ms": 20_000}}
NO_COVER = {"resilience": {"lose": "none"}}


def kinds_of(scenario, by_length=False):
    candidates = Candidates(scenario)
    load = candidates.traffic.load(periods(scenario)[0], by_length)
    return load, list(candidates.for_load(load))


def groups_of(*bands):
    named = (b | {"name": str(n), "input_tokens": 100 + n} for n, b in enumerate(bands))
    return {
        "".join(s.name for s in candidate.streams)
        for candidate in kinds_of(small_scenario(*named))[1]
    }


def test_five_bands_are_grouped_in_every_way():
    every = {"".join(combination) for n in range(5) for combination in combinations("01234", n + 1)}
    assert groups_of(*[{}] * 5) == every


def test_more_bands_are_grouped_by_length_and_by_limits():
    runs = {"012345"[a:b] for a, b in combinations(range(7), 2)}
    assert groups_of(*[TIGHT, LAX] * 3) == runs | {"02", "24", "024", "13", "35", "135"}


def test_a_plan_says_when_some_groups_were_not_tried():
    bands = [{"name": f"b{n}", "peak_rps": 0.5} for n in range(6)]
    assert "No fleet considered" in optimality(fleetplan.plan(small_scenario(*bands[:2])))
    words = optimality(fleetplan.plan(small_scenario(*bands)))
    assert "No fleet" not in words
    assert "of more than 5 bands, only neighbours in length or in limits" in words


def test_a_pool_takes_an_unbroken_range_of_a_band():
    band = {"input_tokens": {"p50": 1000, "p95": 4000}}
    scenario = small_scenario(band, routing={"split_at_input_tokens": [500, 2000]})
    load, kinds = kinds_of(scenario, by_length=True)
    short, _, long = (stream for stream, _ in load)
    assert len(kinds) == 6
    assert (short, long) not in [candidate.streams for candidate in kinds]


def test_bands_with_like_limits_share_a_pool_across_a_band_between_them():
    lengths = (
        {"input_tokens": n, "name": name} for n, name in [(900, "a"), (1000, "b"), (1100, "c")]
    )
    bands = (limits | more for limits, more in zip((TIGHT, LAX, TIGHT), lengths, strict=True))
    pools = fleetplan.plan(small_scenario(*bands, node_types=[ONE])).periods[0].pools
    assert sorted(sorted(pool.bands) for pool in pools) == [["a", "c"], ["b"]]


def test_a_shared_pool_is_split_so_that_owned_nodes_are_used():
    """The owned nodes are too few for either band."""
    owned = {"name": "owned", "gpu": "h100-sxm", "gpus": 1, "holdings": [{"count": 3}]}
    whole = small_scenario({"peak_rps": 110}, node_types=[owned, ONE])
    halves = small_scenario(*({"name": n, "peak_rps": 55} for n in "ab"), node_types=[owned, ONE])
    period = fleetplan.plan(halves).periods[0]
    assert period.nodes == fleetplan.plan(whole).periods[0].nodes
    assert {pool.node_type: len(pool.bands) for pool in period.pools} == {"owned": 2, "one": 2}


@settings(max_examples=25)
@given(
    p95=st.sampled_from([1000, 3000, 9000]),
    outputs=st.sampled_from([1, 16, 200]),
    context=st.sampled_from([None, 8192]),
    routing=st.sampled_from(
        [{}, {"max_queued_requests": 4}, {"long_request_tokens": 5000, "max_long_requests": 1}]
    ),
    tpot_ms=st.sampled_from([None, 12, 50]),
    percentile=st.sampled_from([75, 90]),
    replicas=st.sampled_from([1, 6]),
)
def test_no_pool_passes_above_its_ceiling(
    p95, outputs, context, routing, tpot_ms, percentile, replicas
):
    band = {
        "input_tokens": {"p50": 800, "p95": p95, "max": 60_000},
        "output_tokens": outputs,
        "slo": {"percentile": percentile, "ttft_ms": 3000, "tpot_ms": tpot_ms},
    }
    engine = {"name": "vllm", "max_num_batched_tokens": 2048, "max_model_len": context}
    load, (candidate,) = kinds_of(small_scenario(band, engine=engine, routing=routing))
    above = scaled(load, 1.01 * replicas * candidate.ceiling.multiple(load))
    assert not passes(sample_of(candidate, replicas, above, 2, 0))


def test_refused_requests_ask_for_no_nodes(tmp_path):
    band = {"peak_rps": 150, "input_tokens": {"p50": 700, "p95": 7000, "max": 60_000}}
    engine = {"name": "vllm", "max_num_batched_tokens": 2048, "max_model_len": 8192}
    slo = {"slo": {"percentile": 90, "ttft_ms": 2000}}
    scenario = small_scenario(band | slo, engine=engine, node_types=[ONE], **NO_COVER)
    nodes = fleetplan.plan(scenario).periods[0].nodes["one"]
    assert not fleetplan.verify(scenario, fleet=write_fleet(tmp_path, scenario, nodes - 1)).passed


def test_a_bursty_pool_that_passes_with_room_is_not_refused_for_a_short_runs_noise():
    band = {"arrival_cv": 3, "slo": CHAT["slo"] | {"ttft_ms": 600}}
    ((stream, _),), (candidate,) = kinds_of(small_scenario(band, node_types=[ONE], **NO_COVER))

    def worst_share(rps):
        return max(
            t.share for t in replay(candidate.simulated(4, ((stream, rps),))[0], 9, 16).tallies
        )

    rps = next(rps for rps in range(70, 20, -1) if worst_share(rps) < 0.09)
    plan = fleetplan.plan(small_scenario(band | {"peak_rps": rps}, node_types=[ONE], **NO_COVER))
    assert plan.periods[0].nodes == {"one": 4}


@pytest.mark.parametrize(("gpu", "smallest"), [("l40s", 64), ("h100-sxm", 128)])
def test_only_a_slow_gpu_is_tried_with_budgets_under_128(gpu, smallest):
    scenario = small_scenario(engine="vllm", precisions="int4", node_types=[ONE | {"gpu": gpu}])
    assert kinds_of(scenario)[1][0].setups[0].args.max_num_batched_tokens == smallest


def test_a_future_is_priced_on_a_fleet_that_passed_its_replay(monkeypatch):
    """Here every pool is replayed at a fifth more load than the search gave it."""
    replay_pools = deployments.replay_pools

    def harsher(jobs, *rest):
        return replay_pools([(replace(p, load=scaled(p.load, 1.2)), at) for p, at in jobs], *rest)

    futures = [{"name": "base", "probability": 0.5}]
    futures += [{"name": "high", "probability": 0.5, "demand_factor": 5}]
    scenario = small_scenario(node_types=[ONE], futures=futures)
    usual = fleetplan.plan(scenario).risk.futures[1].planned.cost
    monkeypatch.setattr(deployments, "replay_pools", harsher)
    direct = fleetplan.plan(small_scenario({"peak_rps": 100}, node_types=[ONE])).cost.total
    assert usual < fleetplan.plan(scenario).risk.futures[1].planned.cost == pytest.approx(direct)


def test_capacity_keeps_a_band_in_one_precision():
    """An A100 is quickest in INT8, which is slower than FP8 on an H100."""
    held = {"gpus": 1, "holdings": [{"count": 2}]}
    types = [held | {"name": gpu, "gpu": gpu} for gpu in ("h100-sxm", "a100-sxm-80")]
    values = {"node_types": types, "precisions": ["fp8", "int8"], "mix_precisions": True}
    pools = fleetplan.capacity(small_scenario(**values, **NO_COVER)).fleet.pools
    assert len(pools) == 2
    assert len({pool.precision for pool in pools}) == 1


def test_at_the_time_limit_other_precisions_are_given_up_with_true_bounds():
    scenario = small_scenario({"peak_rps": 70}, precisions=["fp8", "fp16", "int4"])
    full = {option.name: option.total for option in fleetplan.plan(scenario).alternatives}
    hurried = fleetplan.plan(scenario, options=fleetplan.Options(time_limit_s=0))
    given_up = [option for option in hurried.alternatives if not option.chosen]
    assert [option.status for option in given_up] == ["unfinished"] * 2
    assert all(0 < option.lower_bound <= full[option.name] for option in given_up)
    assert hurried.cost.lower_bound <= min(full.values())
    assert fleetplan.verify(hurried).passed


def test_a_precision_that_was_given_up_is_planned_if_no_other_works():
    """INT4 looks cheapest until it is simulated: its prompts take too long."""
    band = {"peak_rps": 5, "input_tokens": 4096, "output_tokens": 300}
    slo = {"percentile": 90, "ttft_ms": 120, "tpot_ms": 6}
    scenario = small_scenario(band | {"slo": slo}, precisions=["int4", "fp16", "fp8"])
    hurried = fleetplan.plan(scenario, options=fleetplan.Options(time_limit_s=0))
    assert {pool.precision for pool in hurried.periods[0].pools} == {"fp8"}
