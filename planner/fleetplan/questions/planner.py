"""Planning again, with the capacities that the command has already simulated."""

import math
from dataclasses import replace

from fleetplan.planning import Solved, solve_after
from fleetplan.plans.plan import Plan
from fleetplan.runtime.resources import Runtime, deadline_from_now
from fleetplan.scenario import Scenario


class Planner:
    """A planner that plans each scenario once, however many options come to it."""

    def __init__(self, runtime: Runtime) -> None:
        self._options, self._runtime = runtime.options, replace(runtime)
        self._made: list[tuple[Scenario, Solved]] = []

    def plan(self, scenario: Scenario, label: str) -> Plan:
        return self.solve(scenario, label).plan

    def solve(self, scenario: Scenario, label: str) -> Solved:
        for asked, solved in self._made:
            if asked == scenario:
                return solved
        solved = solve_after((made for _, made in self._made), scenario, self.begin(label))
        self._made.append((scenario, solved))
        return solved

    def begin(self, label: str) -> Runtime:
        """Start the whole time limit again, so that no option loses by coming last.

        It is always the same runtime, since the searches that it has made keep hold of it.
        """
        if show := self._options.on_progress:
            self._runtime.options = replace(
                self._options, on_progress=lambda stage, done: show(f"{label}: {stage}", done)
            )
        self._runtime.deadline_s, self._runtime.standing = deadline_from_now(self._options), None
        return self._runtime


def expected_cost(plan: Plan | None) -> float:
    """What the planner minimised. Infinite if there is no fleet."""
    return plan.minimised_cost if plan else math.inf


def if_finite(cost: float) -> float | None:
    return cost if math.isfinite(cost) else None
