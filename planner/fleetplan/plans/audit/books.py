"""The audit's own books: what nodes cost and take in each quarter, and the limits on that."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from fleetplan.plans.money import RackLoad
from fleetplan.plans.plan import PlannedPeriod
from fleetplan.scenario import NodeType, Offer, Scenario, period_index, periods
from fleetplan.scenario.electricity import node_kw, price_per_kwh, pue
from fleetplan.units import HOURS_PER_QUARTER, MONTHS_PER_QUARTER, QUARTERS_PER_YEAR

TOLERANCE = 1e-6

Parts = dict[str, float]
Limit = tuple[str, float, float | None]  # a name, what is used, and the most that may be


class Books:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.factor = (1 + scenario.finance.discount_rate) ** (-1 / QUARTERS_PER_YEAR)
        self.charges: dict[int, Parts] = defaultdict(lambda: defaultdict(float))
        self.cash: dict[int, Parts] = defaultdict(lambda: defaultdict(float))
        self.owed: dict[int, float] = defaultdict(float)  # fees, and balances on delivery
        self.kw: dict[int, float] = defaultdict(float)
        self.on_site: dict[int, Counter[str]] = defaultdict(Counter)
        self.nodes: dict[int, Counter[str]] = defaultdict(Counter)
        # By quarter and level, beside the nodes above.
        self.hourly_nodes: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)

    def hire(self, node: NodeType, by_level: Sequence[int], quarter: int, bill: float) -> None:
        self.charges[quarter]["rent"] += bill
        self.cash[quarter]["rent"] += bill
        for level, count in enumerate(by_level):
            self.hourly_nodes[quarter, level][node.name] += count

    def run(
        self, node: NodeType, offer: Offer | None, count: int, quarters: range, fee: float
    ) -> None:
        is_owned, scenario = offer is None or offer.kind == "buy", self.scenario
        kw = node_kw(scenario, node) if is_owned else 0
        costs = {
            "rent": fee,
            "upkeep": offer.upkeep_per_node_month * MONTHS_PER_QUARTER if offer else 0,
            "power": kw * pue(scenario) * HOURS_PER_QUARTER * price_per_kwh(scenario),
            "colocation": kw * MONTHS_PER_QUARTER * scenario.site.price_per_kw_month,
        }
        for quarter in quarters:
            for part, cost in costs.items():
                self.charges[quarter][part] += count * cost
                self.cash[quarter][part] += count * cost
            self.owed[quarter] += count * fee
            self.kw[quarter] += count * kw * pue(scenario)
            self.on_site[quarter][node.name] += count if is_owned else 0
            self.nodes[quarter][node.name] += count

    def settle(self, part: str, balance: float, resale: float, quarters: range) -> None:
        """The cash that moves when nodes arrive, and when they retire."""
        self.cash[quarters.start][part] += balance
        self.owed[quarters.start] += balance
        self.cash[quarters.stop][part] -= resale

    def invest(
        self, part: str, deposit: float, balance: float, resale: float, since: int, quarters: range
    ) -> None:
        """A quarter is charged the value it starts with, less the worth of what it hands on."""
        self.cash[since][part] += deposit
        self.settle(part, balance, resale, quarters)
        value, wear = deposit, (deposit + balance - resale) / len(quarters)
        for quarter in range(since, quarters.stop):
            value += balance if quarter == quarters.start else 0
            left = value - (wear if quarter in quarters else 0)
            self.charges[quarter][part] += value - self.factor * left
            value = left


def limit_faults(books: Books, planned: Sequence[PlannedPeriod]) -> Iterator[str]:
    limits = list(_yearly_budgets(books))
    for n, period in enumerate(planned):
        quarterly = (*_limits(books, n), *_rack_limits(books, n, period.racks))
        limits += [(f"{period.period}: {name}", used, most) for name, used, most in quarterly]
        racked: Counter[str] = Counter()
        for load in period.racks:
            racked.update({name: count * load.count for name, count in load.nodes.items()})
        if books.scenario.site.racks is not None and racked != books.on_site[n]:
            yield f"{period.period}: the racks hold {dict(racked)}, not {dict(+books.on_site[n])}"
    for name, used, most in limits:
        if most is not None and used > most * (1 + TOLERANCE) + TOLERANCE:
            yield f"{name} is exceeded"


def _limits(books: Books, quarter: int) -> Iterator[Limit]:
    scenario = books.scenario
    budgets = {
        period_index(scenario, budget.period): budget.cash for budget in scenario.finance.budgets
    }
    budget = budgets.get(quarter, scenario.finance.budget_per_quarter)
    yield "site.max_kw", books.kw[quarter], scenario.site.max_kw
    yield "site.max_nodes", books.on_site[quarter].total(), scenario.site.max_nodes
    yield "the budget", sum(books.cash[quarter].values()), budget
    for node in scenario.node_types:
        hourly = (nodes[node.name] for (n, _), nodes in books.hourly_nodes.items() if n == quarter)
        most = books.nodes[quarter][node.name] + max(hourly, default=0)
        yield f"{node.name}'s max_nodes", most, node.max_nodes


def _rack_limits(books: Books, quarter: int, loads: Sequence[RackLoad]) -> Iterator[Limit]:
    """Where racks are not counted, each node may have its own."""
    scenario, site = books.scenario, books.scenario.site
    yield "site.racks", sum(load.count for load in loads), site.racks
    for nodes in [load.nodes for load in loads] or [
        {type_name: 1} for type_name in +books.on_site[quarter]
    ]:
        held = [(node, nodes.get(node.name, 0)) for node in scenario.node_types]
        kw = sum(node_kw(scenario, node) * count for node, count in held)
        yield "site.max_kw_per_rack", kw, site.max_kw_per_rack
        units = sum(scenario.height_units(node) * count for node, count in held)
        yield "site.units_per_rack", units, site.units_per_rack


def _yearly_budgets(books: Books) -> Iterator[Limit]:
    finance, quarters = books.scenario.finance, periods(books.scenario)
    spent = defaultdict(float, {quarters[0].fiscal_year: finance.spent_this_year or 0.0})
    for n, quarter in enumerate(quarters):
        spent[quarter.fiscal_year] += sum(books.cash[n].values())
    for year, cash in spent.items():
        yield f"{year}: finance.budget_per_year", cash, finance.budget_per_year
