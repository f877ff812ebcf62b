"""A profile's file is read as people save it, and the scenario then holds its numbers."""

import csv
from datetime import datetime, time, timedelta

import openpyxl
import pytest

import fleetplan
from fleetplan.loading import revise_scenario

DAY = [3, 2, 2, 2, 2.5, 3, 5, 7, 9, 10, 10, 9, 8, 9, 10, 10, 9, 8, 7, 6, 6, 5, 4, 3]
WEEK = [rate + day for day in range(7) for rate in DAY]
DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
MONDAY = datetime(2027, 1, 4)
MONDAY_S = 1_799_020_800
SCENARIO = """
model: meta-llama/Llama-3.1-8B-Instruct
precisions: [fp8]
node_types: [{name: one, gpu: h100-sxm, gpus: 1, price_per_gpu_hour: 3}]
bands:
  - name: chat
    peak_rps: 10
    input_tokens: 500
    output_tokens: 100
    slo: {ttft_ms: 1s}
    measured: [{node_type: one, precision: fp8, tp: 1, rps_per_replica: 4}]
    profile: {file: rates.csv}
forecast: {start: 2027Q1, quarters: 2}
"""


def lines(*parts):
    return "".join(f"{line}\n" for part in parts for line in part)


def across(*cells):
    return [",".join(map(str, cells))]


def stamped(rates, form):
    return [f"{MONDAY + timedelta(hours=h):{form}},{rate}" for h, rate in enumerate(rates)]


HOURLY = [f"{hour},{rate}" for hour, rate in enumerate(DAY)]
BY_DAY = [WEEK[24 * day : 24 * day + 24] for day in range(7)]
DAILY_FILES = {
    "one column": lines(DAY),
    "titled, with a total": lines(["Traffic by hour", "", "Requests per hour"], DAY, ["Total"]),
    "decimal commas": lines(["Rate"], (str(rate).replace(".", ",") for rate in DAY)),
    "hour and rate": lines(["hour,rps"], HOURLY, ["Total,149.5"]),
    "no header": lines(HOURLY),
    "out of order": lines(["Hour of day,rate"], HOURLY[9:], HOURLY[:9]),
    "semicolons": lines(["Zeit;Last"], (o.replace(",", ":00;").replace(".", ",") for o in HOURLY)),
    "am and pm": lines(f"{time(h):%I %p},{rate}" for h, rate in enumerate(DAY)),
    "ranges": lines(f"{h:02}:00-{h + 1:02}:00,{rate}" for h, rate in enumerate(DAY)),
    "half hours": lines(f"{h}:00,1\n{h}:30,{rate}" for h, rate in enumerate(DAY)),
    "a row": lines(across(*DAY)),
    "a row for each band": lines(
        across("band", *range(24)), across("code", *[1] * 24), across("Chat", *DAY)
    ),
    "a column for each band": lines(["hour,code,Chat"], (o.replace(",", ",1,") for o in HOURLY)),
    "bands in a column": lines(
        ["band,hour,rate"], (f"code,{h},1" for h in range(24)), (f"chat,{o}" for o in HOURLY)
    ),
    "the busiest of three days": lines(
        ["Time,rate"], stamped([1] * 24 + DAY + ["NaN"] * 24, "%Y-%m-%d %H:%M:%S")
    ),
    "date and hour": lines(["date,hour,rate"], stamped(DAY * 2, "%Y-%m-%d,%H")),
    "Unix milliseconds": lines(
        ["timestamp,value"], (f"{(MONDAY_S + 3600 * h) * 1000},{r}" for h, r in enumerate(DAY))
    ),
}
WEEKLY_FILES = {
    "one column": lines(WEEK),
    "weekday and hour, from Sunday": lines(
        ["weekday,hour,rate"],
        (f"{DAYS[day]},{h},{BY_DAY[day][h]}" for day in range(-1, 6) for h in range(24)),
    ),
    "in one cell": lines(stamped(WEEK, "%A %H:%M")),
    "a row for each day": lines(
        across("", *(f"{h}:00" for h in range(24))),
        *(across(DAYS[day], *BY_DAY[day]) for day in range(-1, 6)),
    ),
    "a column for each day": lines(
        across("hour", *DAYS), *(across(h, *WEEK[h::24]) for h in range(24))
    ),
    "two weeks": lines(["when,rate"], stamped(WEEK + [1] * 168, "%d/%m/%Y %H:%M")),
}
BAD_FILES = {
    r"rates.csv:1: has 23 rates": lines(DAY[1:]),
    r"rates.csv:2: rate: is zero": lines(["rate"], [0] * 24),
    r"rates.csv:4: .*'-2' is negative": lines(DAY[:3], [-2], DAY[4:]),
    r"rates.csv:4: .*'two' is not a number": lines(DAY[:3], ["two"], DAY[4:]),
    r"rates.csv:5: rate: has no value": lines(["hour,rate"], HOURLY[:3], ["3,"], HOURLY[4:]),
    r"without 03:00-04:00": lines(["hour,rate"], HOURLY[:3], HOURLY[4:]),
    r"rates.csv:26: hour: has the same time as line 2": lines(["hour,rate"], HOURLY * 2),
    r"hour 1 may begin at midnight": lines(f"{h + 1},{rate}" for h, rate in enumerate(DAY)),
    r"some count days from Sunday": lines(["weekday,hour,rate"], (f"0,{rate}" for rate in HOURLY)),
    r"2 columns of numbers \('mean', 'max'\)": lines(["hour,mean,max"], (f"{o},9" for o in HOURLY)),
    r"1,500 is ambiguous": lines(["hour;rate"], (f"{hour};1,500" for hour in range(24))),
    r"covers 20 hours": lines(stamped(DAY[:20], "%Y-%m-%dT%H:%MZ")),
    r"a rate every 24 hours": lines(stamped(WEEK, "%Y-%m-%d")[::24]),
    r"no rate for 00:00-01:00": lines(stamped(["", *DAY[1:]] * 2, "%Y-%m-%d %H:%M")),
    r"does not say the unit": lines(["time,rate"], (f"{600 * n},1" for n in range(200))),
    r"bands.chat.profile: .*has no rates": "Nothing yet\n",
}


@pytest.fixture
def load(tmp_path):
    (tmp_path / "scenario.yaml").write_text(SCENARIO)

    def loaded(text, *overrides):
        (tmp_path / "rates.csv").write_text(text)
        return fleetplan.load_scenario(tmp_path / "scenario.yaml", overrides)

    return loaded


def profile(scenario):
    return list(scenario.bands[0].profile)


@pytest.mark.parametrize("form", DAILY_FILES)
def test_a_day_is_read_in_any_form(load, form):
    assert profile(load(DAILY_FILES[form])) == DAY


@pytest.mark.parametrize("form", WEEKLY_FILES)
def test_a_week_is_read_in_any_form(load, form):
    assert profile(load(WEEKLY_FILES[form])) == WEEK


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_in_its_place(load, message):
    with pytest.raises(fleetplan.InputError, match=message):
        load(BAD_FILES[message])


def test_only_times_with_a_zone_move_to_the_scenario_s_clock(load):
    zone = "day.time_zone=Asia/Tokyo"
    assert profile(load(lines(stamped(DAY, "%Y-%m-%d %H:%M")), zone)) == DAY
    assert profile(load(lines(stamped(DAY, "%Y-%m-%dT%H:%MZ")), zone)) == DAY[-9:] + DAY[:-9]


def test_a_workbook_gives_a_named_sheet_and_column(load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Rates")
    for row in (["Time", "mean", "max"], *([time(h), 1, rate] for h, rate in enumerate(DAY))):
        sheet.append(row)
    book.save(tmp_path / "rates.xlsx")
    source = "bands.chat.profile={file: rates.xlsx, sheet: rates, column: max}"
    assert profile(load("", source)) == DAY


def test_two_weeks_of_a_real_service_give_each_hour_s_highest(load, public_data):
    text = (public_data / "traces/servegen_rate_14_days.csv").read_text()
    expected = [0] * 168
    for start_s, rate in list(csv.reader(text.splitlines()))[1:]:
        hour = int(start_s) // 3600 % 168
        expected[hour] = max(expected[hour], float(rate))
    assert profile(load(text)) == expected


@pytest.mark.parametrize("key", ["profile", "profile.file"])
def test_another_file_can_be_set_on_rates_that_are_already_read(load, tmp_path, key):
    (tmp_path / "week.csv").write_text(lines(WEEK))
    revised = revise_scenario(load(lines(DAY)), [f"bands.chat.{key}={tmp_path / 'week.csv'}"])
    assert profile(revised) == WEEK


def test_a_plan_and_its_next_scenario_need_the_file_no_more(load, cli, tmp_path):
    load(lines(DAY))
    assert cli("plan", "scenario.yaml", "-o", "out").code == 0
    (tmp_path / "rates.csv").unlink()
    assert cli("roll", "out/plan.json", "-o", "next.yaml").code == 0
    assert profile(fleetplan.load_scenario(tmp_path / "next.yaml")) == DAY


def test_no_output_replaces_the_file(load, cli, tmp_path):
    load(lines(DAY))
    (tmp_path / "orders.csv").write_text(lines(DAY))
    outcome = cli("plan", "scenario.yaml", "-o", ".", "--set", "bands.chat.profile=orders.csv")
    assert outcome.code and "input" in outcome.err
    assert (tmp_path / "orders.csv").read_text() == lines(DAY)
