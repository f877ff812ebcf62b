"""As much of an earlier plan as the next scenario needs."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from fleetplan.inputs.documents import read_document
from fleetplan.inputs.quarters import fiscal_year
from fleetplan.saving.guard import home_folder
from fleetplan.scenario import Scenario, first_quarter, period_index


class _Part(BaseModel):
    """It is read from a plan's file or from a `Plan`, whose other keys are passed over."""

    model_config = ConfigDict(from_attributes=True, allow_inf_nan=False, defer_build=True)


class EarlierOrder(_Part):
    period: str
    ready: str
    last_period: str
    node_type: str
    offer: str
    count: int


class _Cost(_Part):
    cash: float


class _Quarter(_Part):
    period: str
    fiscal_year: str
    cost: _Cost


class EarlierPlan(_Part):
    scenario: Scenario
    orders: tuple[EarlierOrder, ...] = ()
    periods: tuple[_Quarter, ...] = ()

    def spent_before(self, quarter: str) -> float:
        """The cash spent earlier in its fiscal year, rounded down so that a budget still holds."""
        finance, count = self.scenario.finance, max(period_index(self.scenario, quarter), 0)
        year = fiscal_year(quarter, finance.fiscal_year_start_month)
        cash = sum(past.cost.cash for past in self.periods[:count] if past.fiscal_year == year)
        if self.periods and self.periods[0].fiscal_year == year:
            cash += finance.spent_this_year or 0
        return max(math.floor(round(cash * 100, 3)) / 100, 0.0)


def earlier_plans(scenario: Scenario) -> Iterator[EarlierPlan]:
    """Its `current_fleet` if that is a plan with dates, then that plan's, while they are found."""
    seen, file = set[str](), scenario.current_fleet
    while file and os.path.isfile(file) and os.path.realpath(file) not in seen:  # noqa: PTH113
        seen.add(os.path.realpath(file))
        document = read_document(Path(file))
        if document.values.get("format") != "fleetplan.plan/1":
            return
        plan = document.validate(EarlierPlan)
        if not first_quarter(plan.scenario):
            return
        yield plan
        before = plan.scenario.current_fleet
        file = before and str(home_folder(Path(file)) / before)
