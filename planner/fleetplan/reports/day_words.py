"""A plan's day in sentences: its base and hourly nodes, their bill, and the work that waits."""

from collections import Counter
from collections.abc import Iterator, Mapping

from fleetplan.plans.by_level import base_nodes, hourly_orders, total_gpus
from fleetplan.plans.money import BreakEven
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.plans.words import counted, duration_words, from_to, listed, money, node_words
from fleetplan.reports.formats import Point, figure
from fleetplan.reports.phrases import priced
from fleetplan.reports.sums import order_value
from fleetplan.scenario import Band, Scenario
from fleetplan.scenario.clock import hours_text
from fleetplan.scenario.levels import deadlines_of, has_profiles
from fleetplan.units import HOURS_PER_DAY, HOURS_PER_WEEK

LONGEST_HOURS_TEXT = 45  # Beyond it, hours are counted and not listed.
MOST_WAITING_DESCRIBED = 2  # on the first page


def first_day(plan: Plan) -> PlannedPeriod | None:
    """The first quarter with levels and traffic."""
    return next((period for period in plan.periods if period.levels and period.pools), None)


def brief_hours(hours: tuple[int, ...]) -> str:
    text = hours_text(hours)
    if len(hours) == HOURS_PER_WEEK:
        return "all day"
    return text if len(text) <= LONGEST_HOURS_TEXT else f"{counted(len(hours), 'hour')} a week"


def the_day(plan: Plan) -> Iterator[Point]:
    if (period := first_day(plan)) and has_profiles(plan.scenario):
        words = [_nodes_words(plan, period), *_bill_words(plan), *_break_even_words(plan, period)]
        yield Point("The day", " ".join(words))


def _nodes_words(plan: Plan, period: PlannedPeriod) -> str:
    base = base_nodes(period).total()
    if most := max(sum(level.hourly_nodes.values()) for level in period.levels):
        hours = sum(len(level.hours) for level in period.levels if any(level.hourly_nodes.values()))
        return (
            f"In {period.period}, the base is {counted(base, 'node')} around the clock, and up to "
            f"{most:,} more come by the hour, for {share_of_day(hours / HOURS_PER_WEEK)}."
        )
    words = f"In {period.period}, every hour has the same {counted(base, 'node')}."
    if (
        len({str([(pool.name, pool.replicas) for pool in level.pools]) for level in period.levels})
        > 1
    ):
        words += " What runs on them follows a schedule."
    if plan.scenario.has_hourly_offers:
        return f"{words} Hourly nodes would not cost less."
    return f"{words} An offer with billing: hourly might cost less."


def share_of_day(share: float) -> str:
    return f"{round(share * HOURS_PER_DAY, 1):g} hours of the average day"


def _bill_words(plan: Plan) -> Iterator[str]:
    if not (orders := hourly_orders(plan)):
        return
    bill = order_value(order for order, _ in orders)
    starting = sum(
        order_value([order]) * use.starting_node_hours / (use.node_hours or 1)
        for order, use in orders
    )
    when = f" by {plan.periods[-1].period}" if plan.periods[1:] else ""
    yield (
        f"Hourly nodes take {priced(plan, bill)}{when}, of which {money(starting)} pays for "
        "the time that they need to start."
    )


def work_that_waits(plan: Plan) -> Iterator[Point]:
    if sentences := list(waiting_words(plan)):
        if len(sentences) > MOST_WAITING_DESCRIBED:
            sentences[1:] = [f"{len(sentences) - 1} more kinds of work wait likewise."]
        queue = "You must put a queue in front that feeds the fleet at the planned rates."
        yield Point("Work that waits", " ".join([*sentences, queue]))


def waiting_words(plan: Plan) -> Iterator[str]:
    for band, deadline_hours in deadlines_of(plan.scenario).items():
        fed = (
            (period, [level for level in period.levels if level.demand_rps.get(band)])
            for period in plan.periods
        )
        for period, levels in [pair for pair in fed if pair[1]][:1]:
            hours = brief_hours(tuple(hour for level in levels for hour in level.hours))
            rates = sorted(level.demand_rps[band] for level in levels)
            between = from_to(map(figure, rates))
            yield (
                f"{band} is done within {deadline_hours:g} h: in {period.period} it runs "
                f"{hours}, at {between} requests a second."
            )


def hourly_share(plan: Plan, period: PlannedPeriod) -> float:
    """The share of the GPUs that are paid by the hour, at the level where it is highest."""
    shares = (
        total_gpus(plan.scenario, level.hourly_nodes)
        / (total_gpus(plan.scenario, level.nodes) or 1)
        for level in period.levels
    )
    return max(shares, default=0.0)


def hourly_risk(plan: Plan) -> Iterator[Point]:
    period = max(plan.periods, key=lambda period: hourly_share(plan, period))
    if not (share := hourly_share(plan, period)):
        return
    level = max(period.levels, key=lambda level: total_gpus(plan.scenario, level.hourly_nodes))
    offers = listed(list(dict.fromkeys(order.offer for order, _ in hourly_orders(plan, period))))
    yield Point(
        "The provider may have no hourly nodes when you ask.",
        f"At the peak of {period.period}, {share:.0%} of the GPUs ({node_words(level.hourly_nodes)}"
        f") are rented by the hour, and nobody holds them for you. Without them, the limits are "
        f"missed. To bound this, use max_nodes on {offers}.",
    )


def grouping_words(plan: Plan) -> str:
    assert plan.cost
    words = "Hours of like demand form a level, which is planned at its highest."
    if not (cost := round(sum(period.grouping_cost for period in plan.periods))):
        return words
    whole = sum(period.cost.amortised_parts.total for period in plan.periods)
    return (
        f"{words} A level for every hour might save about {priced(plan, cost)} "
        f"({cost / whole:.1%}); day.levels sets how many there are."
    )


def lead_words(plan: Plan) -> Iterator[str]:
    if leads_s := sorted(use.lead_s for _, use in hourly_orders(plan)):
        between = from_to(map(duration_words, leads_s))
        yield (
            f"An hourly node is asked for, and paid, {between} before its level begins, "
            "so that it has joined and loaded the model by then."
        )


def is_against_hourly(plan: Plan, found: BreakEven) -> bool:
    node_type = next(
        node_type for node_type in plan.scenario.node_types if node_type.name == found.node_type
    )
    return any(offer.is_hourly and offer.name == found.rent_offer for offer in node_type.offers)


def _break_even_words(plan: Plan, period: PlannedPeriod) -> Iterator[str]:
    """The hours a day above which the cheapest commitment beats an hourly node."""
    types = {order.node_type for order, _ in hourly_orders(plan, period)}
    found = [
        entry
        for entry in plan.break_even
        if entry.node_type in types and is_against_hourly(plan, entry)
    ]
    if (
        lowest := min(found, key=lambda entry: entry.utilisation, default=None)
    ) and lowest.utilisation < 1:
        yield f"Above {share_of_day(lowest.utilisation)}, a node costs less from {lowest.offer}."


def fleet_words(nodes: Mapping[str, int], hourly: Mapping[str, int]) -> str:
    """`hourly` are among the `nodes`."""
    if not any(hourly.values()):
        return node_words(nodes)
    by_the_hour, base = f"up to {node_words(hourly)} by the hour", Counter(nodes) - Counter(hourly)
    return f"{node_words(base)}, and {by_the_hour}" if base else by_the_hour


def peaks_words(scenario: Scenario) -> str:
    if not has_profiles(scenario):
        return "All bands peak at the same time."
    words = f"Bands follow their profiles, in the hours of {scenario.day.time_zone}."
    if any(not (band.profile or band.deadline_hours) for band in scenario.bands):
        return f"{words} One with no profile is at its peak in every hour."
    return words


def profile_words(band: Band) -> Iterator[str]:
    if band.profile:
        peak = hours_text(hour for hour, share in enumerate(band.week_shares) if share == 1)
        yield (
            f"Its profile of {len(band.profile)} hours peaks at {peak}, and falls to "
            f"{min(band.week_shares):.0%} of that."
        )
    if band.deadline_hours:
        yield f"It waits in a queue, and is done within {band.deadline_hours:g} h."
