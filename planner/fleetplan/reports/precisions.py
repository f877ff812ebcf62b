"""The precisions that a plan tried, and the options that it rejected."""

from fleetplan.plans.plan import Alternative, Plan
from fleetplan.plans.words import listed, money
from fleetplan.reports.formats import Table
from fleetplan.reports.phrases import bits_words, minimised_words, precision_words, split_words

FAIR_COMPARISON = (
    "Each may allow a different margin for slow GPUs; for a fair comparison, run fleetplan compare."
)


def as_planned_words(plan: Plan) -> str:
    """Each precision has its own margin, so no saving follows from their costs."""
    wider = minimised_words(plan)
    return f"These are costs{wider}. {FAIR_COMPARISON}" if wider else FAIR_COMPARISON


def option_words(plan: Plan, option: Alternative) -> str:
    precision = next(
        (precision for precision in plan.scenario.precisions if precision.name == option.name), None
    )
    return bits_words(precision) if precision else option.name


def alternative_words(plan: Plan, option: Alternative) -> tuple[str, str, str]:
    """A precision's formats, its cost, and what else there is to know of it."""
    precision = next(
        (precision for precision in plan.scenario.precisions if precision.name == option.name), None
    )
    formats = precision_words(precision) if precision else "each band its own"
    cost = "" if option.total is None else money(option.total)
    if option.chosen or option.reason:
        return formats, cost, "chosen" if option.chosen else option.reason or ""
    if option.status == "feasible" and option.lower_bound and money(option.lower_bound) != cost:
        return formats, cost, f"a longer search could reach {money(option.lower_bound)}"
    return formats, cost, ""


def precisions_table(plan: Plan) -> Table:
    """The precisions that were tried, with the cheapest first."""
    options = sorted(
        plan.alternatives, key=lambda alternative: (alternative.total is None, alternative.total)
    )
    rows = [[option.name, *alternative_words(plan, option)] for option in options]
    cost = f">As planned ({plan.scenario.currency})"
    return Table(["Precision", "Formats", cost, "Note" if plan.cost else "Why not"], rows)


def precisions_words(plan: Plan) -> str:
    """The same table, where a line or two must do."""
    words = []
    for name, _, cost, note in precisions_table(plan).rows:
        priced = f"{name} costs {plan.scenario.currency} {cost}" if cost else f"{name} has no plan"
        words.append(f"{priced} ({note})" if note else priced)
    return f"{'; '.join(words)}. {as_planned_words(plan)}"


def rejected_table(plan: Plan) -> Table:
    """Configurations that fail for the same reason share a row."""
    groups: dict[tuple[str, tuple[str, ...], str], dict[str, dict[str, None]]] = {}
    for rejection in plan.rejected:
        sizes = groups.setdefault((rejection.precision, rejection.bands, rejection.reason), {})
        sizes.setdefault(rejection.node_type, {})[split_words(rejection.parallelism)] = None
    rows = [
        [
            precision,
            "; ".join(f"{node} at {listed(list(splits))}" for node, splits in sizes.items()),
            "all" if 1 < len(bands) == len(plan.scenario.bands) else ", ".join(bands),
            reason,
        ]
        for (precision, bands, reason), sizes in groups.items()
    ]
    return Table(["Precision", "On", "For bands", "Why not"], rows)
