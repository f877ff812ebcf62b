"""Plans with figures put in by hand, which the planner would take minutes to reach."""

from fleetplan.plans.money import CostParts, Order, PeriodCost
from fleetplan.plans.risk import FutureOutcome, FutureRisk, Risk
from fleetplan.plans.verdict import (
    BindingLimit,
    LikeForLike,
    OneNodeType,
    PastTheHorizon,
    ProviderCost,
    Renting,
    Rival,
    UnitCosts,
    Variation,
    Verdict,
)
from fleetplan.scenario.actuals import ActualPeak, Actuals

BENCHMARK = (
    "{} in fp8-kv8 at TP2 with a token budget of 2,048, at 12,944 input and 342 output tokens, "
    "with up to 140 requests in flight on a replica, and in open loop at 93% of its highest rate"
)


def changed(model, **values):
    kept = {
        key: tuple(value) if isinstance(value, list) else value for key, value in values.items()
    }
    return model.model_copy(update=kept)


def order(kind, count, node_type="hgx", offer="quote", period="2027Q3", **values):
    quarters = {"period": period, "ready": period, "last_period": period}
    named = {"kind": kind, "count": count, "node_type": node_type, "offer": offer}
    return Order(**{**quarters, **named, "cash_per_node": 100_000, **values})


def variation(plan, more, *orders, **values):
    """It costs `more` than the plan, and takes twice that more in cash."""
    totals = {"total": plan.cost.total + more, "cash": plan.cost.cash + 2 * more}
    return Variation(**{**totals, "extra_cost": more, "gap": 0, "orders": orders, **values})


def with_verdict(plan, **parts):
    return changed(plan, verdict=Verdict(**parts))


def with_futures(plan, names=("low", "base", "high")):
    outcomes = [
        FutureOutcome(
            cost=plan.cost.total * n, regret=9e5, unserved_requests=2e9, worst_unserved_share=0.1
        )
        for n in range(1, len(names) + 1)
    ]
    futures = [
        FutureRisk(name=name, probability=1 / len(names), planned=outcome, base_only=outcome)
        for name, outcome in zip(names, outcomes, strict=True)
    ]
    mean = sum(outcome.cost for outcome in outcomes) / len(names)
    risk = Risk(expected_cost=mean, base_only_expected_cost=mean, futures=futures)
    return changed(plan, risk=risk)


def with_every_finding(plan, node_type="nvl", offer="quote-b"):
    orders = [order(kind, 1200, node_type, offer) for kind in ("buy", "reserve", "rent")]
    orders.append(changed(orders[-1], period="2027Q4", ready="2027Q4"))
    alike = LikeForLike(
        margin=0.08,
        total=plan.cost.total - 7000,
        rival_total=plan.cost.total - 9000,
        is_decided=False,
        benchmark=BENCHMARK.format(node_type),
    )
    key = f"node_types.{node_type}.offers.{offer}.max_nodes"
    limits = [
        BindingLimit(key=key, unit=unit, period="2028Q2", stated=68, needed=79.56, price=price)
        for key, unit, price in (
            ("site.max_kw", "kW", 27_551),
            (key, "nodes", 9000),
            ("finance.budget_per_quarter", "cash", 800),
        )
    ]
    provider = ProviderCost(
        name=offer,
        total=4_500_000,
        per_million_tokens=0.72,
        break_even_share=2.5,
        break_even_tokens_per_day=3.2e9,
        is_within_reach=False,
    )
    unit_costs = UnitCosts(
        per_million_tokens=0.28,
        per_million_tokens_with_capital=0.42,
        total_with_capital=plan.cost.total + 50_000,
        unpriced_holdings={node_type: 2},
        providers=(provider, changed(provider, total=5e6)),
    )
    periods = [
        changed(
            p,
            held_capital=9e3 * len(p.band_costs),
            band_costs={b: changed(c, held_capital=9e3) for b, c in p.band_costs.items()},
        )
        for p in plan.periods
    ]
    return with_verdict(
        changed(plan, unit_costs=unit_costs, periods=periods),
        rival=Rival(
            node_type=plan.orders[0].node_type,
            offer=plan.orders[0].offer,
            variation=variation(plan, 364_437, *orders, gap=0.02),
            like_for_like=alike,
        ),
        renting=Renting(
            variation=variation(plan, 416_972, *orders[2:], gap=0.01), payback_period="2099Q1"
        ),
        binding_limits=limits,
        one_node_type=OneNodeType(
            node_type=node_type,
            settings=(f"node_types.{node_type}.max_nodes=0", "node_types.old.max_nodes=0"),
            variation=variation(plan, 1234, gap=0.01),
        ),
        past_the_horizon=PastTheHorizon(quarters=20, orders=orders[:2], saving=123_456),
    )


def with_mean_rates(plan):
    """As if every band had stated its mean."""
    periods = [
        changed(p, band_costs={b: changed(c, rate="mean") for b, c in p.band_costs.items()})
        for p in plan.periods
    ]
    return changed(plan, periods=periods)


def with_actuals(plan):
    band = plan.scenario.bands[0].name
    peak = ActualPeak(period="2027Q2", band=band, actual_rps=56, forecast_rps=40)
    forecast = changed(plan.scenario.forecast, actuals=Actuals(peaks=(peak,)))
    return changed(plan, scenario=changed(plan.scenario, forecast=forecast))


def with_costs(plan, amounts):
    """One quarter for each set of amounts, which are its parts of cost and then of cash."""
    periods, parts = [], list(CostParts.model_fields)
    for n, quarter_amounts in enumerate(amounts):
        amortised, cash = (
            CostParts(**dict(zip(parts, each, strict=False))) for each in quarter_amounts
        )
        cost = PeriodCost(
            total=amortised.total * 0.98**n,
            cash=cash.total,
            amortised_parts=amortised,
            cash_parts=cash,
        )
        year, quarter = divmod(n + 2, 4)
        names = {"period": f"{2027 + year}Q{quarter + 1}", "fiscal_year": f"FY{27 + year}"}
        source = plan.periods[n % len(plan.periods)]
        share = amortised.total / len(source.band_costs)
        bands = {
            band: changed(band_cost, cost=share) for band, band_cost in source.band_costs.items()
        }
        periods.append(changed(source, cost=cost, band_costs=bands, **names))
    total, cash = sum(p.cost.total for p in periods), sum(p.cost.cash for p in periods)
    return changed(plan, periods=periods, cost=changed(plan.cost, total=total, cash=cash))


def hardest(plan, name):
    """Twenty years, twelve node types with three orders each now, futures and every finding."""
    types = [changed(plan.scenario.node_types[0], name=f"{n}{name[2:]}") for n in range(12)]
    orders = [
        order(kind, 1000 + n, node_type.name, name, period, cash_per_node=285_000 * (n < 1) + n)
        for period in ("2027Q3", "2027Q4")
        for n, node_type in enumerate(types)
        for kind in ("buy", "reserve", "rent")
    ]
    scenario = changed(
        plan.scenario,
        name=name,
        node_types=[*plan.scenario.node_types, *types],
        placeholders=[name] * 9,
    )
    long = with_costs(plan, [([1e8 / 3] * 4, [1e9 / 7] * 4)] * 80)
    cost = changed(long.cost, committed_after_horizon=123_456_789)
    crowded = changed(long, scenario=scenario, orders=orders, cost=cost, status="feasible")
    return with_every_finding(with_actuals(with_futures(crowded)), name, name)
