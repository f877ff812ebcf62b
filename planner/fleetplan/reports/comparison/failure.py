"""What a failure does to a fleet with less cover, in words."""

from fleetplan.plans.fleet import Check
from fleetplan.plans.words import counted, duration_words, failure_words, listed, value_words
from fleetplan.questions.failure_replay import Failure
from fleetplan.questions.summaries import OptionSummary
from fleetplan.reports.comparison.words import wait_words
from fleetplan.units import SECONDS_PER_HOUR

# Beyond this many times its limit, a wait says more of the replay's length than of the fleet.
FAR_OVER = 10


def failure_sentence(option: OptionSummary) -> str:
    failure, plan = option.failure, option.plan
    assert failure and plan
    lead, check = f"With {failure_words(failure.resilience)} down at peak", failure.worst
    if not failure.failing_bands:
        return f"{lead}, every limit still holds. {check.band} comes nearest: {_wait(check)}."
    bands = listed(failure.failing_bands)
    misses = f"{bands} {'miss their' if failure.failing_bands[1:] else 'misses its'} limits"
    worst = "At worst"
    if plan.periods[1:]:
        misses += f" in {len(failure.failing_periods)} of {counted(len(plan.periods), 'quarter')}"
        worst += f", in {check.period}"
    return f"{lead}, {misses}. {worst}, {check.band} {_harm(failure)}. {_duration(failure)}"


def _harm(failure: Failure) -> str:
    if not failure.replicas_left:
        return "loses every copy of the model in a pool, and the requests sent there"
    copies = f"{failure.replicas_left:,} of {failure.replicas:,} copies of the model"
    return f"keeps {copies}, and {_wait(failure.worst)}"


def _wait(check: Check) -> str:
    value, limit = (value_words(check.metric, amount) for amount in (check.value, check.limit))
    words = f"{value}, against a limit of {limit}"
    if check.limit and (check.value or 0) > FAR_OVER * check.limit:
        words = f"over {FAR_OVER} times its limit of {limit}"
    note = f": {check.note}" if check.note else ""
    return f"its {wait_words(check)} is {words}{note}"


def _duration(failure: Failure) -> str:
    if failure.lasts_s:
        return f"That lasts {duration_words(failure.lasts_s)}, until a spare node serves."
    repair = duration_words(failure.resilience.repair_hours * SECONDS_PER_HOUR)
    return f"That comes back at each peak until the repair, which takes {repair}."
