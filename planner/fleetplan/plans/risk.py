"""What a plan costs in each of the scenario's futures."""

from fleetplan.inputs.section import Section


class FutureOutcome(Section):
    cost: float
    """Shortfall included."""
    regret: float
    """Beyond the cost of knowing this future in advance."""
    unserved_requests: float
    worst_unserved_share: float


class FutureRisk(Section):
    name: str
    probability: float
    planned: FutureOutcome
    base_only: FutureOutcome
    """If the first quarter's orders were placed for the base future alone."""


class Risk(Section):
    expected_cost: float
    """What is minimised where there are futures. The plan's `cost` is the base future's."""
    lower_bound: float = 0
    """On the expected cost."""
    base_only_expected_cost: float
    futures: tuple[FutureRisk, ...]
