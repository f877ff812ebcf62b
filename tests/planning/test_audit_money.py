"""The audit finds each cost and limit that a plan's orders do not bear out."""

import pytest

from fleetplan.plans.audit import audit
from fleetplan.plans.plan import Plan
from order_cases import RENT, buy, node, planned, reserve

NODE, PERIOD = "scenario.node_types.0", "periods.1"
PARTS = [
    f"{books}.{part}"
    for books in ("amortised_parts", "cash_parts")
    for part in ("hardware", "rent", "power", "upkeep")
]


@pytest.fixture(scope="module")
def plan():
    """It has a holding, and orders of every kind: the first two reserve 1 and buy 2."""
    offers = (
        reserve(700, upfront_per_node=400, max_nodes=1),
        buy(3000, 2, lead_quarters=1, resale_per_node=500, upkeep_per_node_month=20, max_nodes=2),
        RENT,
    )
    made = planned(
        [30, 60, 60, 60],
        node(*offers, power_kw=1, holdings=[{"count": 1}]),
        site={"price_per_kwh": 0.1, "pue": 1.2, "max_kw": 3.6},
        finance={"discount_rate": 0.1},
    )
    assert [(o.offer, o.count) for o in made.orders[:3]] == [
        ("reserve", 1),
        ("buy", 2),
        ("rent", 1),
    ]
    assert audit(made) == []
    return made


def faults_with(plan, key, change):
    place = document = plan.model_dump(mode="json", by_alias=True)
    *path, last = (int(part) if part.isdigit() else part for part in key.split("."))
    for part in path:
        place = place[part]
    place[last] = change(place[last]) if callable(change) else change
    return "\n".join(audit(Plan.model_validate(document)))


@pytest.mark.parametrize(
    "key",
    [
        *(f"cost.{name}" for name in ("total", "cash", "committed_after_horizon", "gap")),
        *(f"{PERIOD}.cost.{name}" for name in ("total", "cash", *PARTS)),
        f"{PERIOD}.site_kw",
        "orders.0.cash_per_node",
    ],
)
def test_a_figure_that_is_out_by_one_is_named(plan, key):
    assert f"{key.split('.')[-1]} is " in faults_with(plan, key, lambda figure: figure + 1)


@pytest.mark.parametrize(
    ("key", "change", "fault"),
    [
        ("cost.lower_bound", 1e6, "the lower bound is above the cost"),
        ("cost.gap", 0.1, "is called optimal"),
        ("orders", lambda orders: orders[1:], "2027Q1: the orders give {'sxm': 2}"),
        ("orders", lambda orders: [orders[0], *orders], "sxm/reserve in 2027Q1 is outside"),
        ("orders.0.offer", "gift", "is not on offer"),
        ("orders.1.ready", "2027Q1", "cannot be ready in 2027Q1"),
        ("orders.1.last_period", "2029Q1", "is to buy until 2027Q3"),
        ("orders.1.kind", "rent", "is to buy until"),
        (f"{NODE}.offers.1.min_order_nodes", 3, "sxm/buy in 2027Q1 is outside"),
        (f"{NODE}.offers.1.max_nodes", 1, "sxm/buy in 2027Q1 is outside"),
        (f"{NODE}.offers.1.resale_per_node", 600, "2027Q4: cash_parts.hardware"),
        (f"{NODE}.offers.2.price_change_per_year", 0.1, "2027Q2: cash_parts.rent"),
        (f"{NODE}.holdings.0.first_period", "2027Q2", "2027Q1: the orders give"),
        (f"{NODE}.holdings.0.last_period", "2027Q3", "2027Q4: the orders give"),
        (f"{NODE}.max_nodes", 5, "2027Q2: sxm's max_nodes is exceeded"),
        ("scenario.site.max_kw", 3.5, "2027Q2: site.max_kw is exceeded"),
        ("scenario.site.max_nodes", 2, "2027Q2: site.max_nodes is exceeded"),
        ("scenario.finance.budget_per_quarter", 11000, "2027Q1: the budget is exceeded"),
        ("scenario.finance.budgets", [{"period": "2027Q2", "cash": 1}], "2027Q2: the budget"),
        ("scenario.finance.discount_rate", 0.11, "2027Q2: cost.total"),
    ],
)
def test_an_order_or_a_limit_that_does_not_fit_is_named(plan, key, change, fault):
    assert fault in faults_with(plan, key, change)
