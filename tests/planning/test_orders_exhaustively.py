"""The planner against trying every schedule of orders, with books kept another way."""

import random
from typing import NamedTuple

import numpy as np
import pytest
from pytest import approx

from fleetplan import Options, plan
from fleetplan.scenario import periods
from order_cases import QUARTERS, RENT, RPS_OF_GPU, buy, node, order_scenario, reserve

HORIZON, MOST_IN_AN_ORDER = 3, 4
SECONDS = 2190 * 3600


def random_scenario(seed, with_futures):
    """At most seven orders to decide, and no quarter needs more than four nodes of a type."""
    pick = random.Random(seed).choice

    def terms(*leads):
        return {
            "lead_quarters": pick(leads),
            "min_order_nodes": pick([1, 1, 2, 3]),
            "max_nodes": pick([None, None, 2]),
            "price_change_per_year": pick([0, -0.3, 0.3]),
        }

    first = pick([RENT, RENT | terms(0), reserve(850, 2, name="half", **terms(0))])
    reservation = reserve(pick([400, 600]), pick([2, 4]), upfront_per_node=700, **terms(1))
    purchase = buy(
        pick([3000, 5000]),
        pick([1, 2, 8]),
        resale_per_node=500,
        upkeep_per_node_month=30,
        **terms(1),
    )
    held = [{"count": pick([0, 1, 2]), pick(["first_period", "last_period"]): pick(QUARTERS[:3])}]
    own = {"power_kw": 1, "holdings": held, "max_nodes": pick([None, None, 3])}
    if is_mixed := pick([True, False]):
        nodes = [node(first, reservation, **own), node(purchase, name="nvl", power_kw=0.5)]
    else:
        nodes = [node(first, reservation, purchase, **own)]
    lose = pick(["none", "none", "node"])
    most = (12 if lose == "node" else 16) if is_mixed else 20
    finance = {"discount_rate": pick([0, 0.2]), "budget_per_quarter": pick([None, None, 11000])}
    futures = [
        {"name": "low", "probability": 0.2, "extra_growth_per_quarter": -0.4},
        {"name": "base", "probability": 0.5},
        {"name": "high", "probability": 0.3, "demand_factor": pick([1.25, 1.5])},
    ]
    return order_scenario(
        [pick([most // 3, most - 5, most - 1, most]) for _ in range(HORIZON)],
        *nodes,
        resilience={"lose": lose},
        site={"price_per_kwh": 0.1, "pue": 1.2, "max_kw": pick([None, 2.5, 4])},
        finance=finance | {"shortfall_price": pick([0.05, 0.2, 2])},
        futures=futures * with_futures,
    )


class Choice(NamedTuple):
    """One order or holding. Arrays are for one node, by quarter."""

    counts: list
    is_now: bool
    node_type: object
    serves: np.ndarray
    cash: np.ndarray
    kw: np.ndarray
    cost: float


def choices_of(scenario):
    """Cost is the cash paid, less what the node is still worth at the end, all discounted."""
    when = np.arange(HORIZON)
    factor = (1 + scenario.finance.discount_rate) ** -0.25
    for node_type in scenario.node_types:
        site_kw = node_type.power_kw * scenario.site.pue
        for held in node_type.holdings:
            first, last = held.first_period or QUARTERS[0], held.last_period or QUARTERS[-1]
            serves = np.array([first <= quarter <= last for quarter in QUARTERS[:HORIZON]])
            cash = serves * site_kw * 219
            yield Choice(
                [held.count], True, node_type, serves, cash, serves * site_kw, cash @ factor**when
            )
        for offer in node_type.offers:
            length = offer.term_quarters or offer.life_quarters or 1
            for ready in range(offer.lead_quarters, HORIZON):
                ordered = ready - offer.lead_quarters
                drift = (1 + offer.price_change_per_year) ** (ordered / 4)
                price = drift * (offer.purchase_price_per_node or offer.upfront_per_node)
                serves = (ready <= when) & (when < ready + length)
                kw = serves * site_kw * (offer.kind == "buy")
                monthly = drift * (offer.price_per_node_month or 0) + offer.upkeep_per_node_month
                cash = serves * 3 * monthly + kw * 219 + price * (when == ordered)
                cash -= offer.resale_per_node * (when == ready + length)
                worth = price - (price - offer.resale_per_node) * serves.sum() / length
                cost = cash @ factor**when - worth * factor**HORIZON * (ready + length >= HORIZON)
                counts = range(offer.min_order_nodes, (offer.max_nodes or MOST_IN_AN_ORDER) + 1)
                is_now = ordered == 0 and offer.kind != "rent"
                yield Choice([0, *counts], is_now, node_type, serves, cash, kw, cost)


def least_costs(scenario):
    """By future, the least cost after each way of ordering now. Infinite where there is none."""
    choices = sorted(choices_of(scenario), key=lambda choice: not choice.is_now)
    grids = np.meshgrid(*(choice.counts for choice in choices), indexing="ij")
    counts = np.stack([grid.ravel() for grid in grids], axis=1)
    limits = [
        ([choice.cash for choice in choices], scenario.finance.budget_per_quarter),
        ([choice.kw for choice in choices], scenario.site.max_kw),
    ]
    carried = 0
    for node_type in scenario.node_types:
        serves = [choice.serves * (choice.node_type is node_type) for choice in choices]
        limits.append((serves, node_type.max_nodes))
        alive = counts @ np.array(serves, int) - (scenario.resilience.lose == "node")
        carried = carried + alive.clip(0) * RPS_OF_GPU[node_type.gpu]
    base = np.array([period.peak_rps["chat"] for period in periods(scenario)])
    cost = counts @ [choice.cost for choice in choices]
    for uses, most in limits:
        cost[(counts @ np.array(uses, float) > (most or np.inf) + 1e-9).any(axis=1)] = np.inf
    discounts = (1 + scenario.finance.discount_rate) ** (-np.arange(HORIZON) / 4)
    ways_now = np.prod([len(choice.counts) for choice in choices if choice.is_now])
    least = {}
    for name, factors in factors_of(scenario).items():
        demand = base * factors
        whole_percents = np.floor(100 * carried / demand + 1e-9) / 100
        unserved = 1 - np.maximum(whole_percents, 1 / factors).clip(max=1)
        lost = unserved * demand * SECONDS / 1000 * scenario.finance.shortfall_price @ discounts
        is_enough = (carried >= np.minimum(demand, base) - 1e-9).all(axis=1)
        least[name] = np.where(is_enough, cost + lost, np.inf).reshape(ways_now, -1).min(axis=1)
    return least


def factors_of(scenario):
    return {"base": np.ones(HORIZON)} | {
        f.name: f.demand_factor * (1 + f.extra_growth_per_quarter) ** np.arange(HORIZON)
        for f in scenario.futures
    }


def solver_for(seed):
    return Options(solver=["highs", "cbc"][seed % 2], gap=0)


@pytest.mark.parametrize("seed", range(16))
def test_no_schedule_is_cheaper(seed, monkeypatch):
    if seed % 4 > 1:  # as for large fleets, whose mixes are too many to list
        monkeypatch.setattr("fleetplan_solvers.cuts.MOST_MIXES", 0)
    scenario = random_scenario(seed, with_futures=False)
    least, made = least_costs(scenario)["base"].min(), plan(scenario, options=solver_for(seed))
    if least == np.inf:
        assert made.status == "infeasible"
        assert made.reasons
        assert all(" short in " in reason for reason in made.reasons)
    else:
        assert (made.status, made.cost.total) == ("optimal", approx(least, rel=2e-5))


@pytest.mark.parametrize("seed", [101, 102, 103, 119, 131, 148])
def test_no_schedule_is_cheaper_on_average_and_regrets_are_true(seed, monkeypatch):
    """In four of these, the best first orders are not the base future's own."""
    if seed % 4 == 3:
        monkeypatch.setattr("fleetplan_solvers.cuts.MOST_MIXES", 0)
    scenario = random_scenario(seed, with_futures=True)
    least, made = least_costs(scenario), plan(scenario, options=solver_for(seed))
    expected = sum(future.probability * least[future.name] for future in scenario.futures)
    assert (made.status, made.risk.expected_cost) == ("optimal", approx(expected.min(), rel=2e-5))
    for future in made.risk.futures:
        for outcome in (future.planned, future.base_only):
            assert outcome.cost - outcome.regret == approx(least[future.name].min(), rel=2e-5)
    best_for_base = np.isclose(least["base"], least["base"].min(), rtol=2e-5)
    assert np.isclose(expected[best_for_base], made.risk.base_only_expected_cost, rtol=2e-5).any()
