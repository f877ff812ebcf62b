"""What the horizon's end decides: first whether today's order changes, and then the saving."""

from collections.abc import Iterator, Sequence

from fleetplan.plans.money import Order
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import counted
from fleetplan.reports.formats import Point
from fleetplan.reports.orders import commitments_of, course_words, offers_words
from fleetplan.reports.phrases import priced


def past_the_horizon(plan: Plan) -> Iterator[Point]:
    if plan.verdict and (own := plan.verdict.past_the_horizon):
        average = " on average" if plan.risk else ""
        yield Point(
            "The end date",
            f"{_change_words(plan, own.orders)}. That saves {priced(plan, own.saving)}{average} "
            f"over {counted(own.quarters, 'quarter')}. To plan for it, add:\n"
            "--set forecast.after=steady",
        )


def _change_words(plan: Plan, orders: Sequence[Order]) -> str:
    first, last = plan.periods[0].period, plan.periods[-1].period
    today = [own for own in orders if own.period == first]
    planned = [own for own in commitments_of(plan.orders) if own.period == first]
    later = [own for own in orders if own.period != first]
    level = f"if demand stays level after {last}, where this plan stops counting"
    if _counts(today) == _counts(planned):
        course = course_words(plan, later) if later else "buy and reserve nothing more"
        return f"Today's order is the same {level}. Later it is then better to {course}"
    if today:
        instead = f"{offers_words(today)} now"
    else:
        instead = "buy and reserve nothing" + (f" until {later[0].period}" if later else "")
    then = f", and then {course_words(plan, later)}" if later else ""
    return f"Today's order changes {level}: {instead}{then}"


def _counts(orders: Sequence[Order]) -> list[tuple[str, str, int]]:
    return sorted((own.node_type, own.offer, own.count) for own in orders)
