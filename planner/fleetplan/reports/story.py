"""The sentences and rows that every summary of a plan shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fleetplan.catalog import Precision
from fleetplan.planning.fleet import Check, Pool, State
from fleetplan.planning.plan import Alternative, Order, Plan
from fleetplan.planning.words import counted, failure_words, limit_words, money, node_words

FORMAT_NAMES = {"bf16": "16-bit"}


def precision_words(precision: Precision | Pool) -> str:
    weights, cache = (
        FORMAT_NAMES.get(f, f.upper()) for f in (precision.weights, precision.kv_cache)
    )
    return f"{weights} weights, {cache} cache"


def priced(plan: Plan, amount: float) -> str:
    return f"{plan.scenario.currency} {money(amount)}"


def recommendation(plan: Plan) -> str:
    assert plan.cost
    first, last = plan.periods[0], plan.periods[-1]
    precisions = {p.precision: precision_words(p) for own in plan.periods for p in own.pools}
    run_in = " and ".join(f"{name} ({words})" for name, words in precisions.items())
    nodes = node_words(first.nodes) + (" nodes" if first.nodes else "")
    if last.nodes != first.nodes:
        nodes += f" in {first.period}, and {node_words(last.nodes)} by {last.period}"
    discounted = ", amortised and discounted" if plan.scenario.finance.discount_rate else ""
    return (
        f"Run {nodes}{f', in {run_in}' if run_in else ''}. "
        f"It costs {priced(plan, plan.cost.total)} over {counted(len(plan.periods), 'quarter')}{discounted}."
    )


def assurance(plan: Plan) -> str:
    assert plan.cost
    lost = failure_words(plan.scenario.resilience)
    when = f"also with {lost} down" if lost else "while nothing is down"
    holds = f"In simulation every band meets its SLO, {when}."
    if plan.status == "optimal":
        return f"{holds} No candidate fleet is cheaper."
    hedged = ", as some of the cost guards against other futures" if plan.risk else ""
    return f"{holds} The cheapest candidate could cost up to {plan.cost.gap:.1%} less{hedged}."


def pool_words(pool: Pool, with_node_type: bool) -> str:
    shares = "+".join(
        band if share == 1 else f"{share:.0%} of {band}" for band, share in pool.bands.items()
    )
    lengths = "".join(
        f" (from {least:,} tokens)" if most >= 10**9 else f" (to {most:,} tokens)"
        for least, most in pool.input_ranges.values()
    )
    stages = f"/PP{pool.pp}" if pool.pp > 1 else ""
    where = f" on {pool.node_type}" if with_node_type else ""
    return f"{shares}{lengths} {pool.replicas:,}xTP{pool.tp}{stages}{where}"


def order_words(order: Order) -> str:
    ready = f" for {order.ready}" if order.ready != order.period else ""
    return f"{order.kind} {order.count:,} {order.node_type}{ready}"


@dataclass(frozen=True)
class LatencyRow:
    """One limit of one band, with the worst check in each state over all pools and quarters."""

    band: str
    name: str
    metric: str
    limit: float
    worst: dict[State, Check]


def latency_rows(checks: Sequence[Check]) -> list[LatencyRow]:
    rows: dict[tuple[str, str, float], LatencyRow] = {}
    for check in sorted(checks, key=_badness):
        name = limit_words(check.metric, check.percentile)
        row = LatencyRow(check.band, name, check.metric, check.limit, {})
        rows.setdefault((check.band, name, check.limit), row).worst[check.state] = check
    order = {(c.band, limit_words(c.metric, c.percentile), c.limit): None for c in checks}
    return [rows[key] for key in order]


def _badness(check: Check) -> tuple[bool, float]:
    return not check.passed, (
        float("inf") if not check.passed else 0
    ) if check.value is None else check.value


def alternative_words(plan: Plan, option: Alternative) -> tuple[str, str, str]:
    """Its precisions, its cost, and how that compares."""
    precision = next((p for p in plan.scenario.precisions if p.name == option.name), None)
    formats = precision_words(precision) if precision else "each band its own"
    chosen = next((each.total for each in plan.alternatives if each.chosen), None)
    if option.total is None or option.chosen or not chosen:
        cost = "" if option.total is None else money(option.total)
        return formats, cost, "chosen" if option.chosen else option.reason or ""
    change = option.total / chosen - 1
    verdict = f"{change:+.0%}" if change else "the same"
    if option.reason:
        saving = f"would save {money(chosen - option.total)}" if change < 0 else verdict
        verdict = f"{saving}, but {option.reason}"
    elif option.status == "feasible" and option.lower_bound:
        verdict += f" (at best {option.lower_bound / chosen - 1:+.0%})"
    return formats, money(option.total), verdict


def footnotes(plan: Plan) -> Iterator[str]:
    assert plan.cost
    if abs(plan.cost.cash - plan.cost.total) >= 1 or plan.cost.committed_after_horizon:
        committed = priced(plan, plan.cost.committed_after_horizon)
        after = f", and {committed} is committed after it" * bool(plan.cost.committed_after_horizon)
        yield f"Cash out is {priced(plan, plan.cost.cash)} inside the horizon{after}."
    if plan.runway:
        yield runway_words(plan)
    for offer in plan.break_even:
        yield (
            f"{offer.node_type} on {offer.offer} beats {offer.rent_offer} if it is needed more "
            f"than {offer.utilisation:.0%} of the time."
        )
    yield from evidence_words(plan)
    yield "Bands are taken to peak together, and rented nodes are billed around the clock."


def runway_words(plan: Plan) -> str:
    assert plan.runway
    if not plan.runway.runs_out:
        return "The nodes in hand last the whole horizon."
    names = [period.period for period in plan.periods]
    dates = ", ".join(
        f"{offer} by {quarter}{'' if quarter in names else ' (past)'}"
        for offer, quarter in plan.runway.order_by.items()
    )
    return f"The nodes in hand run out in {plan.runway.runs_out}. Order {dates}."


def evidence_words(plan: Plan) -> Iterator[str]:
    pools = {pool.name: pool for period in plan.periods for pool in period.pools}
    classes = dict.fromkeys((p.evidence, p.margin) for p in pools.values() if not p.stated)
    if classes:
        margins = "; ".join(f"{kind}, steps slowed by {margin:.0%}" for kind, margin in classes)
        yield f"Evidence for the pools' speed: {margins}."
    if plan.margin_cost and plan.margin_cost.total:
        yield (
            f"That margin costs about {priced(plan, plan.margin_cost.total)}. To shrink it, "
            f"benchmark {plan.margin_cost.benchmark}, and run `fleetplan calibrate`."
        )
    for pool in pools.values():
        if pool.stated:
            yield (
                f"{pool.name} is sized on your {pool.stated.rps_per_replica:g} req/s a replica "
                f"(user-stated); the model predicts {pool.stated.predicted_rps_per_replica:.3g}."
            )
