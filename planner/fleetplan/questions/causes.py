"""Why one plan costs more or less than another of the same job, from their orders and costs."""

from collections import Counter
from collections.abc import Iterator

from fleetplan.finance.lots import discount, ordered_lot
from fleetplan.planning import OfferKey, offers_in, open_offers
from fleetplan.plans.by_level import hourly_orders, pools_of
from fleetplan.plans.money import Order
from fleetplan.plans.plan import Plan
from fleetplan.plans.users import demand_ratio
from fleetplan.plans.words import counted, from_to, listed
from fleetplan.scenario import Offer, Scenario, period_index
from fleetplan.scenario.horizon import quarter_name

LEAST_SHARE = 0.005  # A smaller change would be shown as 0%.


def cause_words(plan: Plan, base: Plan) -> str:
    """What differs in the job or its terms, and then what that does to the orders."""
    taken = offers_in((*plan.orders, *base.orders))
    terms = [f"{words}." for key, words in _terms(plan, base) if key in taken]
    facts = [*_job(plan, base), *(terms or _gpus(plan, base))]
    if not facts:
        facts = [f"{words}, but neither plan orders them." for _, words in _terms(plan, base)]
    changes = [*_commitments(plan, base), *_rentals(plan, base), *_hourly(plan, base)]
    orders = f"It {listed(changes)}." if changes else "The orders stay the same."
    return " ".join([*facts, orders])


def cost_changes(plan: Plan, base: Plan) -> dict[str, float]:
    """The change in each part of the cost. They add up to the change in `cost.total`."""
    parts = _cost_parts(plan)
    parts.subtract(_cost_parts(base))
    return {part: round(amount, 2) for part, amount in parts.items() if round(amount, 2)}


def nodes_name(scenario: Scenario, order: Order) -> str:
    """The order's node type, with its offer where the type has several of that kind."""
    alike = [
        key
        for key, offer in open_offers(scenario).items()
        if key[0] == order.node_type and offer.kind == order.kind
    ]
    return f"{order.node_type} ({order.offer})" if alike[1:] else order.node_type


def _cost_parts(plan: Plan) -> Counter[str]:
    parts = Counter[str]()
    for number, period in enumerate(plan.periods):
        factor = discount(plan.scenario, number)
        parts.update({part: amount * factor for part, amount in period.cost.amortised_parts})
    return parts


def _job(plan: Plan, base: Plan) -> Iterator[str]:
    if len(plan.periods) != len(base.periods):
        yield f"It covers {counted(len(plan.periods), 'quarter')}, not {len(base.periods)}."
    yield from _demand(plan, base)
    used, earlier = _precisions(plan), _precisions(base)
    if used and earlier and used != earlier:
        yield f"The model runs in {listed(used)}, not {listed(earlier)}."


def _demand(plan: Plan, base: Plan) -> Iterator[str]:
    changes = {
        now.period: ratio - 1
        for now, before in zip(plan.periods, base.periods, strict=False)
        if (ratio := demand_ratio(now, before)) is not None
    }
    period = max(changes, key=lambda name: abs(changes[name]), default="")
    if abs(most := changes.get(period, 0)) >= LEAST_SHARE:
        is_even = all(abs(change - most) < LEAST_SHARE for change in changes.values())
        when = "" if is_even else f" in {period}"
        yield f"Peak demand is {_share(most, 'higher', 'lower')}{when}."


def _precisions(plan: Plan) -> list[str]:
    return sorted({pool.precision for pool in pools_of(plan.periods)})


def _gpus(plan: Plan, base: Plan) -> Iterator[str]:
    pairs = reversed(list(zip(plan.periods, base.periods, strict=False)))
    now, before = max(pairs, key=lambda pair: abs(pair[0].gpus_used - pair[1].gpus_used))
    if now.gpus_used != before.gpus_used:
        when = f" in {now.period}" if plan.periods[1:] else ""
        yield f"The work takes {counted(now.gpus_used, 'GPU')}{when}, not {before.gpus_used:,}."


def _terms(plan: Plan, base: Plan) -> Iterator[tuple[OfferKey, str]]:
    offers, earlier = open_offers(plan.scenario), open_offers(base.scenario)
    for key in sorted(offers.keys() & earlier.keys()):
        offer = offers[key]
        source = f"to {offer.kind}" if offer.name == offer.kind else f"from {offer.name}"
        name = f"{key[0]} nodes {source}"
        price = _price(plan.scenario, key[0], offer)
        before = _price(base.scenario, key[0], earlier[key])
        if before and abs(price / before - 1) >= LEAST_SHARE:
            yield key, f"The {name} cost {_share(price / before - 1, 'more', 'less')}"
        if delay := offer.lead_quarters - earlier[key].lead_quarters:
            side = "later" if delay > 0 else "sooner"
            yield key, f"The {name} arrive {counted(abs(delay), 'quarter')} {side}"


def _price(scenario: Scenario, type_name: str, offer: Offer) -> float:
    """A node's list price, or its rate, in the first quarter."""
    node_type = next(node_type for node_type in scenario.node_types if node_type.name == type_name)
    lot = ordered_lot(scenario, node_type, offer, 0)
    return lot.rate or lot.capital


def _changes(plan: Plan, base: Plan) -> dict[tuple[str, str], dict[int, int]]:
    """By kind and name, and then by quarter: how many more nodes are ordered."""
    more: dict[tuple[str, str], Counter[int]] = {}
    for side, sign in ((plan, 1), (base, -1)):
        for order in (order for order in side.orders if not order.hourly):
            name = max((nodes_name(either.scenario, order) for either in (plan, base)), key=len)
            quarter = order.ready if order.kind == "rent" else order.period
            counts = more.setdefault((order.kind, name), Counter())
            counts[period_index(side.scenario, quarter)] += sign * order.count
    return {key: {q: n for q, n in sorted(changes.items()) if n} for key, changes in more.items()}


def _commitments(plan: Plan, base: Plan) -> Iterator[str]:
    for (kind, name), more in _changes(plan, base).items():
        if kind == "rent" or not more:
            continue
        if total := sum(more.values()):
            yield f"{kind}s {abs(total):,} {'more' if total > 0 else 'fewer'} {name}"
        else:
            first = next(iter(more.values()))
            yield f"{kind}s {abs(first):,} {name} {'sooner' if first > 0 else 'later'}"


def _rentals(plan: Plan, base: Plan) -> Iterator[str]:
    for (kind, name), more in _changes(plan, base).items():
        for side, sign in (("more", 1), ("fewer", -1)):
            counts = {quarter: abs(n) for quarter, n in more.items() if n * sign > 0}
            if kind == "rent" and counts:
                how_many = from_to(f"{count:,}" for count in sorted(counts.values()))
                yield f"rents {how_many} {side} {name}{_when(plan, list(counts))}"


def _hourly(plan: Plan, base: Plan) -> Iterator[str]:
    hours: dict[str, float] = {}
    for either, sign in ((plan, 1), (base, -1)):
        for order, use in hourly_orders(either):
            hours[order.node_type] = hours.get(order.node_type, 0) + sign * use.node_hours
    for name, change in hours.items():
        if more := round(change):
            side = "more" if more > 0 else "fewer"
            yield f"pays for {abs(more):,} {side} node-hours of hourly {name}"


def _when(plan: Plan, quarters: list[int]) -> str:
    names = [quarter_name(plan.scenario, number) for number in quarters]
    if quarters == [0] and not plan.periods[1:]:
        return ""
    if not names[2:]:
        return f" in {listed(names)}"
    if quarters[-1] - quarters[0] + 1 == len(quarters):
        return f" in each quarter from {names[0]} to {names[-1]}"
    return f" in {len(quarters)} quarters"


def _share(change: float, up: str, down: str) -> str:
    return f"{abs(change):.0%} {up if change > 0 else down}"
