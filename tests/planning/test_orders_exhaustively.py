"""The planner against trying every schedule of orders, with books kept another way."""

import random
from itertools import compress, product
from typing import NamedTuple

import numpy as np
import pytest
from pytest import approx

from fleetplan import Options, capacity, plan
from fleetplan.scenario import Scenario, periods
from order_cases import QUARTERS, RENT, RPS_OF_GPU, buy, node, order_scenario, reserve

HORIZON, MOST_IN_AN_ORDER = 3, 4
FIRST_WITH_TERMS = 1000  # From this seed on, offers have a quote's terms, and the site has racks.
BOUND_BY_RACKS_OR_YEARS = [1017, 1021, 1025, 1044, 1046, 1051, 1060, 1061]
WHEN = np.arange(HORIZON)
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
    first_type = {"power_kw": 1, "holdings": held, "max_nodes": pick([None, None, 3])}
    if is_mixed := pick([True, False]):
        nodes = [node(first, reservation, **first_type), node(purchase, name="nvl", power_kw=0.5)]
    else:
        nodes = [node(first, reservation, purchase, **first_type)]
    lose = pick(["none", "none", "node"])
    most = (12 if lose == "node" else 16) if is_mixed else 20
    finance = {"discount_rate": pick([0, 0.2]), "budget_per_quarter": pick([None, None, 11000])}
    futures = [
        {"name": "low", "probability": 0.2, "extra_growth_per_quarter": -0.4},
        {"name": "base", "probability": 0.5},
        {"name": "high", "probability": 0.3, "demand_factor": pick([1.25, 1.5])},
    ]
    scenario = order_scenario(
        [pick([most // 3, most - 5, most - 1, most]) for _ in range(HORIZON)],
        *nodes,
        resilience={"lose": lose},
        site={"price_per_kwh": 0.1, "pue": 1.2, "max_kw": pick([None, 2.5, 4])},
        finance=finance | {"shortfall_price": pick([0.05, 0.2, 2])},
        futures=futures * with_futures,
    )
    return with_a_quotes_terms(scenario, seed) if seed >= FIRST_WITH_TERMS else scenario


def with_a_quotes_terms(scenario, seed):
    """Drawn apart from the rest of the scenario. The fiscal year may turn inside the horizon."""
    pick = random.Random(f"terms {seed}").choice
    values = scenario.model_dump(mode="json", exclude_none=True)
    for node_type in values["node_types"]:
        node_type["rack_units"] = pick([10, 15, 22])
        for offer in (offer for offer in node_type["offers"] if offer["kind"] != "rent"):
            steps = pick([[], [(3, 0.4)], [(2, 0.1), (4, 0.5)], [(2, 0.55)]])
            offer["discounts"] = [{"from_nodes": n, "share": share} for n, share in steps]
            offer |= {"one_off_cost": pick([0, 300, 1500]), "tax_rate": pick([0, 0.2])}
            offer["deposit"] = pick([None, 0, 0.3]) if offer["kind"] == "buy" else None
    values["site"] |= {"racks": pick([None, 1, 2, 2]), "max_kw_per_rack": pick([None, 1.4, 1.6])}
    values["site"] |= {"price_per_kw_month": pick([0, 40]), "max_kw": pick([None, 4])}
    values["finance"] |= {"budget_per_year": pick([None, 9000, 14000, 20000])}
    values["finance"] |= {"fiscal_year_start_month": pick([1, 4, 7])}
    return Scenario.model_validate(values)


class Choice(NamedTuple):
    """One order or holding. `serves` and `kw` are for one node; the rest have a row a count."""

    counts: list
    is_now: bool
    node_type: object
    serves: np.ndarray
    kw: np.ndarray
    cash: np.ndarray
    cost: np.ndarray
    owed_later: np.ndarray


def choices_of(scenario):
    for node_type in scenario.node_types:
        for held in node_type.holdings:
            first, last = held.first_period or QUARTERS[0], held.last_period or QUARTERS[-1]
            serves = np.array([first <= quarter <= last for quarter in QUARTERS[:HORIZON]])
            kw = serves * node_type.power_kw
            cash = np.outer([held.count], kw * cost_of_a_kw(scenario))
            cost = cash @ discounts_of(scenario)[:-1]
            yield Choice([held.count], True, node_type, serves, kw, cash, cost, np.zeros(1))
        for offer in node_type.offers:
            for ready in range(offer.lead_quarters, HORIZON):
                yield order_choice(scenario, node_type, offer, ready)


def order_choice(scenario, node_type, offer, ready):
    """Cost is the cash paid, less what the nodes are still worth at the end, all discounted."""
    ordered, length = ready - offer.lead_quarters, offer.term_quarters or offer.life_quarters or 1
    counts = np.array([0, *range(offer.min_order_nodes, (offer.max_nodes or MOST_IN_AN_ORDER) + 1)])
    factor = np.full(len(counts), (1 + offer.price_change_per_year) ** (ordered / 4))
    drift, taxed = factor[0], 1 + offer.tax_rate
    for step in offer.discounts:
        factor[counts >= step.from_nodes] = drift * (1 - step.share)
    price = counts * factor * (offer.purchase_price_per_node or offer.upfront_per_node)
    capital = (price + offer.one_off_cost * (counts > 0)) * taxed
    fees = counts * factor * taxed * 3 * (offer.price_per_node_month or 0)
    resale, deposit = counts * offer.resale_per_node, 1 if offer.deposit is None else offer.deposit
    serves = (ready <= WHEN) & (ready + length > WHEN)
    kw = serves * node_type.power_kw * (offer.kind == "buy")
    cash = np.outer(counts, serves * 3 * offer.upkeep_per_node_month + kw * cost_of_a_kw(scenario))
    cash += np.outer(fees, serves) - np.outer(resale, ready + length == WHEN)
    cash += np.outer(capital, deposit * (ordered == WHEN) + (1 - deposit) * (ready == WHEN))
    worth = (capital - (capital - resale) * serves.sum() / length) * (ready + length >= HORIZON)
    cost = np.column_stack([cash, -worth]) @ discounts_of(scenario)
    is_now, owed_later = ordered == 0 and offer.kind != "rent", fees * (length - serves.sum())
    return Choice(list(counts), is_now, node_type, serves, kw, cash, cost, owed_later)


def cost_of_a_kw(scenario):
    return scenario.site.pue * 219 + 3 * scenario.site.price_per_kw_month


def discounts_of(scenario):
    """With that of the horizon's end."""
    return (1 + scenario.finance.discount_rate) ** (-np.arange(HORIZON + 1) / 4)


def fits_the_racks(scenario, counts):
    """By trying every rack for every node."""
    site = scenario.site
    nodes = [
        node_type
        for node_type, n in zip(scenario.node_types, counts, strict=True)
        for _ in range(n)
    ]
    if len(nodes) > 4 * site.racks:  # None is under 10U.
        return False
    for places in product(range(site.racks), repeat=len(nodes)):
        racks = [list(compress(nodes, np.equal(places, rack))) for rack in range(site.racks)]
        units = max(sum(node_type.rack_units for node_type in rack) for rack in racks)
        kw = max(sum(node_type.power_kw for node_type in rack) for rack in racks)
        if units <= 42 and kw <= (site.max_kw_per_rack or np.inf):
            return True
    return False


class Schedules:
    """Every way of ordering, a row each. Those that order alike now are next to one another."""

    def __init__(self, scenario):
        self.scenario = scenario
        self.choices = sorted(choices_of(scenario), key=lambda choice: not choice.is_now)
        grids = np.meshgrid(*(range(len(choice.counts)) for choice in self.choices), indexing="ij")
        self.picks = [
            (choice, grid.ravel()) for choice, grid in zip(self.choices, grids, strict=True)
        ]
        self.counts = np.stack(
            [np.take(choice.counts, rows) for choice, rows in self.picks], axis=1
        )
        self.carried = sum(
            (self.nodes(node_type) - (scenario.resilience.lose == "node")).clip(0)
            * RPS_OF_GPU[node_type.gpu]
            for node_type in scenario.node_types
        )
        self.base = np.array([period.peak_rps["chat"] for period in periods(scenario)])

    def summed(self, name):
        return sum(getattr(choice, name)[rows] for choice, rows in self.picks)

    def nodes(self, node_type, only_owned=False):
        serves = [choice.kw > 0 if only_owned else choice.serves for choice in self.choices]
        is_of_type = [[choice.node_type is node_type] for choice in self.choices]
        return self.counts @ (np.array(serves, int) * is_of_type)

    def keep_the_limits(self):
        scenario, cash = self.scenario, self.summed("cash")
        finance, site = scenario.finance, scenario.site
        is_early = finance.fiscal_year_start_month > 3 * WHEN + 1
        limits = [
            (cash, finance.budget_per_quarter),
            (cash @ np.column_stack([is_early, ~is_early]), finance.budget_per_year),
            (
                self.counts @ np.array([choice.kw for choice in self.choices]) * site.pue,
                site.max_kw,
            ),
            *((self.nodes(node_type), node_type.max_nodes) for node_type in scenario.node_types),
        ]
        kept = np.all([(used <= (most or np.inf) + 1e-9).all(axis=1) for used, most in limits], 0)
        if site.racks:
            owned = np.stack(
                [self.nodes(node_type, only_owned=True) for node_type in scenario.node_types], 2
            )
            fits = np.zeros(owned.max(axis=(0, 1)) + 1, bool)
            for counts in np.ndindex(fits.shape):
                fits[counts] = fits_the_racks(scenario, counts)
            kept &= fits[tuple(owned.T)].all(axis=0)
        return kept


def least_costs(scenario):
    """By future, the least cost after each way of ordering now. Infinite where there is none."""
    every = Schedules(scenario)
    cost = np.where(every.keep_the_limits(), every.summed("cost"), np.inf)
    carried, base, discounts = every.carried, every.base, discounts_of(scenario)[:-1]
    ways_now = np.prod([len(choice.counts) for choice in every.choices if choice.is_now])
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


@pytest.mark.parametrize("seed", [*range(16), *range(1000, 1008), *BOUND_BY_RACKS_OR_YEARS])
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


@pytest.mark.parametrize("seed", [101, 102, 103, 119, 131, 148, 1101, 1102, 1111, 1114])
def test_no_schedule_is_cheaper_on_average_and_regrets_are_true(seed, monkeypatch):
    """In four of the first six, the best first orders are not the base future's own."""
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


@pytest.mark.parametrize("seed", [1001, 1005, 1006, 1008])
def test_no_schedule_carries_more_for_the_cash(seed):
    scenario, budget = random_scenario(seed, with_futures=False), 12_000
    every = Schedules(scenario)
    spent = every.summed("cash").sum(axis=1) + every.summed("owed_later")
    most = (every.carried / every.base).min(axis=1)[every.keep_the_limits() & (spent <= budget)]
    result = capacity(scenario, budget=budget)
    assert most.max() * 0.98 <= result.multiple <= most.max()
    assert result.cash + result.committed_after_horizon <= budget
