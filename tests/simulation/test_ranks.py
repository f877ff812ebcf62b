"""One engine stands for a replica's data-parallel ranks. These compare it with true lock step."""

import numpy as np
import pytest

from fleetplan.replica import fit_memory, step_time
from fleetplan.simulation import build_server, make_requests, run_open_loop
from fleetplan.simulation.ceiling import Ceiling, mean_work
from naive_ranks import serve_in_lock_step, serve_in_stages
from replicas import LLAMA_70B, replica_of


def ranks_of(tp, budget, cache_share=1.0):
    settings = {"max_num_batched_tokens": budget, "max_num_seqs": 128}
    replica = replica_of("DeepSeek-R1", "fp8", tp, ep=16, fabric="infiniband", **settings)
    server = build_server(replica, fit_memory(replica, 16_000), budget, 128)
    return server._replace(schedules_ahead=False, kv_blocks=int(server.kv_blocks * cache_share))


def traffic(rps, count=300, prompt=1200):
    random = np.random.default_rng(0)
    prompts = np.clip(random.gamma(1.5, prompt / 1.5, count), 1, 15_000)
    arrival_s = np.cumsum(random.exponential(1 / rps, count))
    return make_requests(arrival_s, prompts, 2 + random.gamma(4, 20, count))


def ratios_to_lock_step(server, requests):
    """Of mean and p95 TTFT, and of mean and p95 TPOT."""
    run = run_open_loop(server, 1, requests.copy())
    pairs = zip((run.ttft_ms, run.tpot_ms), serve_in_lock_step(server, requests), strict=True)
    return [
        ratio
        for simulated_ms, true in pairs
        for ratio in (
            simulated_ms.mean() / true.mean(),
            np.percentile(simulated_ms, 95) / np.percentile(true, 95),
        )
    ]


@pytest.mark.parametrize(
    ("tp", "budget", "rps"), [(1, 2048, 4), (1, 2048, 20), (1, 256, 15), (4, 2048, 12)]
)
def test_latencies_are_those_of_ranks_in_lock_step(tp, budget, rps):
    ratios = ratios_to_lock_step(ranks_of(tp, budget), traffic(rps))
    assert 0.92 < min(ratios) <= max(ratios) < 1.2


def test_a_full_cache_is_not_flattered_by_being_pooled():
    server, requests = ranks_of(2, 2048, cache_share=0.03), traffic(12)
    roomy = serve_in_lock_step(ranks_of(2, 2048), requests)[0]
    assert serve_in_lock_step(server, requests)[0].mean() > 1.2 * roomy.mean()
    assert min(ratios_to_lock_step(server, requests)[:2]) > 1


def test_a_lone_prompt_gains_nothing_from_the_idle_ranks():
    server, requests = ranks_of(1, 1024), make_requests(np.zeros(1), 10_000, 20)
    assert ratios_to_lock_step(server, requests) == pytest.approx([1] * 4, rel=0.005)


@pytest.mark.parametrize("budget", [256, 2048])
def test_the_ceiling_bounds_both_at_saturation(budget):
    server, requests = ranks_of(1, budget), traffic(10_000, count=600)
    most_rps = Ceiling([server]).most_rps(mean_work(requests, 0))
    ttft_ms, tpot_ms = serve_in_lock_step(server, requests)
    true_s = (ttft_ms + tpot_ms * (requests["output_tokens"] - 1)).max() / 1000
    own_s = run_open_loop(server, 1, requests.copy()).requests["finished_s"].max()
    assert most_rps / 4 < len(requests) / max(true_s, own_s)
    assert len(requests) / min(true_s, own_s) < most_rps


def ratios_to_stages(replica, budget, requests):
    """Of mean and p99 TTFT, and of mean and p99 TPOT."""
    server = build_server(replica, fit_memory(replica, 16_000), budget, 512)
    run = run_open_loop(server._replace(schedules_ahead=False), 1, requests.copy())
    staged = serve_in_stages(step_time(replica, budget), replica.pp, budget, requests)
    return [
        ratio
        for simulated_ms, true in zip((run.ttft_ms, run.tpot_ms), staged, strict=True)
        for ratio in (
            simulated_ms.mean() / true.mean(),
            np.percentile(simulated_ms, 99) / np.percentile(true, 99),
        )
    ]


@pytest.mark.parametrize("rps", [1, 4])
def test_a_prefill_holds_up_every_batch_of_a_pipeline_across_nodes(rps):
    replica = replica_of("Llama-3.1-405B-Instruct", "fp16", 8, pp=2, fabric="infiniband")
    mean_ttft, _, mean_tpot, _ = ratios_to_stages(replica, 2048, traffic(rps))
    assert 1 < mean_ttft < 1.3 and 1 < mean_tpot < 1.3


@pytest.mark.parametrize(
    ("pp", "budget", "rps"), [(2, 2048, 3), (2, 8192, 9), (4, 2048, 16), (4, 8192, 16)]
)
def test_a_pipeline_in_one_node_is_no_quicker_than_its_stages(pp, budget, rps):
    """With a large budget the work gathers in one batch, and the other stages stand idle."""
    ratios = ratios_to_stages(replica_of(LLAMA_70B, "fp8", 2, pp=pp), budget, traffic(rps))
    assert 0.99 < min(ratios) <= max(ratios) < 1.7


def test_short_prompts_near_saturation_are_not_flattered_in_four_stages():
    replica = replica_of(LLAMA_70B, "fp8", 2, pp=4)
    assert min(ratios_to_stages(replica, 8192, traffic(35, prompt=200))) > 1
