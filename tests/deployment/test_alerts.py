"""The exported alert rules, run by Prometheus' own `promtool` on made-up series."""

import json
import math
import re
import subprocess
from pathlib import Path

import pytest
import yaml

import fleetplan
from fleetplan.deployment.alerts import alert_rules, unwatched
from fleetplan.deployment.rollout import Rollout
from fleetplan.loading import revise_scenario
from fleetplan.plans.fleet import Throughput
from made_plans import changed
from real_parts import program
from small_fleets import small_scenario

MINUTES = 65  # Every alert has waited long enough by then.
# Each engine's names and default edges near these limits, as its source has them.
VLLM = {
    "requests": "vllm:request_success_total",
    "prompts": ["vllm:request_prompt_tokens_sum", "vllm:prompt_tokens_total"],
    "replies": "vllm:request_generation_tokens_sum",
    "cached": "vllm:prompt_tokens_cached_total",
    "ttft": ("vllm:time_to_first_token_seconds", [0.1, 0.25, 0.5, 0.75, 1.0]),
    "gap": ("vllm:request_time_per_output_token_seconds", [0.01, 0.025, 0.05]),
}
SGLANG = {
    "requests": "sglang:num_requests_total",
    "prompts": ["sglang:prompt_tokens_total"],
    "replies": "sglang:generation_tokens_total",
    "cached": "sglang:cached_tokens_total",
    "ttft": ("sglang:time_to_first_token_seconds", [0.1, 0.2, 0.4, 0.6]),
    "gap": ("sglang:inter_token_latency_seconds", [0.02, 0.03, 0.04]),
}
TRTLLM = {
    "requests": "request_success_total",
    "ttft": ("time_to_first_token_seconds", VLLM["ttft"][1]),
    "gap": ("time_per_output_token_seconds", VLLM["gap"][1]),
}
PREFIXED = {"requests": "trtllm_request_success_total"}
PREFIXED |= {key: (f"trtllm_{TRTLLM[key][0]}", TRTLLM[key][1]) for key in ("ttft", "gap")}
CHAT = {"prefix_hit_rate": 0.5, "ttft_overhead_ms": 20, "peak_rps": 100}


@pytest.fixture(scope="module")
def chat():
    """One pool: 100 requests a second of 2,048 tokens, p90 TTFT 280 ms in the engine, TPOT 30."""
    return fleetplan.plan(small_scenario(CHAT))


@pytest.fixture(scope="module")
def shared():
    """One pool for a quick band at 5 requests a second, and a patient one at 1."""
    bulk = {"name": "bulk", "peak_rps": 1, "input_tokens": 4000}
    bulk["slo"] = {"percentile": 90, "e2e_ms": 60_000}
    quick = {"peak_rps": 5, "input_tokens": 400, "slo": {"percentile": 90, "ttft_ms": 500}}
    plan = fleetplan.plan(small_scenario(quick, bulk))
    assert len(plan.periods[0].pools) == 1
    return plan


def revised(plan, *overrides):
    return plan.model_copy(update={"scenario": revise_scenario(plan.scenario, overrides)})


def counter(name, labels, per_s):
    return {"series": f"{name}{{{labels}}}", "values": f"0+{per_s * 60:f}x{MINUTES}"}


def histogram(name, labels, edges, shares, rps):
    """`shares` is the share of requests at each latency."""
    for edge in [*edges, math.inf]:
        within = sum(share for seconds, share in shares.items() if seconds <= edge)
        le = "+Inf" if edge == math.inf else edge
        yield counter(f"{name}_bucket", f'{labels}, le="{le}"', within * rps)
    yield counter(f"{name}_count", labels, rps)
    yield counter(f"{name}_sum", labels, rps * sum(s * share for s, share in shares.items()))


def fleet(plan, names=VLLM, *, down=0, gone=0, routers=2, added_edges=(0.28, 0.03), **traffic):
    """The series of a pool at its planned peak, but for what is given."""
    [pool] = plan.periods[0].pools
    slug = Rollout.of(plan, None).pool_slugs[pool.name]
    usual = {"rps": 100, "prompt": 2048, "reply": 16, "hits": 0.5, "refused": 0, "too_long": 0}
    traffic = usual | {"ttft": {0.1: 1}, "gap": {0.02: 1}} | traffic
    alive = pool.replicas - down - gone
    for number in range(pool.replicas - gone):
        labels = f'fleetplan_pool="{slug}", instance="pod-{number}"'
        yield {"series": f"up{{{labels}}}", "values": f"{int(number < alive)}+0x{MINUTES}"}
        if number < alive and names:
            yield from replica(names, labels, traffic["rps"] / alive, traffic, added_edges)
    for number in range(routers):
        labels = f'fleetplan_router="{slug}", instance="router-{number}"'
        yield {"series": f"up{{{labels}}}", "values": f"1+0x{MINUTES}"}
        yield counter("vllm_router_requests_total", labels, traffic["rps"] / routers)
        if rps := traffic["refused"] / routers:
            yield counter("vllm_router_retries_exhausted_total", labels, rps)
        if rps := traffic["too_long"] / routers:
            labels += ', error_type="non_retryable_error"'
            yield counter("vllm_router_request_errors_total", labels, rps)


def replica(names, labels, rps, traffic, added_edges):
    yield counter(names["requests"], labels, rps)
    for key in ("ttft", "gap"):
        name, edges = names[key]
        yield from histogram(name, labels, sorted({*edges, *added_edges}), traffic[key], rps)
    if "prompts" in names:
        yield from (counter(name, labels, rps * traffic["prompt"]) for name in names["prompts"])
        yield counter(names["replies"], labels, rps * traffic["reply"])
        if traffic["hits"]:
            yield counter(names["cached"], labels, rps * traffic["prompt"] * traffic["hits"])


def rules_of(plan):
    return alert_rules(Rollout.of(plan, None))


def gaps_of(plan):
    return "; ".join(unwatched(Rollout.of(plan, None)))


def run(folder, *words):
    done = subprocess.run(
        [program("promtool"), *words], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def promtool(folder, plan, tests):
    (folder / "alerts.yaml").write_text(rules_of(plan), encoding="utf-8")
    document = {"rule_files": ["alerts.yaml"], "evaluation_interval": "5m", "tests": tests}
    (folder / "test.yaml").write_text(json.dumps(document), encoding="utf-8")
    run(folder, "check", "rules", "--lint-fatal", "alerts.yaml")
    run(folder, "test", "rules", "test.yaml")


def assert_fires(folder, plan, cases):
    """Each case is its series, and then all the alerts that fire on them."""

    def expectation(fired):
        samples = [{"labels": f'{{alertname="Fleetplan{n}"}}', "value": 1} for n in fired]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {"expr": query, "eval_time": f"{MINUTES}m", "exp_samples": samples}

    tests = [
        {"name": name, "input_series": list(series), "promql_expr_test": [expectation(fired)]}
        | {"interval": "1m"}
        for name, (series, *fired) in cases.items()
    ]
    promtool(folder, plan, tests)


def test_each_alert_fires_on_its_own_fault_and_on_no_other(chat, tmp_path):
    [pool] = chat.periods[0].pools
    spare = pool.replicas - pool.replicas_alive
    cases = {
        "at the peak": (fleet(chat),),
        "idle": (fleet(chat, rps=0),),
        "within chance": (fleet(chat, rps=101),),
        "more demand": (fleet(chat, rps=103), "DemandAbovePlan"),
        "refused demand": (fleet(chat, refused=5), "DemandAbovePlan"),
        "many refused": (fleet(chat, rps=50, refused=6), "RequestsRefused"),
        "beyond the context": (fleet(chat, rps=50, too_long=6), "RequestsRefused"),
        "few refused": (fleet(chat, rps=50, too_long=5),),
        "one down": (fleet(chat, down=1), "CoverLost"),
        "a node gone": (fleet(chat, gone=spare), "CoverLost"),
        "more gone": (fleet(chat, gone=spare + 1), "CoverLost", "TooFewReplicas"),
        "a router gone": (fleet(chat, routers=1), "RouterCoverLost"),
        "no series": ([], "CoverLost", "TooFewReplicas", "RouterCoverLost", "NoRouter"),
        "no metrics": (fleet(chat, None), "MetricsMissing"),
        "a little longer": (fleet(chat, prompt=2200, reply=17),),
        "longer prompts": (fleet(chat, rps=10, prompt=2300), "PromptsLongerThanPlanned"),
        "longer replies": (fleet(chat, reply=18), "RepliesLongerThanPlanned"),
        "a few long prompts": (fleet(chat, rps=0.01, prompt=3000),),
        "whole blocks": (fleet(chat, hits=0.45),),
        "fewer hits": (fleet(chat, hits=0.4), "PrefixHitsBelowPlan"),
        "just inside": (fleet(chat, ttft={0.279: 0.91, 9: 0.09}, gap={0.029: 1}),),
        "with the overhead": (fleet(chat, ttft={0.1: 0.89, 0.29: 0.11}), "LimitMissed"),
        "slow streams": (fleet(chat, gap={0.02: 0.89, 0.031: 0.11}), "LimitMissed"),
        "a few misses": (fleet(chat, rps=0.02, ttft={9: 1}),),
        "usual buckets": (fleet(chat, added_edges=(), ttft={0.27: 1}),),
        "beyond them": (fleet(chat, added_edges=(), ttft={0.1: 0.8, 0.6: 0.2}), "LimitMissed"),
    }
    assert_fires(tmp_path, chat, cases)


def test_a_limit_inside_a_bucket_is_judged_at_the_next_edge_and_by_the_mean(chat, tmp_path):
    old = revised(chat, "engine.version='0.31.0'")
    cases = {
        # Interpolation would put this p90 at 475 ms.
        "inside": (fleet(old, added_edges=(), ttft={0.26: 1}),),
        "beyond the edge": (fleet(old, added_edges=(), ttft={0.1: 0.8, 0.6: 0.2}), "LimitMissed"),
        "a slow mean": (fleet(old, added_edges=(), gap={0.035: 1}), "LimitMissed"),
    }
    assert_fires(tmp_path, old, cases)
    assert "TTFT limit of 280 ms that stays under the next bucket" in gaps_of(old)


def test_a_shared_pool_does_not_blame_one_band_for_anothers_requests(shared, tmp_path):
    def mix(quick, bulk, late=0, prompt=400):
        rps, slow = quick + bulk, bulk + late
        mean = (quick * prompt + bulk * 4000) / rps
        ttft = {0.1: 1 - slow / rps, 5: slow / rps}
        return fleet(shared, rps=rps, prompt=mean, ttft=ttft)

    cases = {
        "both at their peaks": (mix(5, 1),),
        "only the patient band": (mix(0, 1),),
        "the quick band is late": (mix(5, 1, late=1), "LimitMissed"),
        "its prompts have grown": (mix(5, 1, prompt=900), "PromptsLongerThanPlanned"),
    }
    assert_fires(tmp_path, shared, cases)
    files = fleetplan.export(shared).files
    assert files["alerts.yaml"] == rules_of(shared)
    assert "fewer than the requests of bulk at its peak" in files["README.md"]


def test_a_band_whose_other_limits_make_it_quick_hides_no_slow_reply(shared, tmp_path):
    """A first token in 500 ms and 16 more at 30 ms end far inside the patient band's 60 s."""
    plan = revised(shared, "bands.chat.slo={percentile: 99, ttft_ms: 500, tpot_ms: 30}")
    names = VLLM | {"ttft": ("vllm:e2e_request_latency_seconds", [50.0, 60.0])}
    usual = {"names": names, "rps": 6, "prompt": 1000}
    cases = {
        # Of 6 requests a second, 2% of the quick 5 and 10% of the patient one make 3.3%.
        "within the allowance": (fleet(plan, **usual, ttft={1: 0.967, 70: 0.033}),),
        "beyond it": (fleet(plan, **usual, ttft={1: 0.96, 70: 0.04}), "LimitMissed"),
    }
    assert_fires(tmp_path, plan, cases)


def test_a_loose_band_lends_its_allowance_to_no_other(shared, tmp_path):
    """The quick band may have 0.05 errors a second, and the patient one 0.1."""
    plan = revised(shared, "bands.chat.slo={percentile: 99, ttft_ms: 500}")

    def errors(rps, refused):
        return fleet(plan, rps=rps - refused, prompt=400, refused=refused)

    cases = {
        "each at its allowance": (errors(6, 0.149),),
        "the patient band alone": (errors(1, 0.099),),
        "more than both allow": (errors(6, 0.2), "RequestsRefused"),
        "more than the loosest allows": (errors(0.5, 0.06), "RequestsRefused"),
    }
    assert_fires(tmp_path, plan, cases)
    assert "for up to 3% of chat or 15% of bulk" in gaps_of(plan)


def test_a_small_band_whose_misses_can_hide_is_named(shared):
    """A tenth of all 6 requests a second is 60% of the patient band."""
    plan = revised(shared, "bands.bulk.slo={percentile: 90, ttft_ms: 2500}")
    assert "TTFT limit of 2,500 ms by up to 60% of bulk" in gaps_of(plan)


def test_sglang_is_watched_by_its_own_names(chat, tmp_path):
    plan = revised(chat, "engine.name=sglang")
    cases = {
        "at the peak": (fleet(plan, SGLANG),),
        "more demand": (fleet(plan, SGLANG, rps=110), "DemandAbovePlan"),
        "longer prompts": (fleet(plan, SGLANG, prompt=2300), "PromptsLongerThanPlanned"),
        "no hit yet, so no counter": (fleet(plan, SGLANG, hits=0), "PrefixHitsBelowPlan"),
        "late": (fleet(plan, SGLANG, ttft={0.1: 0.89, 0.29: 0.11}), "LimitMissed"),
        "uneven gaps": (fleet(plan, SGLANG, gap={0.01: 0.8, 0.08: 0.2}),),
        "slow gaps": (fleet(plan, SGLANG, gap={0.032: 1}), "LimitMissed"),
    }
    assert_fires(tmp_path, plan, cases)


def test_tensorrt_llm_is_watched_with_or_without_its_prefix(chat, tmp_path):
    plan, cases = revised(chat, "engine.name=trtllm"), {}
    for names in (TRTLLM, PREFIXED):
        name, unsplit = names["requests"], {"names": names, "added_edges": ()}
        cases[f"{name} at the peak"] = (fleet(plan, **unsplit),)
        cases[f"{name} above it"] = fleet(plan, **unsplit, rps=110), "DemandAbovePlan"
        cases[f"{name} late"] = fleet(plan, **unsplit, ttft={0.1: 0.8, 0.6: 0.2}), "LimitMissed"
    assert_fires(tmp_path, plan, cases)
    assert "the lengths of prompts and replies" in gaps_of(plan)


def test_a_name_with_braces_and_quotes_stays_text(tmp_path):
    name = '{{{ $value }} "} or up{'
    plan = fleetplan.plan(small_scenario({"name": name}))
    [pool], [group] = plan.periods[0].pools, yaml.safe_load(rules_of(plan))["groups"]
    [rule] = [rule for rule in group["rules"] if rule["alert"] == "FleetplanCoverLost"]
    said = rule["annotations"] | {"summary": f"{pool.name} has lost its cover"}
    expected = {"exp_labels": rule["labels"], "exp_annotations": said}
    test = {"eval_time": "10m", "alertname": "FleetplanCoverLost", "exp_alerts": [expected]}
    assert name in pool.name
    promtool(tmp_path, plan, [{"interval": "1m", "input_series": [], "alert_rule_test": [test]}])


def test_a_small_fall_in_a_high_hit_rate_is_an_alert(chat, tmp_path):
    """From 95% to 90%, the tokens to compute double."""
    plan = revised(chat, "bands.chat.prefix_hit_rate=0.95")
    cases = {
        "whole blocks": (fleet(plan, hits=0.92),),
        "fewer": (fleet(plan, hits=0.9), "PrefixHitsBelowPlan"),
    }
    assert_fires(tmp_path, plan, cases)


def test_nodes_set_aside_for_upgrades_are_no_loss_of_cover(tmp_path):
    plan = fleetplan.plan(small_scenario(CHAT, resilience={"upgrade_nodes": 1}))
    cases = {"a node": (fleet(plan, gone=2),), "more": (fleet(plan, gone=3), "CoverLost")}
    assert_fires(tmp_path, plan, cases)


def test_users_may_send_as_fast_as_they_did_in_the_simulation(chat, tmp_path):
    """That is faster than the 100 requests a second which their limits promise them."""
    [period] = chat.periods
    users = Throughput(users=300, requests_per_s=140, promised_requests_per_s=100, in_flight=20)
    checks = (*period.checks, period.checks[0].model_copy(update={"users": users}))
    plan = chat.model_copy(update={"periods": (period.model_copy(update={"checks": checks}),)})
    cases = {"quick": (fleet(plan, rps=140),), "more": (fleet(plan, rps=145), "DemandAbovePlan")}
    assert_fires(tmp_path, plan, cases)


def test_a_logs_own_busiest_minute_and_longest_hour_are_no_alert(tmp_path):
    """An hour of 500 tokens every other second, and then half an hour of 2,000 every second."""
    rows = [f"{second},500,16" for second in range(0, 3600, 2)]
    rows += [f"{second},2000,16" for second in range(3600, 5400)]
    (tmp_path / "log.csv").write_text("\n".join(["time_s,input_tokens,output_tokens", *rows]))
    trace = {"file": str(tmp_path / "log.csv"), "tick_s": 0, "time_column": "time_s"}
    band = {"name": "chat", "trace": trace, "slo": {"percentile": 90, "ttft_ms": 500}}
    plan = fleetplan.plan(small_scenario(), [f"bands.chat={json.dumps(band)}"])
    cases = {
        "its peak": (fleet(plan, rps=1, prompt=2000),),
        "busier": (fleet(plan, rps=1.3, prompt=2000), "DemandAbovePlan"),
        "longer": (fleet(plan, rps=1, prompt=2400), "PromptsLongerThanPlanned"),
    }
    assert_fires(tmp_path, plan, cases)


def test_the_manuals_scrape_job_finds_the_exported_pods(shared, tmp_path):
    """Debian's Prometheus has no discovery for Kubernetes, so its labels are made up here."""
    page = (Path(__file__).parents[2] / "docs" / "alerts.md").read_text(encoding="utf-8")
    [job] = yaml.safe_load(page.split("```yaml")[1].partition("```")[0])["scrape_configs"]
    objects = yaml.safe_load_all(fleetplan.export(shared).files["kubernetes.yaml"])
    pods = [
        manifest["spec"]["template"]["metadata"]
        for manifest in objects
        if manifest["kind"] == "Deployment"
    ]
    del job["kubernetes_sd_configs"]
    job["static_configs"] = [{"targets": ["127.0.0.1"], "labels": discovered(p)} for p in pods]
    (tmp_path / "job.yaml").write_text(json.dumps({"scrape_configs": [job]}))
    said = run(tmp_path, "check", "service-discovery", "--timeout=1s", "job.yaml", "fleetplan")
    keys = "fleetplan_pool", "fleetplan_router", "instance"
    found = {tuple(map(target["labels"].get, keys)) for target in json.loads(said)}
    [slug] = Rollout.of(shared, None).pool_slugs.values()
    assert found == {(slug, None, "127.0.0.1:8000"), (None, slug, "127.0.0.1:29000")}


def discovered(pod):
    labels = {"__meta_kubernetes_pod_ip": "127.0.0.1"}
    for kind in ("label", "annotation"):
        for key, value in pod.get(f"{kind}s", {}).items():
            labels[f"__meta_kubernetes_pod_{kind}_{re.sub('[^a-z]', '_', key)}"] = value
    return labels


def test_an_alert_fires_when_fewer_drafts_are_accepted_than_planned(chat, tmp_path):
    speculative = {"method": "eagle3", "draft_tokens": 3, "acceptance_length": 2.5}
    [period], [pool] = chat.periods, chat.periods[0].pools
    pool = changed(pool, engine_args=changed(pool.engine_args, num_speculative_tokens=3))
    plan = revised(chat, f"engine.speculative={json.dumps(speculative)}")
    plan = changed(plan, periods=[changed(period, pools=[pool])])
    labels = f'fleetplan_pool="{Rollout.of(plan, None).pool_slugs[pool.name]}"'

    def yielding(length, rps=100):
        yield from fleet(plan, rps=rps)
        yield counter("vllm:inter_token_latency_seconds_count", labels, 6 * rps)
        yield counter("vllm:spec_decode_num_accepted_tokens_total", labels, 6 * rps * (length - 1))

    cases = {
        "as planned": (yielding(2.45),),
        "fewer": (yielding(2.3), "AcceptanceBelowPlan"),
        "idle": (yielding(1, rps=0),),
    }
    assert_fires(tmp_path, plan, cases)
