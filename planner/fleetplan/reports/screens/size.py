"""The answer of `size`, in plain words and at most 30 lines."""

from collections.abc import Iterator

from fleetplan.catalog import Precision
from fleetplan.errors import printable
from fleetplan.plans.fleet import Pool
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import counted, money, share_words, value_words
from fleetplan.questions.sizing import Sizing
from fleetplan.replica import Parallelism
from fleetplan.reports.formats import unit_price
from fleetplan.reports.phrases import split_words
from fleetplan.reports.screens.size_assumptions import assumption_rows, speed_limit
from fleetplan.reports.screens.size_refusals import refusals
from fleetplan.text_tables import RIGHT, table_text
from fleetplan.units import MONTHS_PER_QUARTER, MS_PER_S

SPELLED_OUT = {"FP8": "FP8 (8 bits)", "MXFP4": "MXFP4 (4 bits)"}


def sizing_text(sizing: Sizing) -> str:
    plans = {
        _title(precision): sizing.by_precision[precision.name]
        for precision in sizing.plan.scenario.precisions
    }
    if sizing.plan.cost:
        answer = [_fleets(sizing, plans), "", *_notes(sizing, plans)]
    else:
        answer = list(refusals(plans))
    rows = [{"Assumed": words, "Change with": flag} for words, flag in assumption_rows(sizing)]
    return "\n".join([_headline(sizing, plans), *answer, *(["", _table(rows)] if rows else [])])


def _table(rows: list[dict[str, str]]) -> str:
    """A table without the rule under its headings, since lines are few."""
    headings, _, *body = table_text(rows).splitlines()
    return "\n".join([headings, *body])


def _title(precision: Precision) -> str:
    return "16 bits" if precision.is_16_bit and precision.name == "fp16" else precision.name.upper()


def _headline(sizing: Sizing, plans: dict[str, Plan]) -> str:
    model = printable(sizing.plan.scenario.model.name.rpartition("/")[2])
    rps = sizing.question.rps
    job = f"{model} at {rps:,g} {'request' if rps == 1 else 'requests'} a second"
    servers = {SPELLED_OUT.get(title, title): _servers(p) for title, p in plans.items() if p.cost}
    if not servers:
        return f"No fleet can serve {job}."
    (title, count), *others = servers.items()
    rest = "".join(f", or {count:,} in {title}" for title, count in others)
    return f"{job} needs {counted(count, 'server')} in {title}{rest}."


def _servers(plan: Plan) -> int:
    return sum(plan.periods[0].nodes.values())


def _fleets(sizing: Sizing, plans: dict[str, Plan]) -> str:
    columns = {title: _column(sizing, plan) for title, plan in plans.items() if plan.cost}
    labels = next(iter(columns.values()))
    return _table(
        [
            {"": label} | {RIGHT + title: column[label] for title, column in columns.items()}
            for label in labels
        ]
    )


def _column(sizing: Sizing, plan: Plan) -> dict[str, str]:
    """Replicas of two widths are shown as a sum, in the same order in each row."""
    (period,), (node,), question = plan.periods, plan.scenario.node_types, sizing.question
    (cost,) = period.band_costs.values()
    price = ", at an assumed price" if question.is_assumed("price_per_gpu_hour") else ""
    first_ms, gap_ms = _slowest_ms(plan, "ttft_ms"), _slowest_ms(plan, "tpot_ms")
    return {
        f"Servers, each with {counted(node.gpus, 'GPU')}": f"{_servers(plan):,}",
        "Replicas (copies of the model)": " + ".join(f"{pool.replicas:,}" for pool in period.pools),
        "GPUs that each replica is split over (TP)": " + ".join(map(_width_words, period.pools)),
        f"Cost a month{price}": f"${money(cost.cost / MONTHS_PER_QUARTER)}",
        "Cost a million tokens, in and out together": f"${unit_price(cost.per_million_tokens)}",
        f"Time to the first token (limit {value_words('ttft_ms', question.ttft_ms)})": (
            value_words("ttft_ms", first_ms)
        ),
        f"Streaming, tokens a second (at least {speed_limit(question):.4g})": (
            f"{MS_PER_S / gap_ms:,.1f}" if gap_ms else "-"
        ),
        "Margin for GPUs slower than predicted": f"{max(pool.margin for pool in period.pools):.0%}",
    }


def _width_words(pool: Pool) -> str:
    is_plain = pool.parallelism == Parallelism(pool.tp)
    return f"{pool.tp}" if is_plain else f"{pool.replica_gpus} ({split_words(pool.parallelism)})"


def _slowest_ms(plan: Plan, metric: str) -> float | None:
    checks = (check for check in plan.periods[0].checks if check.metric == metric)
    return max((check.value for check in checks if check.value is not None), default=None)


def _notes(sizing: Sizing, plans: dict[str, Plan]) -> Iterator[str]:
    question, planned = sizing.question, {title: plan for title, plan in plans.items() if plan.cost}
    down = (
        f", with {counted(question.servers_down, 'server')} down" if question.servers_down else ""
    )
    yield f"{question.percentile:g}% of requests are at least this fast, at the peak{down}."
    if doubtful := [title for title, plan in planned.items() if _is_extrapolated(plan)]:
        yield (
            f"No published test covers {' or '.join(doubtful)} as run here, so the margin is "
            "wider. Test before you pay."
        )
    pools = [pool for plan in planned.values() for pool in plan.periods[0].pools]
    is_compressed = any({pool.weights, pool.kv_cache} != {"bf16"} for pool in pools)
    if is_compressed and not sizing.plan.scenario.model.quantization:
        yield "Fewer bits shrink the model, but may worsen answers. Test them on your own tasks."
    (period,) = sizing.plan.periods
    if period.gpus_free >= period.gpus_used:
        yield (
            f"{period.gpus_free:,} of the GPUs paid for would stand idle. If you can rent smaller "
            "servers, give --gpus-per-server."
        )
    if gap := max(plan.cost.gap for plan in planned.values() if plan.cost):
        yield f"A fleet that is cheaper by {share_words(gap)} may exist, but none by more."
    yield from refusals(plans)


def _is_extrapolated(plan: Plan) -> bool:
    return any(pool.evidence == "extrapolated" for pool in plan.periods[0].pools)
