"""Results as `vllm bench serve` would write them for the exported commands, judged."""

import json

import pytest

import fleetplan
from made_results import results_for, written
from small_fleets import small_scenario

# Of the documents band: 8 req/s for 600 s, and a p90 TTFT of at most 2,500 ms.
DOCUMENTS = "documents-1.documents.json"


@pytest.fixture(scope="module")
def results(plan):
    return results_for(plan)


@pytest.fixture
def documents(plan, results, tmp_path):
    def judge(**changes):
        files = written(tmp_path, {DOCUMENTS: results[DOCUMENTS] | changes})
        [run] = fleetplan.accept(plan, files, pool="documents-1").runs
        return run

    return judge


def test_good_results_of_every_pool_pass(folder, results, cli, tmp_path):
    outcome = cli("accept", folder / "plan.json", *written(tmp_path, results), "--json")
    document = json.loads(outcome.out)
    assert outcome.code == 0 and document["pass"] and len(document["runs"]) == 2
    assert document["runs"][0]["checks"][0]["value"] == 100 + 20  # with the band's overhead


def test_a_pool_with_no_result_is_not_accepted(folder, results, cli, tmp_path):
    files = written(tmp_path, {DOCUMENTS: results[DOCUMENTS]})
    outcome = cli("accept", folder / "plan.json", *files)
    assert outcome.code == 3 and "chat on chat-1: no result was given" in outcome.out
    assert cli("accept", folder / "plan.json", *files, "--pool", "documents-1").code == 0


def test_a_limit_is_met_up_to_its_value(documents):
    assert documents(p90_ttft_ms=2500, p99_ttft_ms=9000).passed
    assert not documents(p90_ttft_ms=2501).passed
    assert not documents(p90_ttft_ms=0, p95_ttft_ms=0, p99_ttft_ms=0, p100_ttft_ms=0).passed


@pytest.mark.parametrize(
    ("failed", "value"), [(1, 950), (252, 950), (253, 990), (480, 1000), (481, None)]
)
def test_failed_requests_count_as_misses(documents, failed, value):
    """90% of 4,800 is 4,320, which is the 95th percentile of 4,547.4 completed requests."""
    done = 4800 - failed
    percentiles = {f"p{p}_ttft_ms": 10 * p for p in (90, 95, 99, 100)}
    totals = {"total_input_tokens": done * 12_000, "total_output_tokens": done * 16}
    run = documents(completed=done, **totals, **percentiles)
    assert (run.checks[0].value, run.passed) == (value, value is not None)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"request_rate": 7}, "ran at 7 req/s, and the plan needs 8"),
        ({"request_rate": "inf", "max_concurrency": 4}, "not sent at a fixed rate"),
        ({"burstiness": 1}, "smoother"),
        ({"total_input_tokens": 4800 * 6000}, "prompts averaged 6,000"),
        ({"total_output_tokens": 4800 * 8}, "replies averaged 8"),
        ({"request_rate": 80, "duration": 61}, "a verdict needs 100 and 600 s"),
        ({"duration": 700}, "queue grew"),
        ({"fleetplan_replicas": "40"}, "ran on 40 replicas"),
        ({"fleetplan_tp": "2"}, "its tp was '2'"),
    ],
)
def test_an_easier_test_than_the_plans_does_not_count(documents, changes, fault):
    run = documents(**changes)
    assert not run.passed and run.checks[0].passed
    assert [words for words in run.faults if fault in words], run.faults


def test_results_name_their_quarter_and_their_slice(plan, results, tmp_path):
    sliced = results_for(plan, period="2028Q2", replicas=1)
    accepted = fleetplan.accept(plan, written(tmp_path, sliced))
    assert accepted.passed and accepted.period == "2028Q2" and "tested on 1 of" in accepted.notes[0]
    assert not fleetplan.accept(plan, written(tmp_path, results), period="2028Q2").passed


def test_the_bands_of_a_pool_must_have_run_together(hostile_plan, tmp_path):
    results = results_for(hostile_plan)
    assert fleetplan.accept(hostile_plan, written(tmp_path, results)).passed
    next(iter(results.values()))["date"] = "20270601-121000"
    runs = fleetplan.accept(hostile_plan, written(tmp_path, results)).runs
    assert ["same time" in run.faults[0] for run in runs] == [True, True]


def test_a_result_that_does_not_name_its_run_needs_its_pool(plan, results, tmp_path):
    added = ("acceptance_", "fleetplan_", "p90", "p95", "p100")
    bare = {key: value for key, value in results[DOCUMENTS].items() if not key.startswith(added)}
    files = written(tmp_path, {"other.json": bare})
    with pytest.raises(fleetplan.InputError, match="--pool"):
        fleetplan.accept(plan, files)
    accepted = fleetplan.accept(plan, files, pool="documents-1")
    assert accepted.passed and accepted.runs[0].checks[0].note == "judged on p99"


@pytest.mark.parametrize(
    "changes",
    [{"completed": 0}, {"p90_ttft_ms": "x"}, {"acceptance_run": "x"}, {"fleetplan_replicas": "x"}],
)
def test_a_broken_result_is_bad_input(folder, results, changes, cli, tmp_path):
    files = written(tmp_path, {DOCUMENTS: results[DOCUMENTS] | changes})
    outcome = cli("accept", folder / "plan.json", *files)
    assert outcome.code == 2 and DOCUMENTS in outcome.err


def test_published_results_of_other_traffic_are_read_and_not_accepted(plan, public_data):
    for name in ("vllm_benchmark_serving", "aiperf", "inference-perf"):
        files = list((public_data / "bench-outputs").glob(f"{name}*"))
        runs = fleetplan.accept(plan, files, pool="documents-1").runs
        assert len(runs) == len(files) and all(run.faults and run.checks for run in runs)


def test_the_same_files_go_into_calibrate(plan, results, tmp_path):
    from fleetplan.calibration.readers import read_measurements

    found = read_measurements(written(tmp_path, results), {})
    points = [placed.point for placed in found.points]
    assert len(points) == len(results) - 1 and "lengths varied" in found.warnings[0]
    servers = {
        (point.model, point.gpu, point.weights, point.kv_cache, point.tp) for point in points
    }
    assert servers == {("meta-llama/Llama-3.1-8B-Instruct", "h100-sxm", "fp8", "fp8", 1)}
    loads = [point.load / point.replicas for point in points if point.input_tokens < 12_000]
    assert len(loads) == 5 and min(loads) == 1 and max(loads) >= 8


def test_a_pool_near_saturation_is_calibrated_in_open_loop_too(results, tmp_path):
    from fleetplan.calibration.readers import read_measurements

    assert not [name for name in results if "near-saturation" in name]
    band = {"peak_rps": 100, "input_tokens": 2000, "output_tokens": 20}
    plan = fleetplan.plan(small_scenario(band | {"slo": {"percentile": 90, "ttft_ms": 5000}}))
    [pool] = plan.periods[0].pools
    runs = {name: run for name, run in results_for(plan).items() if "near-saturation" in name}
    [placed] = read_measurements(written(tmp_path, runs), {}).points
    assert (placed.point.load_kind, placed.point.arrival_cv) == ("rate", 1)
    # At the plan's own lengths, it is the rate on a replica with a node down.
    on_one = placed.point.load / placed.point.replicas
    assert on_one == pytest.approx(100 / pool.replicas_alive, rel=0.02)


def sglang_result(results, completed):
    """SGLang records only the requests that completed, here of 4,800."""
    added = ("acceptance_", "fleetplan_", "num_prompts")
    result = {key: value for key, value in results[DOCUMENTS].items() if not key.startswith(added)}
    totals = {"total_input_tokens": completed * 12_000, "total_output_tokens": completed * 16}
    return {"sglang.json": result | totals | {"backend": "sglang", "completed": completed}}


def test_a_run_whose_failures_are_not_counted_is_not_accepted(folder, results, cli, tmp_path):
    [file] = written(tmp_path, sglang_result(results, 4790))
    command = ("accept", folder / "plan.json", file, "--pool", "documents-1")
    asked = cli(*command)
    assert asked.code == 3 and "--sent" in asked.out
    codes = [cli(*command, "--sent", sent).code for sent in (4800, 5400, 4000, 0)]
    assert codes == [0, 3, 2, 2]


def test_the_count_in_a_file_outranks_the_one_that_is_given(plan, results, tmp_path):
    files = written(tmp_path, {DOCUMENTS: results[DOCUMENTS] | {"num_prompts": 5400}})
    assert not fleetplan.accept(plan, files, pool="documents-1", sent=4800).passed


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"spec_decode_acceptance_length": 2.2}, "speculative decoding"),
        ({"server_info": {"disaggregation_mode": "decode"}}, "separate workers"),
        ({"cache_report": {"total_cached_tokens": 4800 * 6000}}, "50% of its prompt tokens"),
    ],
)
def test_a_feature_that_the_plan_lacks_does_not_count(documents, changes, fault):
    run = documents(**changes)
    assert not run.passed and [fault in each for each in run.faults] == [True]


def test_expert_parallelism_counts_where_the_plan_has_it(tmp_path):
    plan = fleetplan.plan(small_scenario(model="Qwen/Qwen3-30B-A3B", ep=[2]))
    shown = {"server_info": {"enable_expert_parallel": True}}
    results = {name: result | shown for name, result in results_for(plan).items()}
    assert fleetplan.accept(plan, written(tmp_path, results)).passed
