"""The first page claims no more than is known, in words that a newcomer can follow."""

import re

import pytest

import fleetplan
from fleetplan.plans.money import Steady
from fleetplan.plans.verdict import PastTheHorizon, Renting, Rival
from fleetplan.questions.summaries import summary_of_plan
from fleetplan.reports.assumptions import assumptions
from fleetplan.reports.comparison.waits import wait_of_limit_words
from fleetplan.reports.diff import diff_plans
from fleetplan.reports.first_page import first_page
from fleetplan.reports.orders import schedule_words
from fleetplan.reports.screens.plan import show_plan
from fleetplan.scenario.forecast import ForecastRow
from fleetplan.scenario.trace_source import TraceFacts, TraceSource
from made_days import OFFICE, a_day
from made_plans import changed, order, with_every_finding, with_mean_rates, with_verdict
from shown import in_one_line
from small_fleets import CHAT, VALUES


def findings(plan):
    return dict(first_page(plan).findings)


def with_provider(plan, is_within_reach=True):
    made = with_every_finding(plan)
    provider = changed(made.unit_costs.providers[0], is_within_reach=is_within_reach)
    return changed(made, unit_costs=changed(made.unit_costs, providers=[provider]))


def with_log(plan, seconds, rows=(), **stated):
    """The band `documents` comes from a log of that length."""
    lengths = {"mean_input_tokens": 900, "mean_output_tokens": 16}
    facts = TraceFacts(requests=2 * seconds, peak_rps=4, mean_rps=2, **lengths)
    chat, documents = plan.scenario.bands
    logged = changed(documents, trace=TraceSource(file="log.csv", facts=facts), **stated)
    table = [ForecastRow(period="2027Q3", band="documents", **row) for row in rows]
    forecast = changed(plan.scenario.forecast, table=table)
    scenario = changed(plan.scenario, bands=[chat, logged], forecast=forecast)
    return with_mean_rates(changed(plan, scenario=scenario))


@pytest.mark.parametrize(
    ("seconds", "stated", "is_a_guess"),
    [
        (600, {}, True),
        (12 * 3600, {}, True),
        (86_390, {}, False),
        (600, {"mean_rps": 3}, False),
        (600, {"peak_to_mean": 3}, False),
        (600, {"requests_per_day": 9000}, False),
        (600, {"rows": [{"peak_rps": 8}]}, True),
        (600, {"rows": [{"peak_rps": 8, "mean_rps": 3}]}, False),
    ],
)
def test_a_short_logs_mean_rate_names_no_winner(plan, seconds, stated, is_a_guess):
    said = findings(with_provider(with_log(plan, seconds, **stated)))
    for words in (said["Unit cost"], said["Buying tokens"]):
        assert ("a short log's rate in documents all day" in words) == is_a_guess
        assert ("mean_rps" in words) == is_a_guess
    assert said["Buying tokens"].startswith("Only above 3.2B tokens a day") == is_a_guess
    assert bool(re.search("4,500,000|of the forecast", said["Buying tokens"])) != is_a_guess


def test_a_peak_that_stands_in_for_the_mean_names_no_winner(plan):
    said = findings(with_provider(plan))
    for words in (said["Unit cost"], said["Buying tokens"]):
        assert "peak demand in documents all day" in words and "mean_rps" in words
    assert said["Buying tokens"].startswith("Only above 3.2B tokens a day")
    assert "more than it can serve" in findings(with_provider(plan, False))["Buying tokens"]


@pytest.mark.parametrize("last", ["2028Q2", "2031Q3"])
def test_an_alternative_that_was_not_found_names_the_limits_and_the_last_quarter(plan, last):
    steady = Steady(last_period=last, total=2e6, lower_bound=2e6) if last == "2031Q3" else None
    finance = changed(plan.scenario.finance, budget_per_year=450_000)
    made = changed(plan, steady=steady, scenario=changed(plan.scenario, finance=finance))
    rival = Rival(node_type="hgx", offer="quote", variation=None)
    said = findings(with_verdict(made, rival=rival, renting=Renting(variation=None)))
    for words in (said["Best alternative"], said["Renting alone"]):
        assert words.endswith(
            f"plan was found that serves the traffic through {last} within the lead times and "
            "your limits (finance.budget_per_year and site.max_kw)."
        )


LATER = order("buy", 8, period="2028Q2")
BUY_LATER = "buy 8 hgx nodes from the quote offer in 2028Q2"


@pytest.mark.parametrize(
    ("steady", "today", "instead"),
    [
        ([order("buy", 5), LATER], "is the same", f"Later it is then better to {BUY_LATER}"),
        ([order("buy", 5)], "is the same", "better to buy and reserve nothing more"),
        ([LATER], "changes", f": buy and reserve nothing until 2028Q2, and then {BUY_LATER}"),
        ([order("buy", 4)], "changes", ": buy 4 hgx nodes from the quote offer now"),
        ([order("buy", 5, offer="b")], "changes", ": buy 5 hgx nodes from the b offer now"),
        ([], "changes", ": buy and reserve nothing"),
    ],
)
def test_the_end_date_says_first_whether_todays_order_changes(plan, steady, today, instead):
    made = changed(plan, orders=[order("buy", 5), order("rent", 2, offer="cloud")])
    past = PastTheHorizon(quarters=20, orders=steady, saving=900)
    words = findings(with_verdict(made, past_the_horizon=past))["The end date"]
    assert words.startswith(f"Today's order {today} if")
    assert f"{instead}. That saves USD 900" in words


def reserved(count, first, last, offer="reserve"):
    return order("reserve", count, offer=offer, period=first, last_period=last)


def rented(*counts):
    quarters = zip(("2027Q3", "2027Q4", "2028Q1"), counts, strict=True)
    return [order("rent", count, offer="rent", period=name) for name, count in quarters if count]


@pytest.mark.parametrize(
    ("orders", "words"),
    [
        (
            [reserved(3, "2027Q3", "2028Q2"), reserved(4, "2028Q3", "2029Q2")],
            "reserve up to 4 hgx nodes at a time in 2027Q3 to 2028Q3",
        ),
        (
            [reserved(3, "2027Q3", "2028Q2"), reserved(4, "2028Q2", "2029Q1")],
            "reserve 7 hgx nodes in 2027Q3 to 2028Q2",
        ),
        (
            [
                order("buy", 2, offer="buy"),
                reserved(1, "2027Q3", "2027Q4", "a"),
                reserved(1, "2028Q1", "2028Q2", "b"),
            ],
            "buy 2 hgx nodes in 2027Q3 and reserve 1 node at a time in 2027Q3 to 2028Q1",
        ),
        (rented(1, 1, 1), "rent 1 hgx node for 2027Q3 to 2028Q1"),
        (rented(1, 0, 1), "rent 1 hgx node for 2 of the quarters from 2027Q3 to 2028Q1"),
        (rented(1, 3, 0), "rent up to 3 hgx nodes for 2027Q3 to 2027Q4"),
    ],
)
def test_renewals_are_not_added_up(plan, orders, words):
    assert schedule_words(plan, orders) == words


def test_what_is_committed_is_named_since_it_leaves_out_the_rent(plan):
    orders = [order("buy", 5), order("reserve", 1), order("rent", 2)]
    risk = first_page(changed(plan, orders=orders)).risk
    assert "Today's purchases and reservations commit USD 600,000" in risk.detail


def test_lengths_that_never_vary_are_listed_as_assumed(plan):
    assert findings(plan)["Assumed"].startswith(
        "All prompts in documents and all replies have exactly the stated length"
    )
    chat = plan.scenario.bands[0]
    bands = [changed(chat, output_tokens=chat.input_tokens)]
    assert "Assumed" not in findings(changed(plan, scenario=changed(plan.scenario, bands=bands)))


def test_a_short_scenarios_summary_explains_its_terms_or_does_without_them(capsys):
    values = {
        key: value for key, value in VALUES.items() if key not in ("precisions", "node_types")
    }
    band = {key: value for key, value in CHAT.items() if key != "name"}
    band["slo"] = {"percentile": 90, "ttft_ms": 1000}
    show_plan(fleetplan.plan(fleetplan.Scenario.model_validate(values | {"bands": [band]})))
    out = in_one_line(capsys.readouterr().out)
    assert "Q1 is the first three months" in out and "precisions (the number formats" in out
    assert "All prompts and replies have exactly the stated length" in out
    assert not re.search("token budget|in flight|ike for like|own margin|All up", out)
    assert not re.search("for traffic|traffic has|traffic first", out)


@pytest.mark.parametrize(
    ("value", "limit", "shown"),
    [
        (122, 300, "122 of 300 ms"),
        (503, 4_320_000, "503 ms of 72 minutes"),
        (1_800_000, 4_320_000, "30 minutes of 72 minutes"),
    ],
)
def test_a_wait_keeps_its_unit_where_its_limit_has_another(plan, value, limit, shown):
    check = changed(plan.periods[0].checks[0], metric="e2e_ms", value=value, limit=limit)
    assert wait_of_limit_words(check) == shown


def test_a_quarter_with_no_traffic_counts_in_a_comparisons_cost_of_a_token(plan):
    busy, idle = plan.periods[0], changed(plan.periods[1], band_costs={})
    tokens = sum(cost.tokens for cost in busy.band_costs.values())
    cost = busy.cost.amortised_parts.total + idle.cost.amortised_parts.total
    option = summary_of_plan("idle", changed(plan, periods=[busy, idle]))
    assert option.per_million_tokens == pytest.approx(cost / tokens * 1e6)


def test_a_diff_counts_the_capital_in_hand_of_a_quarter_with_no_traffic(plan):
    idle = changed(plan.periods[0], band_costs={}, held_capital=7000)
    diff = diff_plans(changed(plan, periods=[idle]), plan)
    assert diff.shared_with_capital.before == pytest.approx(idle.cost.amortised_parts.total + 7000)


def test_the_failover_time_is_that_of_the_slowest_level():
    """A router waits 1 s, then 1 s for each of 20 silent replicas and 10 ms for each of all 40."""
    spread, packed = [{"chat": 2}] * 4, [{"chat": 20}] * 2
    day = a_day([(OFFICE, spread), ((), packed)], "resilience.detection_s=auto")
    assert "within 21.4 s" in dict(assumptions(day)["Margins and failures"])["Failover"]
