"""Profiles, the grouping of their hours, and the rates at which waiting work is fed."""

import random
from itertools import combinations
from statistics import fmean

import pytest

from day_cases import OFFICE, band, day_scenario, hourly, quarterly, waiting
from fleetplan.errors import InputError
from fleetplan.scenario import Band, periods, scenario_notes
from fleetplan.scenario.deadlines import is_served_in_time
from fleetplan.scenario.levels import hours_by_level, levels_of


def levels(scenario):
    return levels_of(scenario, periods(scenario)[0], hours_by_level(scenario))


def test_a_profile_gives_the_mean_from_the_peak_and_the_peak_from_the_mean():
    by_peak = band("a", peak_rps=90, profile=OFFICE)
    by_mean = band("b", peak_rps=None, mean_rps=51, profile=OFFICE)
    (period,) = periods(day_scenario([by_peak, by_mean], quarterly(1)))
    assert period.peak_rps == pytest.approx({"a": 90, "b": 90})
    assert period.mean_rps == pytest.approx({"a": 51, "b": 51})


@pytest.mark.parametrize(("mean_rps", "is_questioned"), [(30, True), (53, False), (70, True)])
def test_a_profile_that_contradicts_a_stated_mean_is_questioned(mean_rps, is_questioned):
    chat = band("chat", peak_rps=90, mean_rps=mean_rps, profile=OFFICE)
    notes = scenario_notes(day_scenario([chat], quarterly(1)))
    assert any("gives a mean of 51 requests/s" in note for note in notes) == is_questioned


OFFER = "node_types.hgx.offers=[{name: b, price_per_gpu_hour: 3, %s}]"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (f"bands.chat.profile={[1] * 23}", "has 23 rates, and a day has 24 hours and a week 168"),
        (f"bands.chat.profile={[0] * 24}", "is zero in every hour"),
        (f"bands.chat.profile={[1] * 23 + [-1]}", "profile"),
        ("bands.chat.deadline_hours=200", "168"),
        ("bands.chat.deadline_hours=soon", "is not a length of time"),
        ("day.time_zone=Europe/Pariss", "Europe/Paris"),
        (OFFER % "kind: reserve, term_quarters: 4, billing: hourly", "for its whole term"),
        (OFFER % "kind: rent, ready_minutes: 5", "add billing: hourly"),
        (OFFER % "kind: rent, billing: hourly, lead_weeks: 2", "give ready_minutes"),
    ],
)
def test_a_slip_is_refused_with_its_cause(load, override, message):
    with pytest.raises(InputError, match=message):
        load(override)


@pytest.mark.parametrize("seed", range(10))
def test_no_hour_has_more_demand_than_its_level(seed):
    draw = random.Random(seed)
    profiles = [[draw.random() for _ in range(draw.choice([24, 168]))] for _ in range(3)]
    bands = [band(f"b{n}", peak_rps=draw.uniform(1, 99), profile=p) for n, p in enumerate(profiles)]
    offer, most = draw.choice([hourly(1), quarterly(1)]), draw.randint(1, 8)
    found = levels(day_scenario(bands, offer, day={"levels": most}))
    assert len(found) <= most
    assert sorted(hour for level in found for hour in level.hours) == list(range(168))
    for band_values, profile in zip(bands, profiles, strict=True):
        rates = [
            band_values["peak_rps"] * profile[hour % len(profile)] / max(profile)
            for hour in range(168)
        ]
        for level in found:
            assert level.peak_rps[band_values["name"]] == pytest.approx(
                max(rates[h] for h in level.hours)
            )
        means = (level.mean_rps[band_values["name"]] * level.share_of_time for level in found)
        assert sum(means) == pytest.approx(fmean(rates))
    backwards = levels(day_scenario(bands[::-1], offer, day={"levels": most}))
    assert [level.hours for level in backwards] == [level.hours for level in found]


@pytest.mark.parametrize("seed", range(10))
def test_the_grouping_of_one_band_is_near_the_best_of_all(seed):
    draw = random.Random(seed)
    rates = [draw.uniform(20, 100) for _ in range(24)]
    found = levels(day_scenario([band("a", peak_rps=max(rates), profile=rates)], hourly(1)))
    least = min(
        fmean(min(top for top in (*tops, max(rates)) if top >= rate) for rate in rates)
        for tops in combinations(rates, 4)
    )
    assert (
        least
        <= sum(level.peak_rps["a"] * level.share_of_time for level in found) + 1e-9
        < least * 1.03
    )


def test_with_no_hourly_offer_one_band_needs_one_level():
    assert len(levels(day_scenario([band("a", peak_rps=9, profile=OFFICE)], quarterly(1)))) == 1


@pytest.mark.parametrize(("wait_hours", "is_in_time"), [(15.9, False), (16, True)])
def test_work_that_is_served_only_at_night_waits_from_the_morning(wait_hours, is_in_time):
    night = ([3.0] * 8 + [0.0] * 16) * 7
    assert is_served_in_time((1.0,) * 168, night, wait_hours) == is_in_time


def test_waiting_work_keeps_up_in_the_busiest_month_of_a_quarter():
    months = {"2027-01": 10, "2027-02": 20, "2027-03": 30}
    table = [
        {"period": month, "band": name, "mean_rps": rps}
        for month, rps in months.items()
        for name in ("nightly", "chat")
    ]
    bands = [waiting("nightly", 1, 24), band("chat", peak_rps=None, profile=OFFICE)]
    scenario = day_scenario(bands, quarterly(1), forecast={"table": table})
    assert fmean(level.peak_rps["nightly"] for level in levels(scenario)) == pytest.approx(
        30, rel=1e-4
    )
    assert not any("Which is right" in note for note in scenario_notes(scenario))


@pytest.mark.parametrize(
    ("peak_rps", "deadline_hours", "is_told"), [(90, 24, True), (90, 4, False), (10, 24, False)]
)
def test_a_peak_of_waiting_work_that_goes_unused_is_pointed_out(peak_rps, deadline_hours, is_told):
    nightly = band("nightly", peak_rps=peak_rps, mean_rps=10, deadline_hours=deadline_hours)
    notes = scenario_notes(day_scenario([nightly], quarterly(1)))
    assert any("its peak is not used" in note for note in notes) == is_told


def test_waiting_work_levels_the_troughs():
    """A line at 70 takes 50 and 20 for eight hours each."""
    bands = [band("chat", peak_rps=100, profile=OFFICE), waiting("nightly", 70 / 3, 24)]
    fed = [level.peak_rps["nightly"] for level in levels(day_scenario(bands, quarterly(1)))]
    assert fed == pytest.approx([0, 20, 50], abs=1e-3)


@pytest.mark.parametrize(("engine", "priority"), [("vllm", 100), ("trtllm", 0)])
def test_waiting_work_goes_last_where_the_engine_can_rank_it(load, engine, priority):
    nightly = (
        "{name: n, requests_per_day: 1M, deadline_hours: 24, input_tokens: 9, output_tokens: 9}"
    )
    (loaded,) = load(f"engine={engine}", f"bands=[{nightly}]").bands
    assert (loaded.priority, loaded.slo[0].e2e_ms) == (priority, 24 * 3_600_000)


@pytest.mark.parametrize(("hours", "mean_rps"), [(1, 5 * 17 / 30), (48, 5)])
def test_a_profile_lowers_the_mean_only_of_a_log_that_is_shorter_than_a_day(hours, mean_rps):
    facts = {"requests": 5 * 3600 * hours, "peak_rps": 10, "mean_rps": 5}
    facts |= {"mean_input_tokens": 9, "mean_output_tokens": 9}
    values = {"name": "a", "trace": {"file": "log.csv", "facts": facts}, "slo": {"ttft_ms": 900}}
    assert Band(**values, profile=OFFICE).own_rates == pytest.approx((10, mean_rps))
    assert Band(**values, profile=OFFICE, mean_rps=1).own_rates == (10, 1)
