"""How near to its lower bound each search must come. Every gap is a share of the cost."""

from dataclasses import dataclass, replace

from fleetplan.runtime.resources import Runtime

# A fleet must be this much cheaper to count. The solvers' own tolerances are ten times less.
BETTER = 1e-5
# From this many GPUs on, a proof to the last node is slow and worth little.
LARGE_FLEET_GPUS = 256
# The orders for a large fleet stop at this gap.
SLOW_PROOF_GAP = 0.01
# So do any others after this many rounds.
ROUNDS_FOR_A_PROOF = 6
# One large fleet stops a little nearer, which leaves the rest of that gap to the orders.
LARGE_FLEET_GAP = 0.008
# The cost that is shown for a precision that is not chosen is this near to its bound.
RUNNER_UP_GAP = 0.05
# What a large fleet is weighed against stops here, since its last percent takes minutes.
LARGE_VARIATION_GAP = 0.02
# With more orders than this that have a one-off cost or a discount, one proof takes seconds.
MOST_FIXED_CHARGES = 16
# A rough search for them stops here, which is about what such terms add to their relaxation.
FIXED_CHARGES_GAP = 0.12
# That relaxation is searched to within this, so that the fleets of good orders are known.
RELAXED_ORDER_GAP = 0.02
# The likeliest precision comes this near before the others begin, in case the deadline comes.
ROUGH_GAP = 0.25
# With this gap, any fleet will do.
ANY_GAP = 1.0
# A first fleet takes pools that have already passed, if they cost this little more than others may.
FIRST_FLEET_GAP = 0.03
# Rounding pools up to whole nodes usually takes this much of a large fleet's gap.
ROUNDING_GAP = 0.005
# The solver places pools that are already chosen to within this.
PLACING_GAP = 0.002
# It also stops placing them after this many branches.
PLACING_BRANCHES = 50
# The order model of a large fleet is solved to within this, a tenth of the gap that it must prove.
LARGE_ORDER_GAP = 0.001
# Past the deadline, an order model that the plan cannot do without is solved to within this.
LATE_ORDER_GAP = 0.05
# The branches that the order model spends on a rough bound.
ROUGH_BOUND_BRANCHES = 20
# The branches that it spends on a proof.
PROOF_BRANCHES = 2000
# Even a gap that was asked for is given up after this many rounds of orders.
MOST_ROUNDS = 60
# Rounds that only test the proposed nodes do not count among those. There are at most this many.
MOST_CHEAP_ROUNDS = 40


def is_within(gap: float, cost: float, lower_bound: float) -> bool:
    """With a gap of 0, the cost is proved to be the least."""
    return max(lower_bound, 0) >= cost * (1 - gap - 2 * BETTER)


@dataclass(frozen=True)
class Tolerances:
    asked_gap: float | None
    """The user's gap. It replaces the gaps for large fleets and slow proofs."""
    acceptable_gap: float = 0.0
    """The gap that the caller is content with."""
    outlasts_deadline: bool = True
    """Whether a search that has no answer yet goes on past the deadline."""
    ignores_deadline: bool = False
    """Whether one that has an answer does too, because the orders have none without a better."""

    @classmethod
    def of(cls, runtime: Runtime) -> "Tolerances":
        return cls(runtime.options.gap)

    def within(self, gap: float) -> "Tolerances":
        return replace(self, acceptable_gap=gap)

    def may_stop(self, has_an_answer: bool) -> bool:
        """Whether the search stops when the deadline comes."""
        return not self.ignores_deadline and (has_an_answer or not self.outlasts_deadline)

    def fleet_gap(self, is_large: bool) -> float:
        return self._gap(LARGE_FLEET_GAP if is_large else 0.0)

    def order_gap(self, is_large: bool, rounds: int = 0) -> float:
        return self._gap(SLOW_PROOF_GAP if is_large or rounds >= ROUNDS_FOR_A_PROOF else 0.0)

    def _gap(self, usual: float) -> float:
        return max(usual if self.asked_gap is None else self.asked_gap, self.acceptable_gap)
