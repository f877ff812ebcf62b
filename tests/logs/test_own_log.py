"""A fleet that is sized from a log carries that log."""

import json
from pathlib import Path

import numpy as np
import pytest

import fleetplan
from fleetplan.replay import pool as pool_replay
from fleetplan.scenario import periods
from fleetplan.simulation.demand import Traffic
from fleetplan.traffic import excerpts, windows
from request_logs import conversations, hashed_log
from small_fleets import write_fleet

# An 8B model with one replica a node, so that one node more or less is a fine step.
SMALL = [
    *("model=meta-llama/Llama-3.1-8B-Instruct", "precisions=[fp8]", "tp=1"),
    *("node_types.hgx.gpus=1", "engine.max_num_batched_tokens=2048"),
]


def steady(start_s, stop_s, rps, inputs=1000, outputs=20, seed=0):
    random = np.random.default_rng([seed, int(start_s)])
    times_s = random.uniform(start_s, stop_s, round((stop_s - start_s) * rps))
    return np.column_stack(np.broadcast_arrays(times_s, inputs, outputs))


def write_log(path, *parts):
    header = "arrival_s,input_tokens,output_tokens"
    np.savetxt(path, np.concatenate(parts), "%.4f,%d,%d", header=header, comments="")
    return path


def plan_for(log, *overrides, **options):
    scenario = log.with_suffix(".yaml")
    fleetplan.bands(log, scenario, **options)
    return fleetplan.plan(scenario, [*SMALL, *overrides])


def nodes(plan):
    return plan.periods[0].nodes["hgx"]


@pytest.fixture
def small_excerpts(monkeypatch):
    """So that a log of thousands is searched as one of millions is."""
    monkeypatch.setattr(windows, "MOST_SEARCHED_WHOLE", 3000)
    monkeypatch.setattr(windows, "EXCERPT_REQUESTS", 1500)


def random_log(seed):
    """Hours that are busy or quiet, with bursts and stretches of long prompts among them."""
    random = np.random.default_rng(seed)
    span_s = float(random.choice([40, 900, 4 * 3600, 30 * 3600]))
    edges_s = np.linspace(0, span_s, 5)
    busiest_rps = min(2500 / span_s * 4, 60)
    parts = [steady(*edges_s[n : n + 2], busiest_rps * random.random() ** 2) for n in range(4)]
    for start_s in random.uniform(0, span_s, random.integers(1, 4)):
        parts.append(steady(start_s, start_s + random.choice([1, 4]), random.uniform(30, 150)))
    start_s = random.uniform(0, span_s)
    parts.append(steady(start_s, start_s + 100, random.uniform(0.02, 2), inputs=12_000))
    rows = np.concatenate(parts)
    rows[:, 1:] = np.ceil(rows[:, 1:] * random.lognormal(0, 0.5, (len(rows), 2)))
    rows[:, 0] += random.choice([0, 1_790_000_000.123])
    return rows


@pytest.mark.parametrize("seed", range(12))
def test_bands_plan_and_verify_always_pass_on_one_log(tmp_path, small_excerpts, seed):
    log = write_log(tmp_path / "log.csv", rows := random_log(seed))
    plan = plan_for(log, summary=seed % 2 == 1, edges=[None, (), (4096,)][seed % 3])
    verified = fleetplan.verify(plan, trace=log, seed=seed)
    assert verified.passed
    assert not any(check.refused_share for check in verified.checks)
    longest = max(pool.engine_args.max_model_len for pool in plan.periods[0].pools)
    assert longest >= rows[:, 1:].sum(axis=1).max()


def test_quiet_hours_do_not_hide_a_peak_unless_the_band_says_so(tmp_path):
    peak, quiet = steady(3000, 3005, 90, inputs=2000), steady(0, 6000, 2, inputs=2000)
    log = write_log(tmp_path / "log.csv", peak, quiet)
    windowed, whole = (plan_for(log, f"bands.all.slo_window_s={w}", edges=()) for w in (300, "all"))
    assert nodes(whole) == 2 < nodes(windowed)
    judged = fleetplan.verify(whole, ["bands.all.slo_window_s=5 min"], trace=log)
    start_s, end_s = next(c for c in judged.checks if not c.passed).worst_window_s
    assert end_s - start_s == 300
    assert start_s < 3005 < end_s + 5


def test_a_short_log_gets_the_fleet_that_a_long_one_at_its_rate_needs(tmp_path):
    """The replies outlast the short log, so its cache never fills unless it is repeated."""
    rows = np.column_stack(np.broadcast_arrays(np.arange(0, 10, 1 / 8), 4000, 2500))
    short = write_log(tmp_path / "a.csv", rows)
    long = write_log(tmp_path / "b.csv", steady(0, 1500, 8, 4000, 2500))
    plan = plan_for(short)
    assert plan.periods[0].demand_rps == {"all": pytest.approx(8)}
    assert fleetplan.verify(plan, trace=long).passed
    assert nodes(plan) == nodes(plan_for(long)) > 2


def test_a_window_that_fails_joins_the_search(tmp_path, small_excerpts, monkeypatch):
    """The first excerpt is the busiest five minutes, which hold more work than a later burst."""
    monkeypatch.setattr(windows, "EXCERPT_REQUESTS", 0)
    joins, join = [], excerpts.Excerpts.joined_by
    monkeypatch.setattr(excerpts.Excerpts, "joined_by", lambda *a: joins.append(a) or join(*a))
    log = write_log(
        tmp_path / "log.csv", steady(0, 600, 6), steady(600, 9000, 0.2), steady(7000, 7001, 400)
    )
    assert [start_s < 600 for start_s, _ in fleetplan.bands(log).windows] == [True]
    plan = plan_for(log)
    assert len(joins) == 1
    assert fleetplan.verify(plan, trace=log).passed
    monkeypatch.setattr(windows, "MOST_SEARCHED_WHOLE", 10**6)
    assert nodes(plan) == nodes(plan_for(log)) > 3


def test_a_huge_log_is_replayed_whole_with_the_failure(tmp_path, small_excerpts, monkeypatch):
    monkeypatch.setattr(pool_replay, "HUGE_LOG_REQUESTS", 5000)
    plan = plan_for(log := write_log(tmp_path / "log.csv", steady(0, 9000, 1)))
    verified = fleetplan.verify(plan, trace=log)
    healthy, degraded = (verified.checks[n] for n in (0, -1))
    assert (healthy.is_of_excerpt, degraded.is_of_excerpt) == (True, False)
    assert healthy.activity.requests < degraded.activity.requests == 9000
    assert "healthy figures are from its busiest windows" in verified.notes[0]


def test_refusals_show_beside_every_verdict(cli):
    """One request in a hundred is too long for the context, and p95 allows for it."""
    write_log(Path("log.csv"), steady(0, 990, 2), steady(0, 1000, 0.02, inputs=30_000, seed=1))
    assert cli("bands", "log.csv", "-o", "s.yaml", "--edges", "none").code == 0
    # A replica that takes one request at a time has a capacity that is quick to find.
    engine = "engine.max_model_len=2048", "engine.max_num_seqs=1"
    sets = [f"--set={change}" for change in (*SMALL, *engine)]
    refusal = "all has 1.0% of its requests refused, for being longer than the max_model_len of"
    fleet = write_fleet(Path(), fleetplan.load_scenario("s.yaml", SMALL), 2)
    for command in (
        ["plan", "s.yaml", "-o", "out", *sets],
        ["verify", "out/plan.json", "--trace", "log.csv"],
        ["drill", "out/plan.json"],
        ["explain", "out/plan.json", "--quick"],
        ["compare", "s.yaml", "--by", "headroom.performance=0,10%", "--quick", *sets],
        ["capacity", "s.yaml", "--fleet", fleet, *sets],
    ):
        outcome = cli(*command)
        assert (outcome.code, refusal in " ".join(outcome.out.split())) == (0, True), command
    assert cli("export", "out/plan.json", "-o", "deploy").code == 0
    for page in ("out/summary.md", "out/report.html", "deploy/README.md"):
        assert refusal in Path(page).read_text().replace("\\", ""), page
    checks = json.loads(Path("out/plan.json").read_text())["periods"][0]["checks"]
    assert {check["refused_share"] for check in checks} == {0.01}


def test_a_long_log_of_sessions_is_planned_and_verified_with_its_hits(tmp_path, small_excerpts):
    (log := tmp_path / "log.jsonl").write_text(hashed_log(conversations(1500, span_s=3000), 512))
    plan = plan_for(log, "routing.policy=cache-aware")
    assert Traffic(plan.scenario).stream(periods(plan.scenario)[0], "all").whole_trace
    verified = fleetplan.verify(plan, trace=log)
    hit_rate, ideal = verified.checks[0].activity.prefix_hit_rate, fleetplan.bands(log).sessions
    assert verified.passed
    assert ideal.ideal_reuse - ideal.own_reuse < hit_rate < ideal.ideal_reuse
    with pytest.raises(fleetplan.InputError, match="neither block hashes nor session ids"):
        fleetplan.verify(plan, trace=write_log(tmp_path / "plain.csv", steady(0, 60, 5)))
