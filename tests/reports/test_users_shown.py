"""A plan for users in sessions, as every view and question shows it."""

import io

import openpyxl
import pytest

import fleetplan
from fleetplan.plans.audit import audit
from fleetplan.questions.causes import cause_words
from fleetplan.reports.formats import figure
from fleetplan.reports.pages import html_report
from fleetplan.reports.workbook.plan import workbook
from shown import Page, in_one_line
from small_fleets import small_scenario

USERS, THINK_S, QUARTER_S = 40, 2, 2190 * 3600
# A reply may take 1 s + 20 x 50 ms, so the promise is 40 / (2 + 2) requests a second.
AGENTS = {
    "name": "agents",
    "peak_rps": None,
    "peak_concurrent_users": USERS,
    "think_time_s": THINK_S,
    "output_tokens": 20,
    "session": {"turns": 5, "added_tokens": 180},
    "slo": {"percentile": 90, "ttft_ms": 1000, "tpot_ms": 50},
}


@pytest.fixture(scope="module")
def agents():
    return fleetplan.plan(small_scenario(AGENTS))


@pytest.fixture(scope="module")
def stored(agents, tmp_path_factory):
    folder = tmp_path_factory.mktemp("agents")
    fleetplan.write_plan(agents, folder)
    return folder / "plan.json"


def promise(plan, state):
    return next(check for check in plan.periods[0].checks if check.users and check.state == state)


def test_a_token_is_priced_at_the_rate_that_users_get(agents):
    (period,) = agents.periods
    assert (period.demand_rps, period.demand_users) == ({"agents": 10}, {"agents": USERS})
    rps = USERS / (THINK_S + promise(agents, "healthy").value / 1000)
    tokens = rps * QUARTER_S * (2048 + 2 * 200 + 20)
    assert rps > 15
    assert period.band_costs["agents"].tokens == pytest.approx(tokens, rel=1e-3)
    price = agents.cost.total / tokens * 1e6
    assert agents.unit_costs.per_million_tokens == pytest.approx(price, rel=1e-3)


@pytest.mark.parametrize(
    ("stated", "share"), [({"peak_to_mean": 4}, 0.25), ({"mean_rps": 3}, None)]
)
def test_a_ratio_divides_that_rate_and_a_stated_mean_replaces_it(stated, share):
    plan = fleetplan.plan(small_scenario(AGENTS | stated))
    rps = share * promise(plan, "healthy").users.requests_per_s if share else 3
    assert plan.periods[0].band_costs["agents"].requests == pytest.approx(rps * QUARTER_S, rel=1e-3)


def test_the_audit_wants_every_user_replayed(agents):
    (period,) = agents.periods

    def faults(**changes):
        return audit(agents.model_copy(update={"periods": (period.model_copy(update=changes),)}))

    assert faults() == []
    assert "fewer than its 50 users" in faults(demand_users={"agents": 50})[0]
    assert (
        "was not judged" in faults(checks=[check for check in period.checks if not check.users])[0]
    )


def test_the_report_and_the_workbook_show_the_checks_figures(agents):
    page, healthy = Page(html_report(agents)), promise(agents, "healthy")
    users, caches = (
        next(table for table in page.tables if heading in table[0])
        for heading in ("Users", "Hit rate")
    )
    assert users[1][:5] == ["Q1", "agents", "40", "10", figure(healthy.users.requests_per_s)]
    shown = float(next(row[2] for row in caches if row[1] == "all up").removesuffix("%"))
    assert shown == pytest.approx(100 * healthy.activity.prefix_hit_rate, abs=0.5)
    assert "agents, users at once" in page.text
    assert "Retained" in page.text and "Peak of 40 users" in page.text
    book = openpyxl.load_workbook(io.BytesIO(workbook(agents)))
    assert {row[3:5] for row in list(book["Users"].values)[1:]} == {(USERS, 10)}
    assert healthy.activity.prefix_hit_rate in [row[3] for row in book["Prefix cache"].values]


def test_a_plan_of_plain_rates_shows_none_of_it(plan):
    assert not {"What users get", "What holds the cache"} & set(
        Page(html_report(plan)).text.split("\n")
    )
    assert not {"Users", "Prefix cache"} & set(
        openpyxl.load_workbook(io.BytesIO(workbook(plan))).sheetnames
    )


def test_verify_and_capacity_speak_of_users(cli, stored):
    said = in_one_line(cli("verify", stored).out)
    assert "40 users of agents get" in said and "of prompt tokens are found cached" in said
    carried = fleetplan.capacity(stored, fleet=stored)
    assert carried.degraded.users["agents"] == pytest.approx(USERS * carried.multiple)
    assert carried.multiple >= 1


def test_host_memory_that_is_too_small_to_help_is_remarked_on(agents):
    small = fleetplan.plan(agents.scenario, ["node_types.pair.host_cache_gib=64"])
    assert any("does not use the host_cache_gib of pair" in warning for warning in small.warnings)
    assert not any("host_cache_gib" in warning for warning in agents.warnings)


def test_a_looser_limit_is_not_taken_for_less_demand(agents):
    looser = fleetplan.plan(agents.scenario, ["bands.agents.slo.ttft_ms=5s"])
    assert looser.periods[0].demand_rps == {"agents": 5}
    assert "Peak demand" not in cause_words(looser, agents)
