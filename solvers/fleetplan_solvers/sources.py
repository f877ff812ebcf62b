"""Where nodes can come from, and one order from such a source in the order model."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fleetplan_solvers.cuts import Nodes
from fleetplan_solvers.linear import Expression, Model, count_variable, total


@dataclass(frozen=True)
class Charge:
    cost: float  # over the horizon
    uses: Mapping[Hashable, float]  # of each limit

    def for_each(self, nodes: int, setup: "Charge") -> "Charge":
        """One node's part of this charge for a whole order, without the order's setup."""
        uses = {key: (used - setup.uses.get(key, 0)) / nodes for key, used in self.uses.items()}
        return Charge((self.cost - setup.cost) / nodes, uses)


@dataclass(frozen=True)
class Racking:
    limits: Sequence[Hashable]  # those on the racks that the nodes stand in
    patterns: Sequence[Nodes]  # the ways to fill one rack, alike for all sources under a limit


@dataclass(frozen=True)
class Source:
    """Nodes of one kind that serve in a range of periods."""

    node_kind: str
    periods: range
    cost: float  # of one node, over the horizon
    most: int
    least_if_any: int = 1
    held: int = 0  # already committed
    shared: bool = False  # to be decided before the future is known
    uses: Mapping[Hashable, float] = field(default_factory=dict)  # of each limit, for one node
    setup: Charge | None = None  # for an order of any size
    # For every node of an order of at least so many, in place of `cost` and `uses`. They rise.
    price_breaks: Mapping[int, Charge] = field(default_factory=dict)
    racking: Racking | None = None
    # Two sources by position. This one then counts how many more nodes the second gives.
    rise: tuple[int, int] | None = None
    step: int = 1  # An order is a multiple of this.

    @property
    def tiers(self) -> dict[int, Charge]:
        """What each node is charged, by the smallest order of each tier."""
        return {self.least_if_any: Charge(self.cost, self.uses), **self.price_breaks}

    @property
    def limits(self) -> dict[Hashable, float]:
        """The limits that it bears on, each with the most that one node or the setup takes."""
        most = dict.fromkeys(self.racking.limits if self.racking else (), 1.0)
        for charge in filter(None, (*self.tiers.values(), self.setup)):
            most |= {k: max(abs(used), most.get(k, 0)) for k, used in charge.uses.items() if used}
        return most

    def at_its_least(self) -> "Source":
        """No order of it costs more, or takes more of a limit, than the same order of this."""
        tiers = self.tiers.values()
        uses = {
            key: min(tier.uses.get(key, 0) for tier in tiers)
            for other in tiers
            for key in other.uses
        }
        cost = min(tier.cost for tier in tiers)
        return replace(self, cost=cost, uses=uses, setup=None, price_breaks={})

    def cost_of(self, count: int) -> float:
        if not count:
            return 0.0
        reached = [charge.cost for least, charge in self.price_breaks.items() if least <= count]
        return count * [self.cost, *reached][-1] + (self.setup.cost if self.setup else 0.0)


class Order:
    """The nodes taken from one source, and how many times each of its charges falls due."""

    def __init__(self, model: Model, name: str, source: Source) -> None:
        self._model, self._name, self._source = model, name, source
        self.count = count_variable(model, name, source.most, source.held)
        self.charges: list[tuple[Charge, Expression]] = []
        if source.step > 1:
            model += self.count == source.step * count_variable(model, f"{name}_sets", source.most)
        if source.price_breaks:
            self.charge_the_setup(self.choose_one_tier())
            return
        self.charges.append((Charge(source.cost, source.uses), self.count))
        if source.least_if_any > 1 or source.setup:
            placed = self.keep_to_sizes(name, self.count, source.least_if_any, source.most)
            self.charge_the_setup(placed)

    def keep_to_sizes(self, name: str, count: Expression, least: int, most: int) -> Expression:
        """least x placed <= count <= most x placed. `placed` is 0 or 1, and is returned."""
        placed = count_variable(self._model, f"{name}_placed", 1)
        self._model += count >= least * placed
        self._model += count <= most * placed
        return placed

    def choose_one_tier(self) -> Expression:
        """count = the sum of the tiers' counts, and the tiers placed <= 1: an all-units discount.

        The number of tiers placed is returned.
        """
        source, counts, placed = self._source, [], []
        ends = [*(least - 1 for least in source.price_breaks), source.most]
        for (least, charge), most in zip(source.tiers.items(), ends, strict=True):
            name = f"{self._name}_from{least}"
            counts.append(count_variable(self._model, name, most))
            placed.append(self.keep_to_sizes(name, counts[-1], least, most))
            self.charges.append((charge, counts[-1]))
        self._model += self.count == total(counts)
        self._model += total(placed) <= 1
        return total(placed)

    def charge_the_setup(self, placed: Expression) -> None:
        """A fixed charge: the setup x placed joins the cost, and what is used of each limit."""
        if self._source.setup:
            self.charges.append((self._source.setup, placed))
