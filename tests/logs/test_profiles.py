"""A drafted profile has each hour's busiest day, and covers every hour of its own log."""

from datetime import UTC, datetime

import numpy as np
import pytest

import fleetplan
from fleetplan.scenario import periods
from fleetplan.scenario.clock import hours_text
from fleetplan.simulation.demand import Traffic
from fleetplan.simulation.trace_loops import loops_of
from fleetplan.traffic.profiles import hourly_profile

HOUR, DAY = 3600, 86_400
MONDAY = datetime(2027, 1, 4, tzinfo=UTC).timestamp()
OFFICE = [1] * 9 + [10] * 8 + [1] * 7


def samples(rates, start_s=MONDAY):
    return [(start_s + hour * HOUR, rate) for hour, rate in enumerate(rates)]


def even(per_minute, start_s=MONDAY, inputs=1000):
    """Evenly spaced requests, at a rate for each hour."""
    hours = [
        start_s + hour * HOUR + np.arange(60 * rate) * 60 / rate
        for hour, rate in enumerate(per_minute)
        if rate
    ]
    return np.column_stack(np.broadcast_arrays(np.concatenate(hours) + 0.25, inputs, 100))


def burst(start_s, count, inputs=1000):
    return np.column_stack(np.broadcast_arrays(start_s + np.arange(count) / count, inputs, 100))


@pytest.fixture
def draft(tmp_path):
    def drafted(*parts, edges=(), **options):
        header = "arrival_s,input_tokens,output_tokens"
        log, target = tmp_path / "log.csv", tmp_path / "scenario.yaml"
        np.savetxt(log, np.concatenate(parts), "%.4f,%d,%d", header=header, comments="")
        survey = fleetplan.bands(log, target, edges=edges, **options)
        return survey, fleetplan.load_scenario(target)

    return drafted


def test_an_hour_takes_its_busiest_day():
    profile = hourly_profile(samples([4] * 24 + [1] * 23 + [8] + [1] * 24), HOUR)
    assert profile.percents == (50,) * 23 + (100,)


@pytest.mark.parametrize(("hours", "length"), [(23, None), (24, 24), (335, 24), (336, 168)])
def test_a_day_needs_a_day_and_a_week_needs_two(hours, length):
    profile = hourly_profile(samples([1] * hours, MONDAY + 5 * HOUR), HOUR)
    assert (profile and len(profile.rates)) == length


def test_a_week_starts_on_monday_and_follows_summer_time():
    """Paris is at UTC+1 until 28 March 2027, and then at UTC+2."""
    start_s = datetime(2027, 3, 17, tzinfo=UTC).timestamp()
    rates = [1] * 24 * 21
    rates[8], rates[14 * 24 + 7] = 5, 7  # Both are Wednesdays at 09:00 there.
    profile = hourly_profile(samples(rates, start_s), HOUR, "Europe/Paris")
    assert {hour: rate for hour, rate in enumerate(profile.rates) if rate > 1} == {2 * 24 + 9: 7}


def test_a_gap_is_taken_at_the_peak_and_an_idle_hour_is_still_served():
    profile = hourly_profile(samples([2, float("nan"), 0, *[1] * 21]), HOUR)
    assert profile.percents[:4] == (100, 100, 1, 50)
    assert "01:00-02:00" in profile.note
    assert hourly_profile(samples([0] * 24), HOUR) is None


def test_a_log_of_a_day_gives_its_shape_in_the_zone(draft):
    """India is five and a half hours ahead, so the busy hours touch nine of its own."""
    survey, scenario = draft(even(OFFICE), time_zone="Asia/Kolkata")
    assert scenario.day.time_zone == "Asia/Kolkata"
    assert scenario.bands[0].profile == (10,) * 14 + (100,) * 9 + (10,)
    assert not survey.notes


def test_a_shorter_log_has_no_profile(draft):
    assert draft(even(OFFICE[:23]))[1].bands[0].profile is None


def test_two_weeks_keep_their_weekend(draft):
    _, scenario = draft(even(([2] * 120 + [1] * 48) * 2))
    assert scenario.bands[0].profile == (100,) * 120 + (50,) * 48


def test_a_log_with_no_dates_counts_from_its_start(draft):
    survey, scenario = draft(even(OFFICE, start_s=5000), time_zone="Asia/Tokyo")
    assert scenario.bands[0].profile == tuple(10 * rate for rate in OFFICE)
    assert "count hours from its start" in survey.notes[0]


def test_silent_hours_are_idle_only_after_three_days(draft):
    day = [0] * 9 + [2] * 8 + [0] * 7
    assert draft(even(day * 2))[1].bands[0].profile == (100,) * 24
    assert draft(even(day * 3))[1].bands[0].profile == (1,) * 9 + (100,) * 8 + (1,) * 7


def test_a_burst_at_night_is_not_thinned_away(draft):
    """Its minute has half the requests of a minute at noon, but they come in one second."""
    _, scenario = draft(even([6 * rate for rate in OFFICE]), burst(MONDAY + 3.5 * HOUR, 24))
    assert scenario.bands[0].profile[2:5] == (10, 100, 10)


def test_a_smaller_burst_counts_in_proportion_to_the_largest(draft):
    """The one steady request of their minutes falls outside them."""
    bursts = burst(MONDAY + 3.5 * HOUR + 20, 15), burst(MONDAY + 12.5 * HOUR + 20, 20)
    assert draft(even([1] * 8 + [30] + [1] * 15), *bursts)[1].bands[0].profile[3] == 75


def test_a_burst_across_the_turn_of_an_hour_counts_whole_in_both(draft):
    bursts = burst(MONDAY + 3 * HOUR - 0.5, 200), burst(MONDAY + 12.5 * HOUR, 200)
    assert min(draft(even([1] * 24), *bursts)[1].bands[0].profile[2:4]) >= 99


def test_long_prompts_at_night_count_as_work(draft):
    night = even([0, 0, 1], inputs=4000)
    assert draft(even(OFFICE), night)[1].bands[0].profile[1:4] == (10, 50, 10)


@pytest.mark.parametrize("seed", range(3))
def test_no_minute_of_the_log_is_above_its_hour(draft, seed):
    random = np.random.default_rng(seed)
    counts = random.integers(50, 900, 50)
    times_s = np.sort(np.repeat(np.arange(50), counts) + random.random(counts.sum())) * HOUR
    _, scenario = draft(np.column_stack(np.broadcast_arrays(MONDAY + times_s, 1000, 100)))
    band = scenario.bands[0]
    for start_s in times_s[times_s % HOUR < HOUR - 60]:
        first, stop = np.searchsorted(times_s, [start_s, start_s + 59.999])
        allowed = band.trace.facts.peak_rps * band.week_shares[int(start_s // HOUR)]
        assert (stop - first) / 60 <= allowed + 1e-9


def replayed_peaks_s(scenario):
    loops = loops_of(Traffic(scenario).load(periods(scenario)[0])).values()
    return [loop.start_s + loop.trace.peak_start_s for loop in loops]


def test_bands_that_peak_apart_get_their_own_shapes_and_meet_within_a_level(draft):
    nightly = [4] * 4 + [1] * 20
    _, scenario = draft(even(OFFICE), even(nightly, inputs=3000), edges=[2000])
    short, long = scenario.bands
    assert short.profile == tuple(10 * rate for rate in OFFICE)
    assert long.profile == tuple(25 * rate for rate in nightly)
    assert np.ptp(replayed_peaks_s(scenario)) == pytest.approx(0)


def test_bands_that_burst_together_keep_one_shape_and_the_log_s_clock(draft):
    bursts = [burst(MONDAY + 20.5 * HOUR, 60, inputs) for inputs in (1000, 3000)]
    parts = even([10 * rate for rate in OFFICE]), even([80] * 2 + [1] * 22, inputs=3000)
    _, scenario = draft(*parts, *bursts, edges=[2000])
    assert scenario.bands[0].profile == scenario.bands[1].profile
    assert np.ptp(replayed_peaks_s(scenario)) == pytest.approx(9 * HOUR, abs=1)


def test_an_unknown_zone_is_refused_before_the_log_is_read():
    with pytest.raises(fleetplan.InputError, match=r"--time-zone.*not a time zone"):
        fleetplan.bands("absent.csv", time_zone="Europe/Pariss")


def test_hours_read_as_days_and_times():
    office = [day * 24 + hour for day in range(5) for hour in range(9, 17)]
    assert hours_text([*office, 130, 132]) == "Mon-Fri 09:00-17:00; Sat 10:00-11:00, 12:00-13:00"
    assert hours_text(range(23, 168, 24)) == hours_text([23], 24) == "23:00-24:00"
