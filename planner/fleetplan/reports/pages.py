"""`report.html` and `summary.md`."""

import hashlib

from fleetplan.plans.by_level import largest_pools
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import value_words
from fleetplan.reports import (
    day,
    day_words,
    figures,
    phrases,
    precisions,
    prefix_cache,
    remarks,
    sums,
    totals,
    unit_costs,
)
from fleetplan.reports.actuals import actuals_table
from fleetplan.reports.assumptions import assumptions
from fleetplan.reports.first_page import FirstPage, first_page
from fleetplan.reports.formats import Table
from fleetplan.reports.limits import binding_limit_words
from fleetplan.reports.node_map import node_maps
from fleetplan.reports.order_book import orders_table
from fleetplan.reports.print_size import continued_point, printed_page
from fleetplan.reports.rendering import render
from fleetplan.reports.users import users_table
from fleetplan.text_tables import visible

FINGERPRINT_DIGITS = 12


def html_report(plan: Plan, plan_json: bytes | None = None, page: FirstPage | None = None) -> str:
    """The report, which gives the digest of `plan_json`, the file that the plan is stored in."""
    digest = hashlib.sha256(plan_json or plan.to_json().encode()).hexdigest()
    context = {
        **_context(plan, page),
        "at_peak": any(cost.at_peak for cost in sums.unit_costs(plan).values()),
        "largest_pools": largest_pools,
        "binding_limit_words": binding_limit_words,
        "printed_page": printed_page,
        "continued_point": continued_point,
        "unit_costs": unit_costs,
        "figures": figures,
        "maps": node_maps(plan),
        "assumptions": assumptions(plan),
        "fingerprint": digest[:FINGERPRINT_DIGITS],
        "users_table": users_table,
        "value_words": value_words,
    }
    return visible(render(__package__, "report.html", context))


def markdown_summary(plan: Plan, page: FirstPage | None = None) -> str:
    return render(__package__, "summary.md", _context(plan, page))


def _context(plan: Plan, page: FirstPage | None) -> dict[str, object]:
    return {
        "plan": plan,
        "scenario": plan.scenario,
        "page": (page or first_page(plan)) if plan.cost else None,
        "actuals": Table(*actuals_table(plan.scenario)),
        "day": day,
        "day_words": day_words,
        "orders_table": orders_table,
        "precisions": precisions,
        "prefix_cache": prefix_cache,
        "remarks": remarks,
        "phrases": phrases,
        "totals": totals,
    }
