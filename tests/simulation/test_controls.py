"""Each control, from the scenario's key to the replay and the plan.

test_scheduler.py holds the scheduler to the naive one under every mix of them.
"""

import numpy as np
import pytest

import fleetplan
from fleetplan.capacities.candidate import Candidate
from fleetplan.capacities.candidates import Candidates
from fleetplan.catalog import shipped_profile
from fleetplan.replica import step_time
from fleetplan.scenario import periods
from fleetplan.simulation import make_requests, run_open_loop
from naive_ranks import serve_in_stages
from naive_scheduler import toy_server
from replicas import LLAMA_8B, LLAMA_70B, replica_of
from small_fleets import small_scenario, write_fleet

ONE_GPU = [{"name": "one", "gpu": "h100-sxm", "gpus": 1, "price_per_gpu_hour": 3}]
ALONE = {"peak_rps": 0.01, "arrival_cv": 0}  # no request ever meets another
SHORT = {"peak_rps": 10, "input_tokens": 256, "slo": {"percentile": 90, "ttft_ms": 150}}
LONG = {"name": "long", "input_tokens": 8192, "slo": {"percentile": 90, "ttft_ms": 5000}}


@pytest.fixture
def replay(tmp_path):
    """The checks of a pool with nothing down, by band and metric."""

    def run(*bands, replicas=1, pool=None, **values):
        scenario = small_scenario(*bands, resilience="none", **values)
        fleet = write_fleet(tmp_path, scenario, replicas, **pool or {})
        checks = fleetplan.verify(scenario, fleet=fleet).checks
        return {(check.band, check.metric): check for check in checks}

    return run


def planned(*bands, **values):
    scenario = small_scenario(*bands, **{"resilience": "none", "node_types": ONE_GPU} | values)
    return fleetplan.plan(scenario).periods[0]


def server_of(scenario):
    candidates = Candidates(scenario)
    streams = tuple(stream for stream, _ in candidates.traffic.load(periods(scenario)[0]))
    return Candidate(scenario, candidates.configs[0], streams, True).setups[0].simulated.idle


def test_priority_worked_by_hand():
    # Each prompt fills one step of 16.4 ms. The first has begun when the others come.
    requests = make_requests([0, 0.001, 0.002], 64, 1)
    requests["priority"] = [1, 1, 0]
    run_open_loop(toy_server(), 1, requests)
    assert requests["first_token_s"] == pytest.approx([0.0164, 0.0492, 0.0328])


def test_a_cap_on_long_prefills_worked_by_hand():
    # Uncapped, the short prompt waits for ten steps of 64 tokens. Capped, it joins the second.
    # The first is a whole one, since the long prompt is alone then.
    def short_ones_first_token_s(**cap):
        requests = make_requests([0, 0.001], [640, 8], 1)
        return run_open_loop(toy_server(**cap), 1, requests).requests["first_token_s"][1]

    assert short_ones_first_token_s() == pytest.approx(10 * 0.0164 + 0.0108)
    assert short_ones_first_token_s(long_prefill_token_threshold=32) == pytest.approx(
        0.0164 + 0.014
    )


@pytest.mark.parametrize(("version", "steps"), [("0.30", 8), ("0.31", 1)])
def test_newer_vllm_lifts_the_cap_on_long_prefills_for_a_lone_request(version, steps):
    limits = {"max_num_batched_tokens": 2048, "long_prefill_token_threshold": 256}
    server = server_of(small_scenario(LONG, engine={"version": version} | limits))
    assert run_open_loop(server, 1, make_requests([0], 2048, 1)).engines["prefill_steps"] == steps


def test_priority_lets_bands_share_a_replica_and_reaches_the_engine_arguments():
    urgent = SHORT | {"slo": {"percentile": 90, "ttft_ms": 250}}
    plain, ranked = (planned(urgent, LONG | {"peak_rps": 3.6, "priority": n}) for n in (0, 1))
    assert (plain.gpus_used, ranked.gpus_used) == (2, 1)
    assert ranked.pools[0].engine_args.scheduling_policy == "priority"


def test_a_prefill_cap_lets_bands_share_a_replica_and_reaches_the_engine_arguments():
    engine = {"max_num_batched_tokens": 2048, "long_prefill_token_threshold": 512}
    bands = SHORT, LONG | {"peak_rps": 2}
    plain, capped = planned(*bands), planned(*bands, engine=engine)
    assert (plain.gpus_used, capped.gpus_used) == (2, 1)
    assert capped.pools[0].engine_args.long_prefill_token_threshold == 512


def test_routing_by_length_sends_short_prompts_to_gpus_too_slow_for_long_ones():
    cheap = {"name": "cheap", "gpu": "l40s", "gpus": 1, "price_per_gpu_hour": 0.2}
    band = {
        "peak_rps": 100,
        "input_tokens": {"p50": 1000, "p90": 4000, "max": 4000},
        "slo": {"percentile": 95, "ttft_ms": 180},
    }
    values = {"node_types": [*ONE_GPU, cheap]}
    whole = planned(band, **values)
    split = planned(band, **values, routing={"split_at_input_tokens": [1500]})
    assert split.cost.total < whole.cost.total
    ranges = {pool.node_type: pool.input_ranges["chat"] for pool in split.pools}
    assert (ranges["cheap"], ranges["one"][0]) == ((1, 1500), 1501)
    assert sum({c.pool: c.activity.prefill_tokens_per_s for c in split.checks}.values()) == (
        pytest.approx(whole.checks[0].activity.prefill_tokens_per_s, rel=0.03)
    )


def test_round_robin_carries_less_of_uneven_prompts():
    band = {"peak_rps": 64, "input_tokens": {"mean": 2048, "cv": 1, "max": 10_000}}
    in_turn, by_load = planned(band, routing={"policy": "round-robin"}), planned(band)
    assert in_turn.gpus_used == by_load.gpus_used
    assert in_turn.capacity_rps["chat"] < 0.95 * by_load.capacity_rps["chat"]


def test_a_limit_on_long_requests_refuses_as_erlangs_loss_formula_says(replay):
    slo = {"percentile": 50, "e2e_ms": 10_000, "error_rate": 0.1}
    # The formula is for requests that are lost at once, and only this router never retries.
    routing = {"policy": "least-loaded", "long_request_tokens": 2048, "max_long_requests": 1}
    checks = replay({"peak_rps": 2, "slo": slo}, routing=routing)
    added_s = server_of(small_scenario()).time.added_ttft_s
    erlangs = 2 * (checks["chat", "e2e_ms"].value / 1000 - added_s)
    errors = checks["chat", "error_rate"]
    assert errors.value == pytest.approx(erlangs / (1 + erlangs), rel=0.08)
    assert errors.activity.refused_share == pytest.approx(errors.value, abs=1e-4)
    assert errors.activity.goodput_rps == pytest.approx(2 * (1 - errors.value), rel=0.02)
    assert not errors.passed


def test_refusals_are_held_to_the_error_rate_by_the_planner():
    def gpus(error_rate, policy):
        slo = {"percentile": 70, "ttft_ms": 1000, "error_rate": error_rate}
        return planned({"slo": slo}, routing={"max_queued_requests": 1, "policy": policy}).gpus_used

    assert gpus(0.02, "least-loaded") > gpus(0.3, "least-loaded")
    # A real router's retries save most of the requests that are refused at first.
    assert gpus(0.001, "auto") > gpus(0.02, "auto") == gpus(0.3, "least-loaded")


def test_a_prefix_hit_is_not_computed_and_turns_prefix_caching_on(replay):
    cached = {"peak_rps": 60, "prefix_hit_rate": 0.75}
    plain, hit = planned({"peak_rps": 60}), planned(cached)
    assert hit.gpus_used < plain.gpus_used
    assert [verified.pools[0].engine_args.enable_prefix_caching for verified in (plain, hit)] == [
        False,
        True,
    ]
    assert hit.checks[0].activity.prefill_tokens_per_s == pytest.approx(60 * 512, rel=0.02)
    off = {"engine_args": {"enable_prefix_caching": False}}
    assert not replay(cached, replicas=hit.gpus_used, pool=off)["chat", "ttft_ms"].passed


def test_shared_blocks_count_once_and_samples_share_their_prompt(replay):
    band = {"peak_rps": 10, "output_tokens": 64}
    engine = {"max_num_batched_tokens": 2048, "max_num_seqs": 256}
    plain, shared, sampled = (
        replay(band | more, engine=engine)["chat", "ttft_ms"].activity
        for more in ({}, {"shared_prefix_tokens": 1024}, {"samples": 4})
    )
    assert plain.resident_tokens.limit - shared.resident_tokens.limit == 1024
    # Blocks hold 64 tokens, and a reply takes one of its own.
    for activity, each in ((plain, 2048 + 64), (shared, 1024 + 64), (sampled, 2048 / 4 + 64)):
        held = activity.resident_tokens.p50 / activity.active_sequences.p50
        assert held == pytest.approx(each, rel=0.05)
    assert sampled.decode_tokens_per_s == pytest.approx(10 * 4 * 64, rel=0.02)
    assert sampled.prefill_tokens_per_s == pytest.approx(10 * 2048, rel=0.02)


def test_end_to_end_gaps_and_overhead_add_up_for_a_lone_request(replay):
    slo = dict.fromkeys(("ttft_ms", "tpot_ms", "itl_ms", "e2e_ms"), 1000) | {"percentile": 90}
    plain, far = (
        {metric: check.value for (_, metric), check in replay(ALONE | {"slo": slo} | more).items()}
        for more in ({}, {"ttft_overhead_ms": 120})
    )
    assert plain["e2e_ms"] == pytest.approx(plain["ttft_ms"] + 15 * plain["tpot_ms"], rel=1e-3)
    assert plain["itl_ms"] == pytest.approx(plain["tpot_ms"], rel=0.01)
    added = [far[metric] - plain[metric] for metric in ("ttft_ms", "e2e_ms", "tpot_ms", "itl_ms")]
    assert added == pytest.approx([120, 120, 0, 0], abs=0.02)


@pytest.mark.parametrize(
    "tighter",
    [
        {"slo": {"percentile": 90, "ttft_ms": 300, "itl_ms": 10}},
        {"slo": {"percentile": 90, "ttft_ms": 300, "e2e_ms": 250}},
        {"slo": [{"percentile": 90, "ttft_ms": 300}, {"percentile": 50, "ttft_ms": 75}]},
        {"ttft_overhead_ms": 200},
    ],
)
def test_each_further_limit_binds_the_planner(tighter):
    band = {"peak_rps": 38, "slo": {"percentile": 90, "ttft_ms": 300}}
    assert planned(band | tighter).gpus_used > planned(band).gpus_used


def test_goodput_goes_by_the_loosest_limit_of_a_metric(replay):
    slo = [{"percentile": 50, "ttft_ms": 75}, {"percentile": 90, "ttft_ms": 5000}]
    activity = replay({"peak_rps": 10, "slo": slo})["chat", "ttft_ms"].activity
    assert activity.goodput_rps == pytest.approx(10, rel=0.02)


def test_an_overloaded_pool_reports_what_it_does_and_not_what_it_is_offered(replay):
    twice, thrice = (replay({"peak_rps": rps})["chat", "ttft_ms"].activity for rps in (60, 90))
    assert twice.prefill_tokens_per_s == pytest.approx(thrice.prefill_tokens_per_s, rel=0.02)


def test_pipeline_stages_keep_all_reduces_on_the_bridges_and_are_marked_extrapolated():
    nvl = [{"name": "nvl", "gpu": "h100-nvl", "gpus": 4, "price_per_gpu_hour": 3}]
    values = {"node_types": nvl, "headroom": {"performance": "auto"}}
    wide, staged = planned(**values, tp=[4]), planned(**values, tp=[2], pp=[2])
    assert wide.pools[0].limited_by == "interconnect" != staged.pools[0].limited_by
    rps = staged.capacity_rps["chat"]
    assert rps / staged.gpus_used > wide.capacity_rps["chat"] / wide.gpus_used
    # Simulated stage by stage, one replica keeps the band's limits at the rate that is promised.
    time = step_time(replica_of(LLAMA_8B, "fp8", 2, "h100-nvl", pp=2), 2048)
    gaps_s = np.random.default_rng(0).exponential(staged.pools[0].replicas_alive / rps, 400)
    latencies_ms = serve_in_stages(time, 2, 2048, make_requests(gaps_s.cumsum(), 2048, 16))
    assert (np.percentile(latencies_ms, 90, axis=1) < (300, 30)).all()
    assert staged.pools[0].evidence == "extrapolated"
    assert "pipeline stages" in staged.pools[0].missing_evidence


def test_a_pipelines_one_scheduler_has_the_replicas_limits():
    engine = {"max_num_batched_tokens": 2048, "max_num_seqs": 64}
    server = server_of(small_scenario(pp=[2], engine=engine, routing={"max_queued_requests": 10}))
    assert (server.ranks, server.max_num_seqs, server.max_queued_requests) == (2, 64, 10)


@pytest.mark.parametrize(
    ("cause", "band"),
    [
        ("prefill compute", {"peak_rps": 1}),
        ("decode bandwidth", {"input_tokens": 64, "output_tokens": 128}),
        ("queueing", {"slo": {"percentile": 90, "ttft_ms": 90}, "peak_rps": 1}),
        (
            "cache",
            {
                "input_tokens": 30_000,
                "output_tokens": 256,
                "peak_rps": 0.1,
                "slo": {"percentile": 90, "ttft_ms": 20_000},
            },
        ),
    ],
)
def test_a_pool_names_what_it_would_run_out_of(cause, band):
    engine = {"max_num_batched_tokens": 2048, "gpu_memory_utilization": 0.3}
    assert planned(band, engine=engine).pools[0].limited_by == cause


@pytest.mark.parametrize(
    "setting", [{"scheduling_policy": "priority"}, {"long_prefill_token_threshold": 512}]
)
def test_a_fleets_setting_that_the_engine_lacks_is_refused_by_name(replay, setting):
    with pytest.raises(fleetplan.InputError, match=r"trtllm has no (priority|long prefill)"):
        replay(engine="trtllm", pool={"engine_args": setting})


def test_an_error_rate_that_a_percentile_overrules_is_pointed_out():
    slo = {"percentile": 90, "ttft_ms": 300, "error_rate": 0.2}
    warnings = fleetplan.plan(small_scenario({"slo": slo})).warnings
    assert any("a refused request also misses the p90 TTFT" in warning for warning in warnings)


def test_a_pipeline_holds_a_shared_prefix_once():
    values = {"pp": [2], "engine": {"max_num_batched_tokens": 2048, "max_model_len": 4096}}
    scenarios = (small_scenario({"shared_prefix_tokens": n}, **values) for n in (0, 128))
    whole, less = map(server_of, scenarios)
    assert whole.tokens_in(whole.kv_blocks - less.kv_blocks) == 128


def test_a_plan_adds_to_the_ttft_of_a_large_expert_model_alone():
    def added_ms(model, performance):
        node = {"name": "h200", "gpu": "h200", "gpus": 8, "price_per_gpu_hour": 3}
        values = {"model": model, "tp": [8], "precisions": ["fp8"], "node_types": [node]}
        server = server_of(small_scenario(**values, headroom={"performance": performance}))
        return 1000 * server.time.added_ttft_s - shipped_profile("vllm").timing.request_ms

    assert added_ms("DeepSeek-R1", "auto") == pytest.approx(200)
    assert added_ms("DeepSeek-R1", 0.1) == added_ms(LLAMA_70B, "auto") == pytest.approx(0)
