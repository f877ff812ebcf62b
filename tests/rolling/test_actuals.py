"""How the last forecast fared."""

from pathlib import Path

import pytest
from pytest import approx

import fleetplan
from fleetplan import InputError
from fleetplan.reports.actuals import actuals_rows, actuals_sentence, actuals_table
from order_cases import RENT, node, order_scenario

FUTURES = (
    "futures=[{name: low, probability: 25%, demand_factor: 0.5}, {name: base, probability: 50%},"
    " {name: high, probability: 25%, demand_factor: 1.5}]"
)
FORECAST = "quarter,chat,rag\n2027Q1,20,4\n2027Q2,40,0\n2027Q3,50,9\n"


@pytest.fixture
def read(load, folder):
    def read(actuals, *overrides):
        (folder / "forecast.csv").write_text(FORECAST)
        (folder / "actuals.csv").write_text(actuals)
        forecast = "forecast={file: forecast.csv, start: 2027Q3, actuals: actuals.csv}"
        return load(forecast, *overrides)

    return read


def test_each_band_and_quarter_has_its_error_and_nearest_future(read):
    scenario = read("quarter,chat,rag\n2027Q1,21,2\n2027Q2,56,0\n", FUTURES)
    assert actuals_rows(scenario) == [
        ("2027Q1", "chat", 20, 21, approx(0.05), "base"),
        ("2027Q1", "rag", 4, 2, -0.5, "low"),
        ("2027Q2", "chat", 40, 56, approx(0.4), "high"),
        ("2027Q2", "rag", 0, 0, 0, "base"),
    ]
    assert actuals_table(scenario)[1][2] == ["2027Q2", "chat", "40", "56", "+40.0%", "high"]
    assert actuals_sentence(scenario) == (
        "In 2027Q2, chat peaked at 56 requests/s, 40% above the forecast of 40, and no band was "
        "further out; demand was nearest the high future."
    )


@pytest.mark.parametrize(
    "text",
    [
        "month,chat\n2027-01,15\n2027-02,18\n2027-03,17\n",
        "Peak requests per minute\nband,Q1 2027\nchat,1080\n",
        "quarter,band,forecast,actual,error\n2027Q1,chat,20,18,-10%\n",
        "quarter,chat forecast,chat actual\n2027Q1,20,18\n",
        "quarter,type,chat\n2027Q1,Forecast,20\n2027Q1,Actual,18\n",
    ],
)
def test_actuals_are_read_as_a_forecast_is_and_no_forecast_is_taken_for_them(read, text):
    scenario = read(text)
    assert actuals_rows(scenario) == [("2027Q1", "chat", 20, 18, approx(-0.1), None)]
    assert actuals_table(scenario)[0][-1] == "Error"


def test_the_demand_factor_scales_the_forecast_and_not_what_happened(read):
    (row,) = actuals_rows(read("quarter,chat\n2027Q1,30\n", "demand_factor=1.5"))
    assert (row.forecast_rps, row.actual_rps, row.error) == (30, 30, 0)


def test_demand_where_none_was_forecast_has_no_percentage(read):
    sentence = actuals_sentence(read("quarter,rag\n2027Q2,3\n"))
    assert sentence == "In 2027Q2, rag peaked at 3 requests/s, where none was forecast."


def test_a_quarter_with_no_forecast_is_named(read):
    scenario = read("quarter,chat\n2026Q4,5\n2027Q1,6\n")
    assert "No forecast is known for the actuals of chat in 2026Q4" in scenario.forecast.notes
    with pytest.raises(InputError, match=r"forecast\.actuals: no forecast covers its quarters"):
        read("quarter,chat\n2026Q4,5\n")
    with pytest.raises(InputError, match=r"actuals\.csv:2.*'mail' is an unknown band"):
        read("quarter,mail\n2027Q1,5\n")


def test_a_fix_names_the_key_of_the_actuals_and_not_that_of_the_forecast(read):
    with pytest.raises(InputError, match=r"set forecast\.actuals\.unit"):
        read("Peak TPS\nquarter,chat\n2027Q1,5\n")
    with pytest.raises(InputError, match=r"set forecast\.actuals\.decimal_mark"):
        read("quarter;chat\n2027Q1;1,500\n")


def test_without_actuals_there_is_nothing_to_show(load):
    assert (actuals_rows(load()), actuals_sentence(load())) == ([], None)


def test_each_quarter_is_judged_by_the_plan_that_was_made_for_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fleetplan.write_plan(fleetplan.plan(order_scenario([10, 20, 30], node(RENT))), "q1")
    fleetplan.roll("q1/plan.json", "q2.yaml", ["bands.chat.peak_rps=+50%"])
    fleetplan.write_plan(fleetplan.plan("q2.yaml"), "q2")
    Path("seen.csv").write_text("quarter,chat\n2027Q1,15\n2027Q2,27\n")
    fleetplan.roll("q2/plan.json", "next/q3.yaml", ["forecast.actuals=seen.csv"])
    Path("plan.json").write_text(fleetplan.plan("next/q3.yaml").to_json())
    Path("seen.csv").unlink()
    rows = actuals_rows(fleetplan.load_plan("plan.json").scenario)
    assert [row[:4] for row in rows] == [("2027Q1", "chat", 10, 15), ("2027Q2", "chat", 30, 27)]
