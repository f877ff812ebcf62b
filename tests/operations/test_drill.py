import json
from statistics import fmean

import numpy as np
import pytest

import fleetplan
from fleetplan.operations.recovery import seconds_of_excess
from fleetplan.reports.screens.drill import show_drill
from small_fleets import small_scenario, write_fleet

QUICK = {"startup_s": 60}


@pytest.fixture(scope="module")
def covered():
    return fleetplan.plan(small_scenario({"peak_rps": 55}, resilience=QUICK))


def drill_fleet(folder, scenario, replicas, **asked):
    return fleetplan.drill(scenario, fleet=write_fleet(folder, scenario, replicas), **asked)


def only_band(drill):
    (pool,) = drill.pools
    (band,) = pool.bands
    count = band.requests
    assert count.sent == count.served + count.retried + count.refused > 0
    return band


def test_a_covered_fleet_is_back_inside_its_slo_on_the_survivors(covered):
    drill = fleetplan.drill(covered)
    band, pool = only_band(drill), drill.pools[0]
    assert drill.passed
    assert drill.recovered_s < 30 < drill.event_ends_s
    assert all(limit.miss_share_after_recovery <= 0.1 for limit in band.limits)
    assert band.requests.retried > 0 == band.requests.refused
    assert min(pool.replicas_serving) == covered.periods[0].pools[0].replicas_alive
    assert pool.replicas_serving[0] == pool.replicas_serving[-1] == pool.replicas
    seconds = drill.step_s * len(drill.times_s)
    assert band.requests.sent / pool.runs == pytest.approx(55 * seconds, rel=0.02)


def test_a_fleet_with_no_cover_fails_until_its_replacement_has_cleared_the_queue():
    bare = fleetplan.plan(small_scenario({"peak_rps": 55}, resilience=QUICK | {"lose": "none"}))
    drill = fleetplan.drill(bare)
    band, queue = only_band(drill), drill.pools[0].queued_requests
    assert not drill.passed
    assert "replicas that are left" in band.reason
    assert drill.recovered_s > drill.event_ends_s
    assert abs(drill.times_s[np.argmax(queue)] - drill.event_ends_s) <= 2 * drill.step_s
    assert all(band.limits[0].broken[n] for n, s in enumerate(drill.times_s) if 10 < s < 60)


def test_round_robin_sends_a_dead_replica_its_full_share_until_it_is_noticed(tmp_path):
    values = {"routing": {"policy": "round-robin"}, "resilience": QUICK | {"detection_s": 30}}
    drill = drill_fleet(tmp_path, small_scenario({"peak_rps": 10}, **values), replicas=4)
    retried = only_band(drill).requests.retried / drill.pools[0].runs
    assert retried == pytest.approx(10 * 30 / 2, rel=0.1)
    assert 30 <= drill.recovered_s < 45


def test_with_a_cold_spare_a_lone_replica_refuses_everything_until_the_spare_serves():
    plan = fleetplan.plan(small_scenario({"peak_rps": 5}, resilience=QUICK | {"spare": "cold"}))
    drill = fleetplan.drill(plan)
    assert drill.passed
    assert drill.event_ends_s == plan.periods[0].cold_start_s
    assert drill.recovered_s == pytest.approx(drill.event_ends_s, abs=2)
    refused = only_band(drill).requests.refused / drill.pools[0].runs
    assert refused == pytest.approx(5 * drill.event_ends_s, rel=0.05)


def test_a_lost_prefix_cache_costs_more_misses_than_a_prefix_that_every_replica_holds(tmp_path):
    def missed(band):
        scenario = small_scenario({"peak_rps": 150} | band, resilience=QUICK)
        return only_band(drill_fleet(tmp_path, scenario, replicas=4)).requests.missed

    assert missed({"prefix_hit_rate": 0.875}) > 2 * missed({"shared_prefix_tokens": 1792})


def test_a_small_spike_is_absorbed_and_a_large_one_is_not(covered):
    small, large = (
        fleetplan.drill(covered, event="spike", factor=f, duration_s=30) for f in (1.1, 3)
    )
    assert (small.passed, small.recovered_s, large.passed) == (True, 0, False)
    assert large.recovered_s > 30
    extra = [
        only_band(envelope_of_size).requests.sent / envelope_of_size.pools[0].runs
        for envelope_of_size in (small, large)
    ]
    assert extra[1] - extra[0] == pytest.approx((3 - 1.1) * 55 * 30, rel=0.05)


def test_an_upgrade_loses_no_request_unless_the_drain_is_too_short(covered):
    gentle, abrupt = (fleetplan.drill(covered, event="upgrade", drain_s=s) for s in (10, 0))
    assert gentle.passed
    assert only_band(gentle).requests.retried == 0 < only_band(abrupt).requests.retried
    assert gentle.whole_upgrade_s - abrupt.whole_upgrade_s == 10 * covered.periods[0].nodes["pair"]


def test_an_upgrade_fails_on_a_fleet_with_no_room_for_it(tmp_path):
    scenario = small_scenario({"peak_rps": 55}, resilience=QUICK)
    assert not drill_fleet(tmp_path, scenario, replicas=4, event="upgrade", drain_s=10).passed


def test_gaps_between_tokens_and_refusals_have_timelines_too(tmp_path):
    slo = {"percentile": 90, "itl_ms": 20, "error_rate": 0.05}
    routing = {"max_queued_requests": 1, "policy": "least-loaded"}  # Retries would leave too few.
    scenario = small_scenario({"slo": slo}, resilience=QUICK, routing=routing)
    drill = drill_fleet(tmp_path, scenario, replicas=2)
    before, during = drill.times_s.index(0) - 1, drill.times_s.index(0) + 3
    healthy = {check.metric: check.value for check in drill.pools[0].checks[:2]}
    left = {check.metric: check.value for check in drill.pools[0].checks[2:]}
    errors = only_band(drill).limits[1].values
    assert fmean(errors[: before + 1]) == pytest.approx(healthy["error_rate"], abs=0.01)
    assert errors[during] == pytest.approx(left["error_rate"], rel=0.25)
    gaps = only_band(drill).limits[0].miss_shares
    assert gaps[during] > errors[during] > gaps[before]


def test_a_trace_is_struck_in_its_busiest_minute(tmp_path):
    times_s = np.sort(np.concatenate([np.arange(0, 600, 2.0), np.arange(200, 260, 0.1) + 0.05]))
    rows = "".join(f"{time_s:.2f},2048,16\n" for time_s in times_s)
    (tmp_path / "log.csv").write_text("timestamp,input_tokens,output_tokens\n" + rows)
    band = {
        "trace": {"file": str(tmp_path / "log.csv"), "time_unit": "s"},
        "input_tokens": None,
        "output_tokens": None,
    }
    values = {"routing": {"policy": "round-robin"}, "resilience": QUICK}
    drill = drill_fleet(tmp_path, small_scenario(band | {"peak_rps": None}, **values), replicas=2)
    assert drill.passed
    assert only_band(drill).requests.retried / drill.pools[0].runs == pytest.approx(52, abs=3)


def test_a_large_pool_is_drilled_on_a_slice_with_its_losses_in_proportion(tmp_path):
    scenario = small_scenario({"peak_rps": 5}, resilience=QUICK | {"lose": "zone", "zones": 3})
    drill = drill_fleet(tmp_path, scenario, replicas=300)
    pool = drill.pools[0]
    assert pool.simulated_replicas < pool.replicas
    assert min(pool.replicas_serving) / pool.simulated_replicas == pytest.approx(2 / 3)
    assert any("drilled on" in note for note in drill.notes)


def test_recovery_is_where_the_excess_of_misses_ends_and_noise_is_not_an_incident():
    noise = np.random.default_rng(0).normal(-1, 3, (20, 300))
    assert seconds_of_excess(noise) == 0
    noise[:, :40] += 10
    assert seconds_of_excess(noise) == 40


def test_the_command_shows_a_timeline_and_exits_3_when_the_fleet_fails(cli, covered, tmp_path):
    (tmp_path / "plan.json").write_text(covered.to_json())
    shown = cli("drill", "plan.json")
    assert shown.code == 0
    assert "The fleet passes the loss of 1 node" in shown.out
    assert max(map(len, shown.out.splitlines())) <= 80
    failed = cli("drill", "plan.json", "--set", "resilience.count=2", "--json")
    assert (failed.code, json.loads(failed.out)["pass"]) == (3, False)


def test_a_recovery_is_given_as_a_time_of_arrival(covered, capsys):
    show_drill(fleetplan.drill(covered).model_copy(update={"recovered_s": 3}))
    out = capsys.readouterr().out
    assert "for requests that arrive from 0:03 on,\non the surviving replicas. Earlier" in out
    assert max(map(len, out.splitlines())) <= 80


def test_a_pool_that_cannot_start_fails_the_drill(tmp_path):
    scenario = small_scenario(model="meta-llama/Llama-3.1-405B-Instruct")
    drill = drill_fleet(tmp_path, scenario, replicas=2)
    assert not drill.passed
    assert "does not start" in drill.faults[0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--factor", "2"], "--factor: is only for --event spike"),
        (["--event", "spike", "--factor", "0.5"], "--factor"),
        (["--event", "spike", "--duration-s", "nan"], "--duration-s"),
        (["--set", "resilience.storage_gb_per_s=1e-6"], "the event lasts"),
        (["--period", "2031Q1"], "--period"),
    ],
)
def test_bad_options_are_refused_by_name(cli, covered, tmp_path, arguments, words):
    (tmp_path / "plan.json").write_text(covered.to_json())
    outcome = cli("drill", "plan.json", *arguments)
    assert outcome.code == 2
    assert words in outcome.err
