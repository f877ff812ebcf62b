"""A planned day in `drill`, `envelope`, `export` and `accept`."""

import re

import pytest

import fleetplan
from fleetplan.deployment.acceptance.results import Result
from fleetplan.deployment.acceptance.verdict import judge
from fleetplan.deployment.rollout import Rollout
from fleetplan.errors import InputError
from fleetplan.operations.envelope_subject import EnvelopeOptions, subject_of
from made_days import OFFICE, a_day
from made_plans import changed
from small_fleets import small_scenario


@pytest.fixture(scope="module")
def day():
    offers = [
        {"name": "base", "kind": "rent", "price_per_gpu_hour": 2},
        {"name": "burst", "kind": "rent", "billing": "hourly", "price_per_gpu_hour": 3},
    ]
    node = {"name": "pair", "gpu": "h100-sxm", "gpus": 2, "offers": offers}
    band = {"peak_rps": 60, "profile": [1] * 9 + [4] * 8 + [1] * 7}
    return fleetplan.plan(small_scenario(band, node_types=[node], resilience={"startup_s": 60}))


@pytest.mark.parametrize(("hour", "level"), [(None, 0), (3, 1), ("Sat 16:30", 0), ("5 pm", 1)])
def test_a_drill_is_of_the_heaviest_level_or_of_the_hour_that_is_asked_for(day, hour, level):
    drill = fleetplan.drill(day, hour=hour, event="spike", factor=1.01, duration_s=10)
    planned, [pool] = day.periods[0].levels[level], drill.pools
    assert (drill.level, drill.hours) == (level, planned.hours)
    assert pool.replicas == planned.pools[0].replicas
    sent_rps = pool.bands[0].requests.sent / pool.runs / (drill.step_s * len(drill.times_s))
    assert sent_rps == pytest.approx(60 / 4**level, rel=0.05)
    assert any("--hour" in note for note in drill.notes) == (hour is None)


@pytest.mark.parametrize("hour", [24, -1, "noon", "Funday 3", True, ""])
def test_an_hour_that_is_none_is_refused(day, hour):
    with pytest.raises(InputError, match=r"--hour.*is not an hour"):
        fleetplan.drill(day, hour=hour)


def test_an_hour_with_no_demand_is_not_passed_for_want_of_traffic(day):
    with pytest.raises(InputError, match="no demand to drill"):
        fleetplan.drill(day, [f"bands.chat.profile={[0] * 9 + [1] * 8 + [0] * 7}"], hour=3)


def test_a_planned_day_exports_its_hourly_nodes(day):
    bundle, busy = fleetplan.export(day), day.periods[0].levels[0]
    assert f"| {busy.hourly_nodes['pair']} | pair, hourly |" in bundle.files["README.md"]
    assert "end: 0 17 * * *" in bundle.files["schedule.yaml"]


def with_night(plan, **values):
    [period] = plan.periods
    levels = [period.levels[0], changed(period.levels[1], **values)]
    return changed(plan, periods=[changed(period, levels=levels)])


def test_an_envelope_is_of_the_pool_that_takes_the_bands_peak():
    plan = a_day([(OFFICE, [{"a": 4}] * 3), (None, [{"b": 2}] * 3)], tp={"b": 2})
    [band] = plan.periods[0].pools[0].bands
    later = with_night(plan, demand_rps=plan.periods[0].demand_rps | {band: 1e3})
    for made, tp in ((plan, 1), (later, 2)):
        assert (
            subject_of(made.scenario, made, EnvelopeOptions(band=band), {}).config.replica.tp == tp
        )


@pytest.mark.parametrize(("share_of_limit", "level", "alive"), [(0.01, 0, 12), (0.999, 1, 4)])
def test_the_benchmark_and_accept_take_a_pool_at_its_hardest_level(share_of_limit, level, alive):
    plan = a_day([(OFFICE, [{"a": 4}] * 4), (None, [{"a": 4}] * 2)])
    checks = plan.periods[0].levels[1].checks
    plan = with_night(plan, checks=[changed(c, value=share_of_limit * c.limit) for c in checks])
    bundle, [band] = fleetplan.export(plan), plan.periods[0].pools[0].bands
    assert f"`a` at level {level}." in bundle.files["README.md"]
    assert f"fleetplan_replicas={alive}" in bundle.files["benchmark.sh"]
    rps = float(re.search(r"--request-rate (\S+)", bundle.files["benchmark.sh"])[1])
    assert rps == pytest.approx(plan.periods[0].levels[level].demand_rps[band], rel=0.01)
    run = {"completed": round(600 * rps), "input_tokens": 1, "output_tokens": 1, "percentiles": {}}
    result = Result(file="a.json", run=f"a.{band}", facts={}, replicas=alive, rps=rps, **run)
    accepted = judge(Rollout.of(plan, None), [result], None, None)
    assert not any("req/s" in fault or "replicas" in fault for fault in accepted.runs[0].faults)
    assert not any("slice" in note for note in accepted.notes)
