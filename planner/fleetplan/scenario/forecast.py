"""Demand over time: growth from the bands' own rates, or a table."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from fleetplan.inputs.dates import DAY_NUMBER_FIX, is_day_number, match_month, parse_moment
from fleetplan.inputs.quantities import Keyword, Name, PositiveAmount, PositiveCount, Quarter
from fleetplan.inputs.quarters import first_month, match_quarter, quarter_of_month
from fleetplan.inputs.refusal import BadValueError, quote
from fleetplan.scenario.actuals import Actuals
from fleetplan.scenario.demand import Demand, Growing
from fleetplan.scenario.demand_file import DemandFile
from fleetplan.scenario.futures import BASE
from fleetplan.scenario.limits import MOST_FORECAST_ROWS, MOST_QUARTERS
from fleetplan.units import MONTHS_PER_YEAR


def read_period(given: object, day_first: bool | None = None) -> str:
    """A quarter, a month (2027-03) or a day (2027-03-31)."""
    text = str(given)
    if period := match_quarter(text) or match_month(text):
        return period
    if len(re.findall(r"\d+|[^\W\d_]{3,}", text)) > 2:  # a year, a month and a day
        day = parse_moment(text, day_first).date().isoformat()
        if day.startswith("20"):
            return day
    if re.fullmatch(r"[0-9]{5}", text) and is_day_number(int(text)):
        raise BadValueError(f"{text} looks like a spreadsheet's day number", DAY_NUMBER_FIX)
    fix = "write it as 2027Q1, FY28Q1, 2027-03 or 2027-03-31"
    raise BadValueError(f"{quote(text)} is not a quarter, month or date", fix)


class ForecastRow(Demand):
    """One band's demand in one period."""

    period: Annotated[str, BeforeValidator(lambda given: read_period(given))]
    """A quarter, a month or a date. Months and dates are rolled up to their quarter's peak."""
    band: Name
    """One of the scenario's bands."""
    future: Name | None = None
    """One of the scenario's futures. Left out, the row is the base's."""
    mean_input_tokens: PositiveAmount | None = None
    """The mean prompt then. The band's lengths are stretched to it."""
    mean_output_tokens: PositiveAmount | None = None
    """Likewise for replies."""

    @field_validator("future")
    @classmethod
    def _the_base_has_no_name(cls, name: str | None) -> str | None:
        return None if name and name.casefold() == BASE else name

    @property
    def is_quarterly(self) -> bool:
        return "Q" in self.period

    def month(self, fiscal_year_start_month: int) -> int:
        if self.is_quarterly:
            return first_month(self.period, fiscal_year_start_month)
        year, month = self.period.split("-")[:2]
        return int(year) * MONTHS_PER_YEAR + int(month) - 1

    def quarter(self, fiscal_year_start_month: int) -> str:
        if self.is_quarterly:
            return self.period
        return quarter_of_month(self.month(fiscal_year_start_month), fiscal_year_start_month)


class Forecast(DemandFile, Growing):
    """A bare path is short for `{file: path}`."""

    start: Quarter | None = None
    """The first quarter. Left out, it is the table's first; with no table, quarters have no
    dates and are called Q1, Q2 and so on."""
    quarters: Annotated[PositiveCount, Field(le=MOST_QUARTERS)] | None = None
    """How many to plan. Left out: to the table's end, or one."""
    after: Annotated[Literal["ends", "steady"], Keyword] = "ends"
    """With `steady`, orders are chosen as if demand stayed at its last level until every
    commitment ends. The plan still shows and costs the forecast's quarters only."""
    lengths_as_of: Quarter | None = None
    """The quarter in which the bands' lengths are as stated, and from which they grow. Left out,
    the first. `roll` fills it in."""
    file: str | None = None
    """A CSV, TSV or Excel table of demand, which is read into `table`. It may hold each of
    `futures` by name, in rows or columns."""
    table: Annotated[tuple[ForecastRow, ...], Field(max_length=MOST_FORECAST_ROWS)] = ()
    """Demand by period and band, in place of those bands' own rates."""
    actuals: Actuals | None = None
    """What demand turned out to be in past quarters, to set beside what was forecast for them."""
    notes: tuple[str, ...] = ()
    """Filled in on loading: what the reader left out or assumed."""

    def growth_of(self, band: Growing) -> float:
        """What the band's demand is multiplied by in each quarter, where it has no rows."""
        return next(f for f in (band.quarterly_factor, self.quarterly_factor, 1) if f is not None)

    def rows_of(self, band: str, future: str | None = None) -> list[ForecastRow]:
        """A future's own rows for the band, in any letter case, or else the base's."""
        rows = [row for row in self.table if row.band == band]
        of_future = [
            row for row in rows if future and (row.future or "").casefold() == future.casefold()
        ]
        return of_future or [row for row in rows if not row.future]
