"""Levels, hourly nodes and work that waits, against cases worked by hand and exhaustive search."""

import json
import math
import random
from itertools import product

import pytest

import fleetplan
from day_cases import (
    AT_ONCE,
    DAYS,
    HOURS,
    OFFICE,
    band,
    by_hour,
    day_scenario,
    hourly,
    nodes_by_hour,
    planned_day,
    quarterly,
    waiting,
)
from fleetplan.api.plans import fleets_to_run
from fleetplan.planning.families import Family
from fleetplan.plans.audit import audit
from fleetplan.plans.plan import Plan
from fleetplan.reports.screens.latencies import show_verification
from small_fleets import small_scenario

CHAT = band("chat", peak_rps=100, profile=OFFICE)  # 2, 10 and 5 nodes, for 8 hours each


def counts(plan):
    return {order.offer: order.count for order in plan.orders}


def test_hourly_nodes_alone_follow_the_profile():
    plan = planned_day([CHAT], hourly(3))
    assert nodes_by_hour(plan.periods[0]) == ([2] * 8 + [10] * 8 + [5] * 8) * 7
    assert plan.cost.total == pytest.approx((2 + 10 + 5) * 8 * DAYS * 3)
    assert (plan.status, plan.periods[0].nodes) == ("optimal", {"sxm": 10})
    assert plan.periods[0].grouping_cost == 0


@pytest.mark.parametrize(("price", "base"), [(0.9, 10), (1.1, 5), (1.9, 5), (2.1, 2), (3.1, 0)])
def test_a_node_joins_the_base_where_it_is_needed_for_longer_than_the_break_even(price, base):
    """Nodes 3 to 5 are needed two thirds of the time, and 6 to 10 one third."""
    plan = planned_day([CHAT], quarterly(price), hourly(3))
    burst_hours = sum(max(nodes - base, 0) * 8 for nodes in (2, 10, 5)) * DAYS
    assert counts(plan).get("base", 0) == base
    assert plan.cost.total == pytest.approx(base * HOURS * price + burst_hours * 3)
    assert [point.utilisation for point in plan.break_even] == [pytest.approx(price / 3)]


def test_a_node_is_paid_from_when_it_is_asked_for():
    """Eight start each morning, half an hour early."""
    plan = planned_day([CHAT], hourly(3, ready_minutes=20), resilience=AT_ONCE | {"startup_s": 600})
    (use,) = (order.hourly for order in plan.orders)
    assert (use.lead_s, use.starting_node_hours) == (1800, pytest.approx(4 * DAYS))
    assert plan.cost.total == pytest.approx((17 * 8 + 4) * DAYS * 3)


def test_a_node_also_waits_for_its_weights():
    plan = planned_day([CHAT], hourly(3), resilience=AT_ONCE | {"storage_gb_per_s": 0.1})
    gigabytes = plan.periods[0].pools[0].memory.weights_gib * 2**30 / 1e9
    assert plan.orders[0].hourly.lead_s == pytest.approx(gigabytes / 0.1, abs=1)


def test_the_time_to_start_can_tip_a_node_into_the_base():
    """Needed 8 hours of 24 at 3, against 1.05 all day; or 8.5 hours, with its start."""
    assert counts(planned_day([CHAT], quarterly(1.05), hourly(3)))["base"] == 5
    slow = hourly(3, ready_minutes=30)
    assert counts(planned_day([CHAT], quarterly(1.05), slow)) == {"base": 10}


def test_max_nodes_bounds_what_rests_on_hourly_nodes():
    plan = planned_day([CHAT], quarterly(2.9), hourly(3, max_nodes=3))
    assert counts(plan) == {"base": 7, "burst": 3}
    (limit,) = plan.verdict.binding_limits
    assert (limit.key, limit.needed) == ("node_types.sxm.offers.burst.max_nodes", 8)


def test_too_few_hourly_nodes_are_named():
    plan = planned_day([CHAT], hourly(3, max_nodes=4))
    assert "max_nodes of 4 nodes is 6 nodes short in Q1" in plan.reasons[0]


def test_the_cover_for_a_failure_holds_at_every_level():
    plan = planned_day([CHAT], hourly(3), resilience=AT_ONCE | {"lose": "node"})
    assert nodes_by_hour(plan.periods[0])[:24] == [3] * 8 + [11] * 8 + [6] * 8
    assert all(any(c.state == "degraded" for c in level.checks) for level in plan.periods[0].levels)


def test_peaks_that_do_not_meet_do_not_add():
    day = band("day", peak_rps=100, profile=[10] * 12 + [2] * 12)
    night = band("night", peak_rps=80, profile=[1] * 12 + [8] * 12)
    plan = planned_day([day, night], quarterly(1))
    assert plan.periods[0].nodes == {"sxm": 11}
    assert plan.periods[0].demand_rps == {"day": 100, "night": 80}


def test_an_hour_with_no_demand_has_no_nodes():
    plan = planned_day([CHAT | {"profile": [0] * 12 + [1] * 12}], hourly(3))
    assert nodes_by_hour(plan.periods[0])[:24] == [0] * 12 + [10] * 12
    assert fleetplan.verify(plan).passed


def test_a_weekend_has_its_own_level():
    plan = planned_day([CHAT | {"profile": [10] * 120 + [3] * 48}], hourly(3))
    assert plan.cost.total == pytest.approx((10 * 120 + 3 * 48) / 168 * HOURS * 3)


def test_fewer_levels_err_on_the_safe_side_and_say_what_that_costs():
    exact, grouped = (planned_day([CHAT], hourly(3), day={"levels": n}) for n in (3, 2))
    assert nodes_by_hour(grouped.periods[0])[:24] == [5] * 8 + [10] * 8 + [5] * 8
    added = grouped.cost.total - exact.cost.total
    assert grouped.periods[0].grouping_cost == pytest.approx(added)


def test_without_a_profile_an_hourly_offer_is_paid_all_day():
    plan = planned_day([CHAT | {"profile": None}], hourly(3, ready_minutes=30))
    assert (plan.cost.total, plan.periods[0].levels) == (10 * HOURS * 3, ())
    assert any("No band has a profile" in warning for warning in plan.warnings)


def test_owned_nodes_are_the_base_and_last_until_some_level_needs_more():
    forecast = {"quarters": 2, "growth_per_quarter": 0.2}
    plan = planned_day([CHAT], hourly(3), node={"holdings": [{"count": 10}]}, forecast=forecast)
    assert plan.cost.total == pytest.approx(2 * 8 * DAYS * 3)
    assert plan.runway.runs_out == "Q2"


def test_a_future_takes_more_hourly_nodes():
    futures = [{"name": "base", "probability": 0.5}]
    futures.append({"name": "high", "probability": 0.5, "demand_factor": 2})
    plan = planned_day([CHAT], hourly(3), futures=futures)
    assert plan.risk.expected_cost == pytest.approx(1.5 * 17 * 8 * DAYS * 3)


def test_a_future_falls_short_only_in_the_hours_that_lack_nodes():
    """Of 40, 200 and 100 requests a second, ten nodes leave half of the peak unserved."""
    futures = [{"name": "base", "probability": 0.5}]
    futures.append({"name": "high", "probability": 0.5, "demand_factor": 2})
    finance = {"shortfall_price": 100}
    plan = planned_day([CHAT], hourly(3, max_nodes=10), futures=futures, finance=finance)
    high = plan.risk.futures[1].planned
    assert high.unserved_requests == pytest.approx(100 * 3600 * 8 * DAYS)
    assert high.worst_unserved_share == pytest.approx(100 / 340)


# The troughs of CHAT on ten nodes hold (80 + 50) x 8 / 24 = 43.3 requests a second.
@pytest.mark.parametrize(("mean_rps", "nodes"), [(20, 10), (41, 10), (50, 11), (70, 13)])
def test_work_that_waits_adds_nodes_only_when_the_troughs_do_not_hold_it(mean_rps, nodes):
    plan = planned_day([CHAT, waiting("nightly", mean_rps, 24)], quarterly(1))
    assert plan.periods[0].nodes == {"sxm": nodes}
    fed = by_hour(plan.periods[0], lambda level: level.demand_rps["nightly"])
    assert sum(fed) / 168 == pytest.approx(mean_rps, rel=1e-4)
    assert bool(plan.candidates.restrictions) == (nodes > 10)
    assert fleetplan.verify(plan).passed


def test_the_room_in_the_troughs_is_measured_where_an_estimate_would_add_a_node():
    """Its own pool takes whole nodes and a spare, so it must stay out of the level at 85."""
    chat = band("chat", peak_rps=100, profile=[20] * 8 + [100] * 8 + [85] * 8)
    resilience = AT_ONCE | {"lose": "node"}
    plan = planned_day([chat, waiting("nightly", 22.5, 24)], quarterly(1), resilience=resilience)
    assert plan.periods[0].nodes == {"sxm": 11}
    assert plan.candidates.restrictions == ()


@pytest.mark.parametrize(("mean_rps", "status"), [(22.5, "optimal"), (60, "infeasible")])
def test_that_room_is_also_measured_where_no_node_can_be_added(mean_rps, status):
    chat = band("chat", peak_rps=100, profile=[20] * 8 + [100] * 8 + [85] * 8)
    plan = planned_day(
        [chat, waiting("nightly", mean_rps, 24)],
        node={"holdings": [{"count": 11}]},
        resilience=AT_ONCE | {"lose": "node"},
    )
    assert plan.status == status
    assert any("not every way" in reason for reason in plan.reasons) == (status == "infeasible")


def test_a_short_deadline_cannot_wait_for_the_night():
    plan = planned_day([CHAT, waiting("hourly", 20, 1)], quarterly(1))
    assert plan.periods[0].nodes == {"sxm": 12}


def test_hourly_nodes_follow_a_burst_of_work_that_cannot_wait_long():
    """Four hours at 100 are done in 4.95 by nine nodes, which the other 19 hours do not need."""
    burst = band("burst", peak_rps=100, profile=[0] * 8 + [1] * 4 + [0] * 12, deadline_hours=1)
    plan = planned_day([band("chat", peak_rps=10), burst], hourly(1))
    assert nodes_by_hour(plan.periods[0])[:24] == [1] * 8 + [10] * 5 + [1] * 11


def test_every_level_keeps_the_pools_of_the_largest():
    """The night would do on one pair at TP1, but the day's replicas would all have to restart."""
    rates = {1: 4, 2: 20}
    measured = [
        {"node_type": "sxm", "precision": "fp8", "tp": tp, "rps_per_replica": rps}
        for tp, rps in rates.items()
    ]
    profile = [4] * 12 + [100] * 12
    bands = [band(n, peak_rps=100, profile=profile) | {"measured": measured} for n in "ab"]
    plan = planned_day(bands, hourly(1), node={"gpus": 2}, tp=[1, 2])
    assert {pool.tp for level in plan.periods[0].levels for pool in level.pools} == {2}
    assert nodes_by_hour(plan.periods[0])[:24] == [2] * 12 + [10] * 12
    assert f"adds at most USD {12 * DAYS:,.0f}" in plan.candidates.restrictions[0]


def cheapest_of_all(needs_by_quarter, prices, most_hourly, lead_hours):
    """Every reservation for both quarters, and every rental in each."""
    reserved_price, rent_price, hourly_price = prices

    def quarter_cost(needs, reserved, rented):
        extra = [max(need - reserved - rented, 0) for need in needs]
        started = sum(
            max(extra_nodes - extra[hour - 1], 0) for hour, extra_nodes in enumerate(extra)
        )
        bill = (sum(extra) + started * lead_hours) * DAYS * hourly_price
        base = (reserved * reserved_price + rented * rent_price) * HOURS
        return base + bill if max(extra) <= most_hourly else math.inf

    sizes = range(max(map(max, needs_by_quarter)) + 1)
    first, second = needs_by_quarter
    return min(
        quarter_cost(first, early, rented) + quarter_cost(second, early + late, then_rented)
        for early, late, rented, then_rented in product(sizes, repeat=4)
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_mix_costs_what_exhaustive_search_finds(seed):
    draw = random.Random(seed)
    shapes = [(draw.randint(1, 25), draw.randint(1, 25)) for _ in range(4)]
    hours = [shape for _ in range(8) for shape in [draw.choice(shapes)] * 3]
    profiles = list(zip(*hours, strict=True))
    bands = [band(f"b{n}", peak_rps=max(p), profile=p) for n, p in enumerate(profiles)]
    prices = draw.uniform(1, 2), draw.uniform(1.2, 2.5), draw.uniform(2, 4)
    most, minutes = draw.randint(1, 6), draw.choice([0, 15, 45])
    reserve = {"name": "year", "kind": "reserve", "term_quarters": 2}
    plan = planned_day(
        bands,
        reserve | {"price_per_node_hour": prices[0]},
        quarterly(prices[1]),
        hourly(prices[2], max_nodes=most, ready_minutes=minutes),
        forecast={"quarters": 2, "growth_per_quarter": 0.5},
    )
    needs = [[sum(math.ceil(r * f / 10) for r in hour) for hour in hours] for f in (1, 1.5)]
    assert plan.cost.total == pytest.approx(cheapest_of_all(needs, prices, most, minutes / 60))


@pytest.fixture(scope="module")
def whole_day():
    bands = [CHAT, waiting("nightly", 5, 24)]
    return planned_day(bands, quarterly(1.5), hourly(3, ready_minutes=6))


@pytest.mark.parametrize(
    ("key", "value", "fault"),
    [
        ("orders.1.hourly.lead_s", 0, "is asked for too late"),
        ("orders.1.hourly.node_hours", 1, "hourly.node_hours is 1.00"),
        ("orders.1.hourly.nodes_by_level.0", 4, "the orders give"),
        ("orders.1.cash_per_node", 1, "cash_per_node is 1.00"),
        ("scenario.node_types.0.offers.1.price_per_node_hour", 4, "cost.total is"),
        ("scenario.node_types.0.offers.1.max_nodes", 2, "outside the offer's sizes"),
        ("scenario.node_types.0.max_nodes", 9, "max_nodes is exceeded"),
        ("scenario.bands.0.profile.3", 9, "more demand in hour 3"),
        ("scenario.bands.1.deadline_hours", 2, "waits for more than its 2 h"),
        ("scenario.bands.1.mean_rps", 6, "waits for more than its 24 h"),
        ("periods.0.levels.1.hours.0", 0, "each hour of the week once"),
        ("periods.0.levels.2.placement.0.count", 1, "the placement has"),
        ("periods.0.levels.2.checks.0.pass", False, "has not passed a replay"),
        ("periods.0.levels.0.hourly_nodes", {}, "by the hour"),
    ],
)
def test_the_audit_finds_what_is_wrong_at_any_level(whole_day, key, value, fault):
    assert audit(whole_day) == []
    place = document = whole_day.model_dump(mode="json", by_alias=True)
    *path, last = (int(part) if part.isdigit() else part for part in key.split("."))
    for part in path:
        place = place[part]
    place[last] = value
    assert fault in "\n".join(audit(Plan.model_validate(document)))


def test_verify_fails_the_level_whose_hours_got_busier(whole_day):
    busier = [9, *OFFICE[1:]]
    result = fleetplan.verify(whole_day, [f"bands.chat.profile={busier}"])
    (level,) = {check.level for check in result.checks if not check.passed}
    assert 0 in whole_day.periods[0].levels[level].hours


def test_a_written_fleet_is_replayed_at_every_level(tmp_path):
    day = band("day", peak_rps=100, profile=[10] * 12 + [2] * 12)
    night = band("night", peak_rps=80, profile=[1] * 12 + [8] * 12)
    pools = [
        {"name": n, "node_type": "sxm", "precision": "fp8", "tp": 1, "replicas": r, "bands": [n]}
        for n, r in (("day", 10), ("night", 4))
    ]
    (path := tmp_path / "fleet.json").write_text(json.dumps({"pools": pools}))
    result = fleetplan.verify(day_scenario([day, night], quarterly(1)), fleet=path)
    assert {(c.band, c.level) for c in result.checks if not c.passed} == {("night", 1)}


def test_a_plan_that_is_given_as_the_fleet_brings_all_its_levels(whole_day, tmp_path, capsys):
    (path := tmp_path / "plan.json").write_text(whole_day.to_json())
    result = fleetplan.verify(whole_day.scenario, fleet=path)
    assert [sum(pool.replicas for pool in fleet.pools) for fleet in result.fleets] == [10, 5, 4]
    show_verification(whole_day.scenario, result)
    assert "passes its replay for Q1, on" in capsys.readouterr().out


def test_work_that_waits_is_fed_evenly_to_a_written_pool_of_its_own(tmp_path):
    pools = [
        {"node_type": "sxm", "precision": "fp8", "tp": 1, "replicas": replicas, "bands": [name]}
        for name, replicas in (("chat", 10), ("nightly", 1))
    ]
    (path := tmp_path / "fleet.json").write_text(json.dumps({"pools": pools}))
    scenario = day_scenario([CHAT, waiting("nightly", 8, 24)], quarterly(1))
    levels = [level for level, _ in fleets_to_run(scenario, None, path, None)]
    assert [level.peak_rps["nightly"] for level in levels] == pytest.approx([8] * 3, rel=1e-4)


def test_a_pool_keeps_its_name_and_arguments_while_waiting_work_comes_and_goes():
    chat = {"peak_rps": 60, "profile": OFFICE}
    nightly = {"name": "nightly", "peak_rps": None, "mean_rps": 5, "deadline_hours": 24}
    nightly |= {"input_tokens": 4000, "slo": {"percentile": 90, "e2e_ms": "24 h"}}
    nodes = [{"name": "pair", "gpu": "h100-sxm", "gpus": 2, "offers": [quarterly(2), hourly(3)]}]
    plan = fleetplan.plan(small_scenario(chat, nightly, node_types=nodes, engine="vllm"))
    pools = [pool for level in plan.periods[0].levels for pool in level.pools]
    assert {len(pool.bands) for pool in pools} == {1, 2}
    assert len({(pool.name, pool.engine_args, pool.routing_policy) for pool in pools}) == 1
    assert fleetplan.verify(plan).passed


def test_the_same_pool_may_keep_other_arguments_in_another_quarter(monkeypatch):
    """Ten replicas carry the first quarter's days and the second's nights."""

    def by_quarter(family, _):
        setup = family.widest.setups[{"Q1": -1, "Q2": -2}[family.quarter]]
        return dict.fromkeys(family.pools, setup)

    monkeypatch.setattr(Family, "setups_like", by_quarter)
    chat, forecast = CHAT | {"profile": [1] * 12 + [2] * 12}, {"quarters": 2}
    plan = planned_day(
        [chat | {"growth_per_quarter": 1}], hourly(3), forecast=forecast, engine="vllm"
    )
    budgets = [
        [level.pools[0].engine_args.max_num_batched_tokens for level in period.levels]
        for period in plan.periods
    ]
    assert budgets == [[8192, 8192], [4096, 4096]]
