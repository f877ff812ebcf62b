"""`--if` and `--by risk`. A light load takes two nodes, so the money is worked by hand."""

import json
import shlex

import numpy as np
import pytest

import fleetplan
from fleetplan import InputError
from fleetplan.planning import other_terms
from request_logs import as_csv, row
from small_fleets import CHAT, VALUES, small_scenario

NODE_RENT = 2 * 3 * 2190  # two GPUs, for a quarter
PRICE, LIFE = 48_000, 16
CLOUD = {"name": "cloud", "kind": "rent", "price_per_gpu_hour": 3}
QUOTE = {"name": "q", "kind": "buy", "purchase_price_per_node": PRICE, "life_quarters": LIFE}
LATE = "node_types.a.offers.q.lead_quarters=2"
DEARER = "node_types.a.offers.q.purchase_price_per_node=+10%"
HEAVY, HEAVIER = {"peak_rps": 60}, {"peak_rps": 200}


def job(band=None, offers=(QUOTE | {"lead_quarters": 1}, CLOUD), node=None, **more):
    node_type = {"name": "a", "gpu": "h100-sxm", "gpus": 2, "offers": offers} | (node or {})
    usual = {"forecast": {"start": "2027Q1", "quarters": 4}, "site": {"price_per_kwh": 0}}
    return small_scenario(band or {"peak_rps": 1}, node_types=[node_type], **usual | more)


def named(comparison):
    return {option.name: option for option in comparison.options}


def saved(folder, scenario):
    (path := folder / "job.json").write_text(scenario.model_dump_json(exclude_none=True))
    return path


def test_a_late_delivery_costs_a_quarter_of_rent_and_a_price_is_a_price():
    result = fleetplan.compare(job(), cases=[LATE, DEARER, f"{LATE}; {DEARER};"])
    today, late, dearer, both = result.options
    assert [option.name for option in result.options[:3]] == ["as it stands", LATE, DEARER]
    assert today.cost.total == 2 * NODE_RENT + 2 * PRICE * 3 / LIFE
    assert late.case.cost_change_by_part == {"rent": 2 * NODE_RENT, "hardware": -2 * PRICE / LIFE}
    assert late.case.cause == (
        "The a nodes from q arrive 1 quarter later. It rents 2 more a in 2027Q2."
    )
    assert dearer.case.cause == "The a nodes from q cost 10% more. The orders stay the same."
    assert dearer.case.cost_change == pytest.approx(0.2 * PRICE * 3 / LIFE)
    assert (dearer.case.cash_change, dearer.case.order_moved) == (0.2 * PRICE, 0)
    assert both.cost.total == pytest.approx(4 * NODE_RENT + 2.2 * PRICE * 2 / LIFE)
    assert (result.cheapest, result.order, result.ranking) == (None, (), None)
    assert not any(option.like_for_like or option.failure for option in result.options)


@pytest.mark.parametrize(
    "case",
    [
        "demand_factor=1.5",
        "bands.chat.peak_rps=+50%",
        "site.max_kw=5; finance.discount_rate=10%",
        "node_types.a.offers.cloud.price_per_gpu_hour=-70%",
        "node_types.a.holdings=[{count: 2}]",
        "forecast.quarters=2",
    ],
)
def test_a_case_costs_what_its_own_plan_does_and_its_parts_add_up(case):
    today, option = fleetplan.compare(job(HEAVIER), cases=case).options
    alone = fleetplan.plan(job(HEAVIER), case.split(";"))
    assert option.cost.total == pytest.approx(alone.cost.total) != today.cost.total
    parts = sum(option.case.cost_change_by_part.values())
    assert parts == pytest.approx(alone.cost.total - today.cost.total, abs=0.05)


def test_more_demand_is_said_to_take_more_nodes():
    today, more = fleetplan.compare(small_scenario(HEAVY), cases="demand_factor=2").options
    added = more.nodes["pair"] - today.nodes["pair"]
    assert more.case.cause.startswith("Peak demand is 100% higher.")
    assert more.case.cause.endswith(f"It rents {added} more pair.")
    assert more.case.order_moved == added * NODE_RENT > 0


def test_only_a_case_on_other_terms_goes_on_from_the_plans_search(monkeypatch):
    shared, solve = [], other_terms.solve

    def noting(scenario, runtime, side_questions, known):
        shared.append(known is not None)
        return solve(scenario, runtime, side_questions, known)

    monkeypatch.setattr(other_terms, "solve", noting)
    cases = [LATE, "resilience.lose=none", "bands.chat.slo.ttft_ms=200", "site.max_kw=9"]
    fleetplan.compare(job(precisions=["fp16", "fp8"]), cases=cases)
    assert shared == [False, True, False, False, True]


def test_a_case_keeps_the_plans_precision_unless_it_bears_on_it_or_needs_another():
    scenario = small_scenario({"peak_rps": 68}, precisions=["fp16", "fp8"])  # FP8 saves a node.
    cases = ["demand_factor=1.2", "bands.chat.min_quality=0.99"]
    today, kept, freed = fleetplan.compare(scenario, cases=cases).options
    assert kept.case.keeps_precision and not freed.case.keeps_precision
    assert "The model runs in fp16, not fp8." in freed.case.cause
    assert freed.like_for_like.total == freed.cost.total > today.like_for_like.total
    assert kept.like_for_like is None
    held = [VALUES["node_types"][0] | {"holdings": [{"count": 12}]}]
    scenario = small_scenario(HEAVY, precisions=["fp16", "fp8"], node_types=held)
    fp16 = scenario.model_copy(update={"precisions": scenario.precisions[:1]})
    too_fast = "bands.chat.slo.ttft_ms=55"
    assert not fleetplan.plan(fp16, [too_fast]).cost
    assert fleetplan.compare(scenario, cases=too_fast).options[1].cost


def test_a_case_that_cannot_work_says_why_and_the_others_stand(cli, tmp_path):
    impossible = "bands.chat.slo.tpot_ms=0.1"
    code, out, _ = cli("compare", saved(tmp_path, job()), "--if", impossible, "--if", LATE)
    said = " ".join(out.split())
    assert code == 0 and f"{impossible} cannot work Why chat cannot meet its" in said
    assert "buy 2 a, rent 2 a 148,560 64,560 +20,280 (+46%)" in said
    assert "Rent +26,280, hardware -6,000." in said
    assert "cheapest" not in said and max(map(len, out.splitlines())) <= 100


def test_a_case_can_mend_a_scenario_that_has_no_fleet(cli, tmp_path):
    path = saved(tmp_path, job(offers=[QUOTE | {"lead_quarters": 1}]))
    code, out, _ = cli("compare", path, "--if", "node_types.a.offers.q.lead_quarters=0")
    assert code == 0 and "no fleet can do it. One can in 1 of" in out
    assert (
        cli("compare", path, "--if", DEARER).code == cli("compare", path, "--by", "risk").code == 3
    )


@pytest.mark.parametrize(
    "case", ["", ";", "demand_factor", "bands.nobody.peak_rps=1", "colour=red"]
)
def test_a_bad_case_is_refused_by_name(case):
    with pytest.raises(InputError, match="--if"):
        fleetplan.compare(job(), cases=[LATE, case])


def test_a_comma_between_settings_is_pointed_out():
    with pytest.raises(InputError, match="has a comma between two settings"):
        fleetplan.compare(job(), cases="demand_factor=1.3, resilience.lose=none")


def test_too_many_cases_a_second_by_and_by_with_if_are_refused(cli, tmp_path):
    path = saved(tmp_path, job())
    twice = cli("compare", path, "--by", "offer", "--by", "risk")
    assert twice.code == 2 and "more than once ('offer', 'risk')" in twice.err
    mixed = cli("compare", path, "--by", "precision", "--if", LATE)
    assert mixed.code == 2 and "cannot go with --if" in mixed.err
    with pytest.raises(InputError, match="the most is 20"):
        fleetplan.compare(path, cases=[f"demand_factor={n}" for n in range(1, 22)])


def test_less_cover_shows_what_verify_finds_under_the_scenarios_failure(tmp_path):
    scenario = small_scenario(HEAVY)
    cases = ["resilience.lose=none", "resilience.spare=cold", "resilience.count=2"]
    _, bare, cold, safer = fleetplan.compare(scenario, cases=cases).options
    checks = fleetplan.verify(bare.plan, ["resilience.lose=node"]).checks
    missed = [check for check in checks if not check.passed]
    assert bare.failure.worst == max(missed, key=lambda check: check.value / check.limit)
    assert bare.failure.replicas_left < bare.failure.replicas and bare.failure.lasts_s is None
    assert cold.failure.lasts_s == cold.plan.periods[0].cold_start_s > 0
    assert safer.failure is None


def test_a_setting_with_less_cover_says_that_a_lone_node_takes_all_with_it(cli, tmp_path):
    code, out, _ = cli("compare", saved(tmp_path, job()), "--by", "resilience.lose=node,none")
    said = " ".join(out.split())
    assert code == 0 and "lose=none has less cover for failures. With any one node down" in said
    assert "in 4 of 4 quarters" in said and "chat loses every copy of the model" in said
    assert "lose=node gives up" not in said


@pytest.fixture(scope="module")
def risks():
    return fleetplan.compare(job(HEAVIER), by="risk")


def test_the_doubts_are_ranked_by_how_far_they_move_the_first_order(risks):
    today, *doubts = risks.options
    assert len(doubts) == 9 and today.name == "as it stands"
    placed = {order.offer: order.count for order in today.case.order_now}
    moved = []
    for option in doubts:
        now = {order.offer: order.count for order in option.case.order_now}
        prices = {"q": PRICE, "cloud": NODE_RENT}
        moved.append(sum(abs(now.get(o, 0) - placed[o]) * price for o, price in prices.items()))
    assert moved == sorted(moved, reverse=True) and moved[0] > 0 == moved[-1]


def test_each_doubt_is_repeated_by_its_own_text(risks):
    doubts = risks.options[1:]
    again = fleetplan.compare(job(HEAVIER), cases=[doubt.case.text for doubt in doubts]).options[1:]
    assert [option.cost.total for option in again] == [doubt.cost.total for doubt in doubts]
    assert all(doubt.case.source for doubt in doubts)


def test_todays_order_costs_idle_nodes_if_demand_falls_and_rent_if_it_rises(risks):
    today, less, more = map(
        named(risks).get, ("as it stands", "30% less demand", "30% more demand")
    )
    idle, short = today.nodes["a"] - less.nodes["a"], more.nodes["a"] - today.nodes["a"]
    owning = 3 * PRICE / LIFE
    assert less.case.todays_order.extra_cost == idle * (NODE_RENT + owning) > 0
    # One more quarter is rented, until a second order arrives.
    assert more.case.todays_order.extra_cost == short * (NODE_RENT - PRICE / LIFE) > 0
    assert [order.count for order in more.case.todays_order.rented_on_top] == [short]


def test_todays_order_does_not_hold_where_nothing_can_be_added_in_time(cli, tmp_path):
    path = saved(tmp_path, job(HEAVIER, offers=[QUOTE], forecast=None))
    code, out, _ = cli("compare", path, "--by", "risk")
    said = " ".join(out.split())
    assert code == 0 and "today's order does not hold with" in said
    assert "Does not hold: once it is placed, no further orders" in said
    assert "rent prices" not in said
    assert f"--if {shlex.quote(DEARER)}" in out


def test_a_dearer_reservation_leaves_the_rate_of_nodes_in_hand_alone():
    reserve = {"name": "r; s", "kind": "reserve", "price_per_gpu_hour": 3, "term_quarters": 4}
    held = {"holdings": [{"count": 1, "offer": "r; s", "first_period": "2027Q1"}]}
    result = fleetplan.compare(job(offers=[reserve], node=held), by="risk")
    change = named(result)["quoted prices 10% higher"].case.cost_change
    assert change == pytest.approx(0.1 * 4 * NODE_RENT)


@pytest.mark.parametrize("forecast", [None, {"start": "2027Q1", "quarters": 2}])
def test_a_log_is_given_longer_prompts_and_keeps_its_own_bursts(tmp_path, forecast):
    times = np.cumsum(np.random.default_rng(0).exponential(0.5, 1000))
    (tmp_path / "log.csv").write_text(as_csv(row(time, 500, 16) for time in times))
    band = {"name": "chat", "trace": "log.csv", "slo": CHAT["slo"]}
    (path := tmp_path / "job.json").write_text(
        json.dumps(VALUES | {"bands": [band], "forecast": forecast})
    )
    result = fleetplan.compare(path, by="risk")
    today, longer = (o for o in result.options if o.name.startswith(("as it", "prompts")))
    tokens = [option.plan.periods[-1].band_costs["chat"] for option in (today, longer)]
    assert [token.tokens / token.requests for token in tokens] == pytest.approx([516, 616])
    assert "burstier arrivals" not in named(result) and not result.unasked


def test_a_forecasts_table_is_doubted_too():
    table = [
        {"period": period, "band": "chat", "peak_rps": 1, "mean_input_tokens": 1000}
        for period in ("2027Q1", "2027Q2")
    ]
    doubts = named(fleetplan.compare(job(offers=[CLOUD], forecast={"table": table}), by="risk"))
    assert doubts["30% more demand"].plan.periods[1].demand_rps == {"chat": 1.3}
    band_cost = doubts["prompts 20% longer"].plan.periods[1].band_costs["chat"]
    assert band_cost.tokens / band_cost.requests == pytest.approx(1216)
