from datetime import datetime

import openpyxl
import pytest
from hypothesis import given, strategies as st

from fleetplan.errors import InputError
from fleetplan.scenario import periods, scenario_notes

CLEAN = {"2027Q4": {"chat": 1500, "rag": 2.5}, "2028Q1": {"chat": 1800, "rag": 0}}
LONG = "period,band,peak_rps|{0},chat,1500|{0},rag,2.5|{1},chat,1800|{1},rag,0"


@pytest.fixture(scope="module")
def forecast(load, folder):
    """A scenario whose forecast file has these lines."""

    def forecast(lines, *overrides):
        (folder / "forecast.csv").write_text(lines.replace("|", "\n"), encoding="utf-8")
        return load("forecast=forecast.csv", *overrides)

    return forecast


def peaks(scenario):
    return {period.name: period.peak_rps for period in periods(scenario)}


def test_growth_compounds_from_an_ungrown_first_quarter(load):
    scenario = load(
        "forecast={start: Q4 2027, quarters: 5, growth_per_year: 100%}",
        "bands.rag.growth_per_quarter=-50%",
        "bands.rag.input_growth_per_quarter=10%",
    )
    first, *_, last = periods(scenario)
    assert (first.name, first.peak_rps, last.name) == ("2027Q4", {"chat": 20, "rag": 6}, "2028Q4")
    assert last.peak_rps == pytest.approx({"chat": 40, "rag": 0.375})
    assert last.input_scale == pytest.approx({"chat": 1, "rag": 1.4641})


@pytest.mark.parametrize(
    "lines",
    [
        LONG.format("2027Q4", "2028Q1"),
        LONG.format("Q4 2027", "q1'28"),
        LONG.format("2027-10-01", "2028-01-01"),
        LONG.format("31/12/2027", "01/02/2028"),
        LONG.format("12/31/2027", "1/2/28"),
        LONG.format("01.10.2027", "1 Jan 2028"),
        "Plan; draft|Date;2026-12-01||Band;Q4 2027;Q1 2028;Total|CHAT ;1.500;1.800;3.300|"
        "Rag;2,5;0;2,5|Total;1.502,5;1.800;3.302,5",
        "```csv|band,2027Q4,2028Q1|\uff43hat,1500,1800|rag,2.5,0|```",
        ",2027-Q4,FY27,2028-Q1|chat,1500,9,1800|rag,2.5,9,0",
        "Quarter\tchat\trag\tTotal|2028Q1\t1800\t0\t1800|2027Q4\t1500\t2.5\t1502.5",
        "band,metric,2027Q4,2028Q1|chat,Peak RPS,1500,1800|rag,peak_rps,2.5,0|rag,mean_rps,1,0",
        "band,period,unit,value|chat,2027Q4,peak_rps,1500|chat,2028Q1,peak_rps,1800|"
        "rag,2027Q4,peak_rps,2.5|rag,2028Q1,peak_rps,0",
        "Requests per day|band,peak_to_mean,2027Q4,2028Q1|chat,2,64.8M,77.76M|rag,2.5,86400,0",
        "band,Nov-27,Dec-27,Jan-28,Feb-28|chat,1500,1400,1700,1800|rag,2,2.5,0,0",
    ],
)
def test_every_layout_gives_the_same_demand(forecast, lines):
    assert peaks(forecast(lines)) == CLEAN


def test_a_workbook_with_dates_for_headings_gives_the_same_demand(load, folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Demand")
    sheet.append(["Band", datetime(2027, 10, 1), datetime(2028, 1, 1)])
    sheet.append(["chat", 1500, 1800])
    sheet.append(["rag", 2.5, 0])
    book.save(folder / "forecast.xlsx")
    assert peaks(load("forecast=forecast.xlsx")) == CLEAN


@pytest.mark.parametrize(
    ("start_month", "expected"),
    [
        (7, [("2027Q1", "FY27", 3), ("2027Q2", "FY27", 4)]),
        (2, [("FY27Q4", "FY27", 3), ("FY28Q1", "FY28", 4)]),
        (4, [("2027Q1", "FY27", 3), ("2027Q2", "FY28", 4)]),
    ],
)
def test_months_roll_up_to_the_peak_of_their_fiscal_quarter(forecast, start_month, expected):
    lines = "month,chat|2027-01,3|2027-02,1|2027-03,2|2027-04,4"
    scenario = forecast(lines, f"finance.fiscal_year_start_month={start_month}")
    assert [(p.name, p.fiscal_year, p.peak_rps["chat"]) for p in periods(scenario)] == expected
    assert any("only some of the months" in note for note in scenario_notes(scenario))


def test_longer_requests_make_the_same_tokens_fewer_requests(forecast):
    lines = (
        "period,band,tokens_per_day,mean_input_tokens|FY28Q1,chat,691.2M,|FY28Q2,chat,691.2M,1400"
    )
    first, second = periods(forecast(lines, "bands.chat.peak_to_mean=2"))
    assert (first.name, first.peak_rps["chat"], first.mean_rps["chat"]) == ("FY28Q1", 20, 10)
    assert (second.peak_rps["chat"], second.input_scale["chat"]) == pytest.approx((10, 1400 / 600))


def test_start_and_quarters_choose_a_stretch_of_the_table(forecast):
    lines = LONG.format("2027Q4", "2028Q1")
    assert list(peaks(forecast(lines, "forecast.start=2028Q1"))) == ["2028Q1"]
    assert list(peaks(forecast(lines, "forecast.quarters=1"))) == ["2027Q4"]
    with pytest.raises(InputError, match="2028Q2 is missing"):
        forecast(lines, "forecast.quarters=3")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (LONG.format("2027Q1", "2027Q3"), "'chat' has a missing quarter: 2027Q2"),
        (LONG.format("2027Q1", "Q1 2027"), ":4: peak_rps: 'chat' is named twice for 2027Q1"),
        (LONG.format("2027Q1", "2027Q2") + "|2027Q1,caht,1", ":6: 'caht' is an unknown band"),
        (LONG.format("03/04/2027", "03/07/2027"), "03/04/2027 is ambiguous"),
        (LONG.format("2027Q1", "2027"), "'2027' is not a quarter"),
        (LONG.format("2027Q1", "2072Q2"), "limit of 80 quarters"),
        (LONG.format(46388, 46478), "46388 looks like a spreadsheet's day number"),
        ("month,chat|2027-01,1|2027-02,1|2027-04,1", "missing month: 2027-03"),
        ("band,2027Q1,2027Q2|chat,1,", ":2: 2027Q2: 'chat' has no demand"),
        ("band,2027Q1|chat,1|,2", ":3: band: names no band"),
        ("band,2027Q1,2027Q5|chat,1,2", "'2027Q5' is not a quarter"),
        ("band,2027Q1,2027Q2|chat,1,-2", ":2: 2027Q2: '-2' is out of range"),
        ('period,band,peak_rps|2027Q1,chat,"1,500"', "1,500 is ambiguous"),
        ("period,band,Seats|2027Q1,chat,5000", "seats is not demand"),
        ("Licences by quarter|band,2027Q1|chat,5000", "seats is not demand"),
        ("period,band,requests_per_day|2027Q1,chat,5000", "add peak_to_mean"),
    ],
)
def test_a_faulty_forecast_is_refused_with_its_cause(forecast, lines, cause):
    with pytest.raises(InputError, match=cause):
        forecast(lines)


@given(
    st.lists(st.integers(0, 10**7), min_size=3, max_size=3),
    st.integers(0, 10**4),
    st.sampled_from([(",", ",."), (";", ".,"), ("\t", " ,"), ("\t", ",.")]),
    st.sampled_from(["2027Q{}", "Q{} 2027", "2027-q{}", "Q{}'27"]),
    st.booleans(),
)
def test_any_demand_in_any_layout_is_read_exactly(forecast, drawn, whole, locale, quarter, is_wide):
    """The last figure ends in a half, which settles the file's decimal mark."""
    (delimiter, marks), rates = locale, [n / 1000 if n % 2 else n // 1000 for n in drawn]
    rates.append(whole + 0.5)
    a, b, c, d = (f'"{rate:,}"'.translate(str.maketrans(",.", marks)) for rate in rates)
    first, second = quarter.format(1), quarter.format(2)
    grid = [("Band", first, second), ("Chat", a, c), ("rag ", b, d)]
    if not is_wide:
        grid = [("period", "band", "peak_rps"), (second, "chat", c), (first, "chat", a)]
        grid += [(first, "rag", b), (second, "rag", d)]
    read = peaks(forecast("|".join(map(delimiter.join, grid))))
    assert [rate for by_band in read.values() for rate in by_band.values()] == rates


CELLS = [
    "period",
    "band",
    "peak_rps",
    "unit",
    "value",
    "chat",
    "2027Q1",
    "Jan 27",
    "1",
    "",
    "Total",
]


@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=4), min_size=2, max_size=3))
def test_any_grid_gives_periods_or_a_refusal(forecast, grid):
    try:
        assert periods(forecast("|".join(map(",".join, grid))))
    except InputError as error:
        assert all(problem.file for problem in error.problems)


@given(
    st.permutations([("period", "2027Q1"), ("band", "chat"), ("peak_rps", "7"), ("Owner", "Kim")]),
    st.lists(st.sampled_from(["", ",,", "Demand forecast 2027", "Period,2027"]), max_size=2),
    st.lists(st.sampled_from(["", "Total,,7", "Source: finance"]), max_size=2),
)
def test_a_sound_grid_is_read_in_any_order_and_among_any_plain_lines(forecast, pairs, above, below):
    lines = [*above, *map(",".join, zip(*pairs, strict=True)), *below]
    assert peaks(forecast("|".join(lines))) == {"2027Q1": {"chat": 7, "rag": 6}}


def test_a_total_that_is_left_out_is_named_wherever_the_table_starts(forecast):
    scenario = forecast(",band,2027Q4|,chat,12|,rag,6|,Total,18")
    assert "forecast.csv:4: left out the line 'Total'" in scenario_notes(scenario)
