"""A plan in the terminal: its first page, and in brief what runs and how fast."""

from fleetplan.plans.by_level import pools_of
from fleetplan.plans.fleet import Pool
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.plans.words import is_unnamed, listed, money
from fleetplan.reports import day, day_words, phrases, remarks
from fleetplan.reports.alternatives import next_precision
from fleetplan.reports.first_page import FirstPage, first_page
from fleetplan.reports.formats import Point, Table
from fleetplan.reports.ledger import quarter_entries, year_entries
from fleetplan.reports.precisions import precisions_words
from fleetplan.reports.prefix_cache import cache_point
from fleetplan.reports.screens.latencies import show_latencies
from fleetplan.reports.speculation import speculation_point
from fleetplan.reports.tenure import TENURES, nodes_by_tenure
from fleetplan.reports.terminal import say, say_wrapped, show_points, show_table
from fleetplan.reports.totals import tenure_cells, with_totals

MOST_QUARTERS_LISTED = 8  # A longer plan is shown by fiscal year.
MOST_POOLS_LISTED = 8
MOST_SPEEDS_LISTED = 3


def show_plan(plan: Plan) -> None:
    if plan.cost is None:
        say(f"{plan.scenario.name}: no fleet can do it.", "bold red")
        for reason in plan.reasons:
            say(f"- {reason}")
        return
    page = first_page(plan)
    say_wrapped(f"{plan.scenario.name}: {page.headline}", "bold")
    say_wrapped(page.service)
    is_by_quarter = len(plan.periods) <= MOST_QUARTERS_LISTED
    show_points(_money_points(plan, page, is_by_quarter))
    if len(plan.periods) > 1:
        _show(_quarters_table(plan) if is_by_quarter else page.years)
    show_points([*page.findings, Point("Main risk", " ".join(page.risk)), *_fleet_points(plan)])
    if (period := day_words.first_day(plan)) and period.levels[1:]:
        _show(day.levels_table(period, is_brief=True))
        say_wrapped(day_words.grouping_words(plan))
    show_latencies(plan.scenario, phrases.all_checks(plan))
    if speeds := list(remarks.speed_words(plan)):
        if len(speeds) > MOST_SPEEDS_LISTED:
            speeds[1:] = [f"The report has {len(speeds) - 1} that are no slower."]
        say_wrapped(" ".join(speeds))


def _show(table: Table) -> None:
    show_table(table.headings, [*table.rows, *filter(None, [table.total])])


def _money_points(plan: Plan, page: FirstPage, is_by_quarter: bool) -> list[Point]:
    points = [Point("" if n else "Order now", words) for n, words in enumerate(page.orders)]
    if page.later:
        points.append(Point("Later", page.later))
    for total in page.totals:
        points.append(Point(total.name, f"{phrases.priced(plan, total.amount)}. {total.meaning}"))
    years = {year: money(entry.cash) for year, entry in year_entries(plan).items()}
    if is_by_quarter and len(years) > 1:
        words = listed([f"{cash} in {year}" for year, cash in years.items()])
        points.append(Point("Cash by year", f"{words}."))
    return points


def _quarters_table(plan: Plan) -> Table:
    cells = [[name, *tenure_cells(nodes)] for name, nodes in nodes_by_tenure(plan).items()]
    return with_totals(plan, ["Quarter", *TENURES.values()], cells, quarter_entries(plan))


def _fleet_points(plan: Plan) -> list[Point]:
    points = []
    if period := next((period for period in plan.periods if period.pools), None):
        when = f"{period.period}, with the most nodes" if period.levels[1:] else period.period
        words = [f"In {when}, {_pools_words(period)}.", *remarks.stated_words(plan)]
        points.append(Point("What runs", " ".join(words)))
    points += cache_point(plan.scenario, phrases.all_checks(plan))
    points += speculation_point(plan.scenario, list(pools_of(plan.periods)))
    if remarks.has_a_costly_margin(plan) and (margin := remarks.margin_cost_words(plan)):
        points.append(Point("Margin", f"{margin} The report says what to measure to shrink that."))
    if any(
        not alternative.chosen and alternative is not next_precision(plan)
        for alternative in plan.alternatives
    ):
        points.append(Point("Number formats", precisions_words(plan)))
    return points


def _pools_words(period: PlannedPeriod) -> str:
    if len(period.pools) > MOST_POOLS_LISTED:
        copies = sum(pool.replicas for pool in period.pools)
        return f"{copies:,} copies of the model, in {len(period.pools)} groups"
    if is_unnamed(period.demand_rps) and len(period.pools) == 1:
        (pool,) = period.pools
        return f"on {pool.node_type}: {_copies_words(pool)} ({phrases.size_words(pool)})"
    by_type: dict[str, list[str]] = {}
    for pool in period.pools:
        words = phrases.size_words(pool)
        if pool.input_ranges or not is_unnamed(period.demand_rps):
            words += f" for {phrases.serves_words(pool, ' + ')}"
        by_type.setdefault(pool.node_type, []).append(words)
    pools = "; ".join(f"on {name}: {listed(sizes)}" for name, sizes in by_type.items())
    return f"{pools}. {phrases.size_words(period.pools[0])} means {_copies_words(period.pools[0])}"


def _copies_words(pool: Pool) -> str:
    gpus = phrases.replica_words(pool.replica_gpus, pool.nodes_per_replica)
    if pool.replicas == 1:
        return f"one replica, or copy of the model, on {gpus}"
    return f"{pool.replicas:,} replicas, or copies of the model, each on {gpus}"
