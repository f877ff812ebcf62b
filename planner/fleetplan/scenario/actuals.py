"""What demand turned out to be, beside what was forecast."""

from typing import Annotated, ClassVar

from pydantic import Field

from fleetplan.inputs.quantities import Amount, Name, Quarter
from fleetplan.inputs.section import Section
from fleetplan.scenario.demand_file import DemandFile
from fleetplan.scenario.limits import MOST_BANDS, MOST_QUARTERS


class ActualPeak(Section):
    """One band's peak in one quarter, in requests a second."""

    period: Quarter
    """The quarter."""
    band: Name
    """The band."""
    actual_rps: Amount
    """What it was."""
    forecast_rps: Amount
    """What the base future had."""
    futures_rps: dict[Name, Amount] = {}  # noqa: RUF012
    """What each of the other futures had."""
    users_per_rps: Amount | None = None
    """Where the peaks were given in users: a user's mean pause and slowest reply, in seconds."""


class Actuals(DemandFile):
    """A bare path is short for `{file: path}`."""

    key: ClassVar[str] = "forecast.actuals"

    file: str | None = None
    """A table in any of the forecast's layouts, which is read into `peaks`."""
    peaks: Annotated[tuple[ActualPeak, ...], Field(max_length=MOST_BANDS * MOST_QUARTERS)] = ()
    """Filled in on loading."""
