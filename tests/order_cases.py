"""Scenarios whose orders can be worked by hand: a node is one GPU, and carries a stated rate."""

from fleetplan import Options, plan
from small_fleets import CHAT, small_scenario

RPS_OF_GPU = {"h100-sxm": 10, "h100-nvl": 6}
QUARTERS = [f"{year}Q{quarter}" for year in (2027, 2028) for quarter in (1, 2, 3, 4)]
RENT = {"name": "rent", "kind": "rent", "price_per_node_month": 1000}  # 3,000 a quarter


def buy(price, life_quarters=4, **terms):
    terms |= {"purchase_price_per_node": price, "life_quarters": life_quarters}
    return {"name": "buy", "kind": "buy", **terms}


def reserve(monthly, term_quarters=4, **terms):
    terms |= {"price_per_node_month": monthly, "term_quarters": term_quarters}
    return {"name": "reserve", "kind": "reserve", **terms}


def node(*offers, name="sxm", **values):
    return {"name": name, "gpu": f"h100-{name}", "gpus": 1, "offers": offers, **values}


def order_scenario(peaks, *nodes, band=None, **values):
    """`peaks` has a rate for each quarter from 2027Q1. Nothing fails, and electricity is free,
    unless `resilience` and `site` say otherwise."""
    measured = [
        {
            "node_type": n["name"],
            "precision": "fp8",
            "tp": 1,
            "rps_per_replica": RPS_OF_GPU[n["gpu"]],
        }
        for n in nodes
    ]
    table = [
        {"period": quarter, "band": CHAT["name"], "peak_rps": peak}
        for quarter, peak in zip(QUARTERS, peaks, strict=False)
    ]
    defaults = {"resilience": {"lose": "none"}, "forecast": {"table": table}}
    defaults["site"] = {"price_per_kwh": 0}
    return small_scenario(
        {"measured": measured} | (band or {}), node_types=nodes, **defaults | values
    )


def manual_quote():
    """The quote of docs/orders.md. 46.41% a year is 10% a quarter."""
    quote = {"name": "buy", "kind": "buy", "purchase_price_per_node": "10k"}
    quote |= {"life_years": 1, "lead_weeks": 10, "discounts": [{"from_nodes": 4, "share": "30%"}]}
    quote |= {"one_off_cost": "2k", "tax_rate": "10%", "deposit": "30%"}
    racks = {"racks": 2, "max_kw_per_rack": 2, "price_per_kw_month": 50}
    return order_scenario(
        [30, 30, 30],
        node(quote, RENT | {"price_per_node_month": 1500}, power_kw=0.8, rack_units=4),
        site=racks | {"price_per_kwh": 0.1, "pue": 1.25},
        finance={"discount_rate": 0.4641, "budget_per_year": "50k"},
    )


def planned(peaks, *nodes, options=None, **values):
    return plan(order_scenario(peaks, *nodes, **values), options=options or Options())


def orders(made):
    """As (quarter counted from 0, offer, count)."""
    return sorted((QUARTERS.index(order.period), order.offer, order.count) for order in made.orders)
