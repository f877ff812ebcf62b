"""What a fleet, the holdings or a budget carries, in one screen."""

import math
from collections.abc import Iterator

from fleetplan.plans.fleet import PoolSpec
from fleetplan.plans.money import Order
from fleetplan.plans.words import listed, money, node_words, order_in_brief
from fleetplan.questions.capacity import Capacity
from fleetplan.replay.reach import PoolReach
from fleetplan.reports.day_words import brief_hours
from fleetplan.reports.formats import figure
from fleetplan.reports.ledger import apportioned
from fleetplan.reports.phrases import size_words
from fleetplan.reports.terminal import say, say_wrapped, show_table


def show_capacity(result: Capacity) -> None:
    say_wrapped(f"{result.name}: {_headline(result)}", "bold" if result.multiple else "bold red")
    for reason in result.reasons:
        say_wrapped(f"- {reason}")
    if not (result.fleet and result.healthy):
        return
    say_wrapped(" ".join(_details(result)))
    if result.cash_by_period:
        show_table(["Quarter", "Orders", f">Cash, {result.currency}"], list(_cash_rows(result)))
    states = [state for state in (result.healthy, result.degraded) if state]
    headings = [">Healthy", f">With {result.failure} down"][: len(states)]
    bands = [
        [band, figure(result.demand_rps[band]), *(figure(state.rps[band]) for state in states)]
        for band in result.healthy.rps
        if band not in result.demand_users
    ]
    users = [
        [
            band,
            *(
                _people(counts[band])
                for counts in (result.demand_users, *(s.users for s in states))
            ),
        ]
        for band in result.healthy.users
    ]
    multiples = ["Times the peak", "1", *(figure(state.multiple) for state in states)]
    for unit, rows in (("Requests a second", bands), ("Users at once", users)):
        if rows:
            show_table([unit, f">Peak in {result.period}", *headings], [*rows, multiples])
    pools = [
        [
            reaches[0].pool,
            _pool_words(result, reaches[-1]),
            *(f"{figure(reach.multiple)}x" for reach in reaches),
        ]
        for reaches in zip(*(state.pools for state in states), strict=True)
    ]
    show_table(["Pool", "Runs", *headings], pools)
    say()
    words = "Simulated, with the scenario's headroom. All bands rise together, in their present mix"
    if result.levels:
        words += ", in every hour. Each pool is shown at the hours when it has least room"
    say_wrapped(f"{words}.", "dim")


def _pool_words(result: Capacity, reach: PoolReach) -> str:
    level = result.levels[reach.level or 0] if result.levels else None
    fleet = level.fleet if level else result.fleet
    assert fleet
    words = _runs_words(next(pool for pool in fleet.pools if pool.name == reach.pool))
    return f"{words}, {brief_hours(level.hours)}" if level else words


def _headline(result: Capacity) -> str:
    subject = {
        "fleet": "the fleet carries",
        "holdings": "the nodes in hand carry",
        "budget": f"{result.currency} {money(result.budget or 0)} in cash carries",
    }[result.of]
    traffic = "the forecast's peaks" if result.of == "budget" else f"the peak of {result.period}"
    if result.levels:
        traffic = "the forecast" if result.of == "budget" else f"the demand of {result.period}"
        traffic += " in every hour"
    amount = f"{figure(result.multiple)} times" if result.multiple else "no part of"
    if result.multiple and result.of != "budget" and len(result.demand_rps) == 1:
        when = " at the peak" if result.levels else ""
        traffic += "".join(
            f", or {_people(result.multiple * users)} users{when}"
            for users in result.demand_users.values()
        )
    failure = f", with {result.failure} down" if result.failure else ""
    return f"{subject} {amount} {traffic}{failure}."


def _people(users: float) -> str:
    return f"{math.floor(users):,}" if users >= 1 else figure(users)


def _details(result: Capacity) -> Iterator[str]:
    assert result.fleet and result.healthy
    nodes = node_words(result.fleet.nodes or {})
    if any(level.fleet.nodes != result.fleet.nodes for level in result.levels):
        nodes += " at most, and fewer in quieter hours"
    if result.cash is not None:
        spent = money(result.cash + (result.committed_after_horizon or 0))
        yield f"The orders below take {result.currency} {spent} of it, running costs included."
        yield f"In {result.period} it runs {nodes}."
    else:
        arranged = ", arranged to carry the most" if result.of == "holdings" else ""
        yield f"Nodes: {nodes}{arranged}."
    sized_for = result.degraded or result.healthy
    if result.multiple < sized_for.multiple:
        yield "That fleet has more room than the tightest quarter's, as the tables show."
    for pool in sized_for.pools:
        yield from (f"When {pool.pool} is full, {line}" for line in pool.refusals)
    full = [reach.pool for reach in sized_for.pools if reach.multiple == sized_for.multiple]
    if sized_for.multiple and len(full) < len(sized_for.pools):
        yield f"{listed(full)} {'is' if len(full) == 1 else 'are'} full first."


def _cash_rows(result: Capacity) -> Iterator[list[str]]:
    """The cash by quarter, in whole amounts that add up to the total."""
    cash, owed = result.cash_by_period or {}, result.committed_after_horizon or 0
    total = round((result.cash or 0) + owed)
    *amounts, later = apportioned([*cash.values(), owed], total)
    for period, amount in zip(cash, amounts, strict=True):
        placed = (_order_words(order) for order in result.orders if order.period == period)
        yield [period, "; ".join(placed) or "none", money(amount)]
    if later:
        yield ["Later", "still owed on these orders", money(later)]
    yield ["Total", "", money(total)]


def _order_words(order: Order) -> str:
    ready = "" if order.ready == order.period else f", ready in {order.ready}"
    return order_in_brief(order, f"{order.node_type} ({order.offer})") + ready


def _runs_words(pool: PoolSpec) -> str:
    return f"{size_words(pool)} in {pool.precision} on {pool.node_type}"
