"""With no option given, a fleet is not too small and a verdict is not false."""

import json
from pathlib import Path

import pytest

import fleetplan
from day_cases import (
    HOURS,
    OFFICE,
    band,
    day_scenario,
    hourly,
    nodes_by_hour,
    planned_day,
    quarterly,
    waiting,
)
from drafting_fleets import drafting_scenario
from fleetplan.calibration.predictions import predict_file
from fleetplan.catalog.model import Quantization
from fleetplan.replica import fit_memory
from fleetplan.reports.first_page import first_page
from fleetplan.reports.risks import risks_of
from made_fleets import of_pools
from made_plans import changed
from replicas import replica_of
from small_fleets import small_scenario, write_fleet

BUY = {"name": "buy", "kind": "buy", "purchase_price_per_node": "30k", "life_years": 4}
SECONDS_A_DAY = 86_400
SLOW_START = {"lose": "none"}
DAY = band("day", peak_rps=100, profile=[10] * 12 + [2] * 12)


@pytest.mark.parametrize("peak_rps", [50, 102])
def test_capacity_is_no_more_than_was_measured(tmp_path, peak_rps):
    scenario = day_scenario([band("chat", peak_rps=peak_rps)], quarterly(1))
    result = fleetplan.capacity(scenario, fleet=write_fleet(tmp_path, scenario, 10))
    assert 99 <= result.healthy.rps["chat"] <= 100


@pytest.mark.parametrize(
    ("site", "node", "fault"),
    [
        ({"max_nodes": 4, "max_kw": 6, "racks": 2, "max_kw_per_rack": 2}, {}, None),
        ({"max_nodes": 3}, {}, "site.max_nodes is 3, and the fleet needs 4"),
        ({"max_kw": 5}, {}, "site.max_kw is 5, and the fleet needs 6"),
        ({"racks": 1, "max_kw_per_rack": 3}, {}, "site.racks is 1, and the fleet needs 2"),
        ({}, {"max_nodes": 3}, "node_types.sxm.max_nodes is 3, and the fleet needs 4"),
        ({"max_nodes": 3}, {"offers": [BUY, quarterly(1, max_nodes=1)]}, None),
    ],
)
def test_a_written_fleet_is_held_to_the_site(tmp_path, site, node, fault):
    """Four nodes of 1 kW, at a PUE of 1.5."""
    chat, site = band("chat", peak_rps=10), site | {"pue": 1.5}
    scenario = day_scenario([chat], BUY, node=node | {"power_kw": 1}, site=site)
    result = fleetplan.verify(scenario, fleet=write_fleet(tmp_path, scenario, 4))
    assert (result.passed, result.faults) == (not fault, (fault,) if fault else ())


@pytest.mark.parametrize(("utc_hour", "passes"), [(2, True), (14, False)])
def test_a_log_is_replayed_on_the_fleet_of_its_own_hours(tmp_path, utc_hour, passes):
    """In Tokyo those are 11:00, with four replicas, and 23:00, with one."""
    chat = band("chat", peak_rps=40, profile=[1] * 8 + [4] * 8 + [1] * 8)
    plan = planned_day([chat], hourly(3), day={"time_zone": "Asia/Tokyo"})
    start_s = 20_000 * SECONDS_A_DAY + utc_hour * 3600
    rows = "".join(f"{start_s + n / 30},2048,16\n" for n in range(3000))
    (log := tmp_path / "log.csv").write_text(f"timestamp,input_tokens,output_tokens\n{rows}")
    assert fleetplan.verify(plan, trace=log).passed == passes


def test_work_that_a_log_brings_at_the_peak_waits_in_its_queue(tmp_path):
    chat = band("chat", peak_rps=40, profile=OFFICE, edges={"max_input_tokens": 2048})
    batch = waiting("batch", 5, 24, input_tokens=2100, edges={"min_input_tokens": 2049})
    plan = planned_day([chat, batch], quarterly(1))
    start_s = 20_000 * SECONDS_A_DAY + 10 * 3600
    rows = "".join(f"{start_s + n / 30},{2048 if n % 4 else 2100},16\n" for n in range(3000))
    (log := tmp_path / "log.csv").write_text(f"timestamp,input_tokens,output_tokens\n{rows}")
    result = fleetplan.verify(plan, trace=log)
    assert result.passed and any("batch is not replayed" in note for note in result.notes)


@pytest.mark.parametrize("path", ["/models/eagle", "/drafters/eagle", "./eagle"])
def test_a_drafter_on_a_path_is_mounted_where_the_engine_reads_it(path):
    values = {"precisions": [{"name": "fp8", "checkpoint": "/models/fp8"}]}
    scenario = drafting_scenario({"peak_rps": 1}, draft_tokens=3, checkpoint=path, values=values)
    [deployment] = of_pools(fleetplan.plan(scenario), "Deployment")
    pod = deployment["spec"]["template"]["spec"]
    [container] = pod["containers"]
    mounts = {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}
    claims = [volume["name"] for volume in pod["volumes"] if "persistentVolumeClaim" in volume]
    assert f'"{path}"' in " ".join(container["args"])
    assert (
        sorted({mounts["/models/fp8"], mounts[str(Path(container["workingDir"], path))]}) == claims
    )


def test_a_model_that_runs_as_it_is_published_has_no_untested_quality():
    plan = planned_day([band("chat", peak_rps=10)], quarterly(1))
    native = changed(plan.scenario.model, quantization=Quantization(weights="fp8"))
    as_published = changed(plan, scenario=plan.scenario.model_copy(update={"model": native}))
    assert ["quality" in str(risks_of(each)) for each in (plan, as_published)] == [True, False]


def test_an_unreachable_ttft_names_what_is_added_for_an_expert_model():
    node = {"name": "hgx", "gpu": "h200-sxm", "gpus": 8, "price_per_gpu_hour": 3}
    values = {"model": "Qwen/Qwen3-235B-A22B-FP8", "tp": [4], "headroom": {}}
    scenario = small_scenario({"slo": {"ttft_ms": 200}}, node_types=[node], **values)
    assert "200 ms added" in fleetplan.plan(scenario).reasons[0]


@pytest.mark.parametrize(
    ("table", "marks"),
    [
        ("serving.csv", ("mlperf", "h100-sxm,trtllm", ",2,rate,")),
        ("serving-modern.csv", ("gpustack", "DeepSeek-R1", "vllm", "offline", ",219")),
    ],
)
def test_the_margin_covers_published_runs_with_large_batches(public_data, tmp_path, table, marks):
    heading, *lines = (public_data / "measurements" / table).read_text().splitlines()
    runs = [line for line in lines if all(mark in line for mark in marks)]
    (path := tmp_path / table).write_text("\n".join([heading, *runs]))
    for row in predict_file(path).rows:
        metric = "tpot_p99_ms" if row.point.load_kind == "rate" else "tpot_mean_ms"
        assert getattr(row.safe, metric) >= row.point.measured(metric)
        assert row.margin.evidence == "extrapolated"
    assert runs


def short_pools(plan):
    return [words for words in fleetplan.export(plan, replicas=1).warnings if "as few as" in words]


@pytest.mark.parametrize(
    ("profile", "nodes"), [([1] * 12 + [8] * 12, 18), ([1] * 13 + [8] * 10 + [1], 11)]
)
def test_no_pool_is_short_while_gpus_pass_to_another(profile, nodes):
    """Eight replicas must have loaded by noon, while ten still serve; unless an hour is quiet."""
    night = band("night", peak_rps=80, profile=profile)
    plan = planned_day([DAY, night], quarterly(1), resilience=SLOW_START)
    assert plan.periods[0].nodes == {"sxm": nodes}
    assert (plan.warnings, short_pools(plan)) == ((), [])
    assert bool(plan.candidates.restrictions) == (nodes > 11)


def test_hourly_nodes_cover_only_the_hours_next_to_a_handover():
    night = band("night", peak_rps=80, profile=[1] * 12 + [8] * 12)
    plan = planned_day([DAY, night], quarterly(1), hourly(1.5), resilience=SLOW_START)
    assert sorted(nodes_by_hour(plan.periods[0])[:24]) == [10] * 12 + [11] * 10 + [18] * 2
    assert (plan.warnings, short_pools(plan)) == ((), [])
    assert "switch between kinds of traffic" in first_page(plan).service
    assert fleetplan.explain(plan).growth.on_the_same_nodes == 0


def test_peaks_in_a_shared_pool_do_not_add_for_the_handover_of_two_others():
    """The measured bands cannot share a pool, and together need 3 nodes, or 4 at the change."""
    halves = {"day": [2] * 12 + [1] * 12, "night": [1] * 12 + [2] * 12}
    shared = [{"name": name, "peak_rps": 100, "profile": half} for name, half in halves.items()]
    apart = [band(f"{name}-apart", peak_rps=20, profile=half) for name, half in halves.items()]
    alone, beside = (
        planned_day(bands, quarterly(1), resilience=SLOW_START).periods[0].nodes["sxm"]
        for bands in (shared, shared + apart)
    )
    assert beside == alone + 4


def test_a_handover_covers_an_hour_that_a_mean_has_raised():
    """The mean draws the day's last hour from 50 to 80, and its night from 0 to 60."""
    day = band("day", peak_rps=100, mean_rps=80, profile=[10] * 11 + [5] + [0] * 11 + [5])
    night = band("night", peak_rps=100, profile=[1] * 12 + [10] * 11 + [1])
    plan = planned_day([day, night], quarterly(1), resilience=SLOW_START, day={"levels": 2})
    assert plan.periods[0].nodes == {"sxm": 8 + 10}


@pytest.mark.parametrize("budget", [None, 12 * HOURS])
def test_capacity_leaves_room_for_a_handover_as_a_plan_does(budget):
    """Twelve nodes hold six replicas of each band at once, and not ten of one after the other."""
    night = band("night", peak_rps=100, profile=[2] * 12 + [10] * 12)
    held = {} if budget else {"holdings": [{"count": 12}]}
    scenario = day_scenario([DAY, night], quarterly(1), node=held, resilience=SLOW_START)
    assert fleetplan.capacity(scenario, budget=budget).multiple == 0.6


def test_a_shortage_that_the_limits_force_is_the_first_risk():
    night = band("night", peak_rps=80, profile=[1] * 12 + [8] * 12)
    plan = planned_day([DAY, night], quarterly(1, max_nodes=12), resilience=SLOW_START)
    assert "some minutes each day" in risks_of(plan)[0][0] and short_pools(plan)


def test_the_cost_of_grouping_counts_the_room_that_waiting_work_would_fill():
    bands = [band("chat", peak_rps=100, profile=[1] * 8 + [10] * 8 + [4] * 8), waiting("w", 59, 24)]
    exact, grouped = (planned_day(bands, quarterly(1), day={"levels": n}) for n in (3, 2))
    added = grouped.cost.total - exact.cost.total
    assert added and grouped.periods[0].grouping_cost == pytest.approx(added, rel=0.1)


def test_a_mean_above_its_profiles_raises_the_quiet_hours():
    """Hours at 20, 100 and 50 average 56.7. Halfway to the peak, they average 78.3."""
    plan = planned_day([band("chat", peak_rps=100, mean_rps=235 / 3, profile=OFFICE)], hourly(1))
    assert nodes_by_hour(plan.periods[0])[:24] == [6] * 8 + [10] * 8 + [8] * 8
    assert plan.periods[0].utilisation == pytest.approx(235 / 240, abs=0.001)


def test_tensorrt_is_planned_with_the_cache_that_its_export_has():
    """Its command names no windows, so a sliding layer keeps every token."""
    fits = (
        fit_memory(replica_of("gpt-oss-20b", "mxfp4", name=e), 8000) for e in ("vllm", "trtllm")
    )
    assert [bool(fit.window_layers) for fit in fits] == [True, False]


def test_bands_of_one_session_log_with_different_profiles_are_refused(tmp_path):
    rows = "".join(f"{n},{100 + 10 * n},16,s{n % 5}\n" for n in range(200))
    (tmp_path / "log.csv").write_text(f"timestamp_s,input_tokens,output_tokens,session_id\n{rows}")
    logged = {"trace": "log.csv", "prefix_hit_rate": "auto", "slo": {"ttft_ms": 1000}}
    bands = [
        logged | {"name": "short", "edges": {"max_input_tokens": 1000}, "profile": OFFICE},
        logged | {"name": "long", "edges": {"min_input_tokens": 1001}, "profile": OFFICE[::-1]},
    ]
    (path := tmp_path / "job.yaml").write_text(
        json.dumps({"model": "Llama 3.1 8B", "bands": bands})
    )
    assert fleetplan.load_scenario(path, f"bands.long.profile={OFFICE}")
    with pytest.raises(fleetplan.InputError, match="same profile"):
        fleetplan.load_scenario(path)
