"""The level that a drill is of."""

from collections.abc import Sequence

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.loading.profiles.clock_words import read_hours
from fleetplan.plans.fleet_file import FleetFile
from fleetplan.scenario import Period


def at_hour(
    fleets: Sequence[tuple[Period, FleetFile]], hour: int | str | None
) -> tuple[Period, FleetFile]:
    """The level of an hour in the first quarter, or its heaviest, which is listed first.

    An hour with no day is Monday's.
    """
    if hour is None:
        return fleets[0]
    try:
        of_week = int(read_hours(str(hour).strip()))
    except BadValueError:
        fix = "write it as 3, 03:00 or 'Sat 14:00'"
        message = f"{quote(hour)} is not an hour of a day or a week"
        raise InputError(Problem(message, field="--hour", fix=fix)) from None
    level, fleet = next((level, fleet) for level, fleet in fleets if of_week in level.hours)
    if not any(level.peak_rps.values()):
        raise InputError(Problem("there is no demand to drill in that hour", field="--hour"))
    return level, fleet
