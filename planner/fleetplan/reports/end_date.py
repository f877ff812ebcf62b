"""What the horizon's end decides: first whether today's order changes, and then the saving."""

from collections.abc import Iterator, Sequence

from fleetplan.plans.money import Order
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import counted
from fleetplan.reports.formats import Point
from fleetplan.reports.orders import commitments_of, offers_words, schedule_words
from fleetplan.reports.phrases import priced


def past_the_horizon(plan: Plan) -> Iterator[Point]:
    if plan.verdict and (steady := plan.verdict.past_the_horizon):
        average = " on average" if plan.risk else ""
        yield Point(
            "The end date",
            f"{_change_words(plan, steady.orders)}. That saves "
            f"{priced(plan, steady.saving)}{average} over {counted(steady.quarters, 'quarter')}. "
            "To plan for it, add:\n--set forecast.after=steady",
        )


def _change_words(plan: Plan, orders: Sequence[Order]) -> str:
    first, last = plan.periods[0].period, plan.periods[-1].period
    today = [order for order in orders if order.period == first]
    planned = [order for order in commitments_of(plan.orders) if order.period == first]
    later = [order for order in orders if order.period != first]
    level = f"if demand stays level after {last}, where this plan stops counting"
    if _counts(today) == _counts(planned):
        course = schedule_words(plan, later) if later else "buy and reserve nothing more"
        return f"Today's order is the same {level}. Later it is then better to {course}"
    if today:
        instead = f"{offers_words(today)} now"
    else:
        instead = "buy and reserve nothing" + (f" until {later[0].period}" if later else "")
    then = f", and then {schedule_words(plan, later)}" if later else ""
    return f"Today's order changes {level}: {instead}{then}"


def _counts(orders: Sequence[Order]) -> list[tuple[str, str, int]]:
    return sorted((order.node_type, order.offer, order.count) for order in orders)
