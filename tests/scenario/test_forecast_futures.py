"""Futures in a forecast's own rows or columns, and the factor on all demand."""

import pytest

from fleetplan import InputError
from fleetplan.scenario import periods

FUTURES = (
    "futures=[{name: slow, probability: 25%}, {name: base, probability: 50%},"
    " {name: high, probability: 25%}]"
)
ONE_BAND = "bands.rag=null"
CHAT = {"slow": [10, 11], "base": [10, 20], "high": [12, 40]}
RAG = {"slow": [1, 2], "base": [3, 4], "high": [5, 6]}
ROWS = "Scenario,Band,Q1 2027,Q2 2027\nSlow,chat,10,11\nBase,chat,10,20\nHigh,chat,12,40\n"
RAG_ROWS = "Slow,rag,1,2\nBase,rag,3,4\nHigh,rag,5,6\n"
COLUMNS = "Quarter,Slow,Base,High\n2027Q1,10,10,12\n2027Q2,11,20,40\n"


@pytest.fixture
def read(load, folder):
    def read(text, *overrides):
        (folder / "futures.csv").write_text(text, encoding="utf-8")
        return load("forecast=futures.csv", *overrides)

    return read


def peaks(scenario, band):
    return {
        future.name: [period.peak_rps[band] for period in periods(scenario, future)]
        for future in scenario.futures
    }


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        COLUMNS,
        "Case,2027Q1,2027Q2,2027Q3 \nSLOW case,10,11,0\nBase case,10,20,0\nHigh case,12,40,0\n",
        "Quarter;Slow case;Base (req/s);High (RPM)\n2027Q1;10;10;720\n2027Q2;11;20;2400\n",
        "quarter,outlook,chat\n"
        + "".join(f"2027Q{n + 1},{f},{rates[n]}\n" for f, rates in CHAT.items() for n in (0, 1)),
    ],
)
def test_one_bands_futures_are_read_in_any_layout(read, text):
    assert peaks(read(text, FUTURES, ONE_BAND, "forecast.quarters=2"), "chat") == CHAT


@pytest.mark.parametrize(
    "text",
    [
        ROWS + RAG_ROWS,
        "Scenario,Band,2027Q1,2027Q2\nSlow,chat,10,11\n,rag,1,2\nBase,chat,10,20\n,rag,3,4\n"
        "High,chat,12,40\n,rag,5,6\n",
        "quarter,band,slow,base,high\n2027Q1,chat,10,10,12\n2027Q2,chat,11,20,40\n"
        "2027Q1,rag,1,3,5\n2027Q2,rag,2,4,6\n",
        "quarter,chat (slow),chat,chat - high,slow rag,rag_base,rag high\n"
        "2027Q1,10,10,12,1,3,5\n2027Q2,11,20,40,2,4,6\n",
        "band,2027Q1,2027Q2\nchat slow,10,11\nchat base,10,20\nchat high,12,40\n"
        "rag (slow),1,2\nrag (base),3,4\nrag (high),5,6\n",
        "future,period,band,peak_rps\n"
        + "".join(
            f"{future},2027Q{n + 1},{band},{rates[n]}\n"
            for band, table in (("chat", CHAT), ("rag", RAG))
            for future, rates in table.items()
            for n in (0, 1)
        ),
    ],
)
def test_each_band_has_its_own_demand_in_each_future(read, text):
    scenario = read(text, FUTURES)
    assert (peaks(scenario, "chat"), peaks(scenario, "rag")) == (CHAT, RAG)
    assert [period.peak_rps["rag"] for period in periods(scenario)] == RAG["base"]


def test_a_band_that_only_the_base_has_is_the_same_in_every_future(read):
    assert peaks(read(ROWS + "Base,rag,3,4\n", FUTURES), "rag") == {name: [3, 4] for name in CHAT}


def test_a_future_with_a_factor_may_stand_beside_those_with_rows(read):
    text = "Quarter,Base,High\n2027Q1,10,12\n2027Q2,20,40\n"
    scenario = read(text, FUTURES, ONE_BAND, "futures.slow.demand_factor=0.5")
    assert peaks(scenario, "chat") == CHAT | {"slow": [5, 10]}


def test_a_column_of_priorities_is_not_one_of_futures(read):
    text = "band,priority,2027Q1,2027Q2\nchat,high,10,20\nrag,slow,3,4\n"
    assert peaks(read(text, FUTURES), "chat") == {name: [10, 20] for name in CHAT}


def test_unsetting_the_futures_leaves_the_base(read):
    scenario = read(COLUMNS, FUTURES, ONE_BAND, "futures=null")
    assert [period.peak_rps["chat"] for period in periods(scenario)] == CHAT["base"]


@pytest.mark.parametrize(
    ("text", "overrides", "words"),
    [
        (ROWS, [], "holds the futures Slow, base, high, and the scenario has no futures"),
        (COLUMNS, [], "holds the futures Slow, base, high, and the scenario has no futures"),
        (ROWS.replace("Slow", "Weak"), [FUTURES], "the future 'Weak', which is not among futures"),
        (COLUMNS.replace("Slow", "Weak"), [FUTURES], "futures.slow: is not in the forecast"),
        (ROWS.replace("High", "Very high"), [FUTURES], "the future 'Very high', which is not"),
        (COLUMNS.replace("Base", "Mid"), [FUTURES], "none for 'base'"),
        (ROWS, [FUTURES, "futures.high.demand_factor=2"], "already gives the demand of high"),
        (ROWS.replace("12,40", "12,"), [FUTURES], "no demand for 2027Q2 in the future high"),
        (ROWS.replace("Slow", ""), [FUTURES], "names no future"),
        (ROWS + "High,chat,1,2\n", [FUTURES], "named twice for 2027Q1 in the future high"),
        (ROWS, [FUTURES, "node_types.hgx.max_nodes=9"], "the future high can fall short"),
    ],
)
def test_futures_that_do_not_match_are_refused(read, text, overrides, words):
    with pytest.raises(InputError, match=words):
        read(text, ONE_BAND, *overrides)


def test_a_band_may_not_lack_only_some_futures(read):
    with pytest.raises(InputError, match="'rag' has figures for some futures, and none for 'slow'"):
        read(ROWS + "Base,rag,3,4\nHigh,rag,5,6\n", FUTURES)


@pytest.mark.parametrize("value", ["1.5", "150%", "+50%"])
def test_the_demand_factor_scales_tables_bands_and_futures(read, value):
    scenario = read(ROWS, FUTURES, f"demand_factor={value}", "bands.rag.mean_rps=2")
    assert peaks(scenario, "chat")["high"] == [18, 60]
    first = periods(scenario)[0]
    assert (first.peak_rps, first.mean_rps) == ({"chat": 15, "rag": 9}, {"chat": None, "rag": 3})


def test_a_change_to_a_bands_peak_reaches_every_future(read):
    scenario = read(ROWS, FUTURES, "bands.chat.peak_rps=-50%")
    assert peaks(scenario, "chat") == {"slow": [5, 5.5], "base": [5, 10], "high": [6, 20]}
