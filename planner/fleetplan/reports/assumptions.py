"""What a plan takes as given, as rows of a subject and a statement."""

import math
from collections.abc import Iterator

from fleetplan.plans.by_level import pools_of
from fleetplan.plans.detection import detection_s
from fleetplan.plans.fleet import Pool
from fleetplan.plans.plan import Plan
from fleetplan.plans.users import periods_as_planned
from fleetplan.plans.words import (
    counted,
    failure_words,
    policy_words,
    share_range,
    slo_words,
    span_of_log_words,
)
from fleetplan.reports import phrases
from fleetplan.reports.day_words import peaks_words, profile_words
from fleetplan.reports.formats import figure, percent
from fleetplan.reports.phrases import EVIDENCE_MEANINGS
from fleetplan.reports.speculation import speculation_rows
from fleetplan.reports.terms import Row, accounting_rows, node_rows
from fleetplan.reports.traffic_words import peak_words, shape_words, user_rows
from fleetplan.scenario import Band, Period, Scenario
from fleetplan.scenario.assumed import Assumed, assumed_defaults
from fleetplan.scenario.futures import Future
from fleetplan.scenario.quality import floor_words, quality_words
from fleetplan.simulation.tally import window_s


def assumptions(plan: Plan) -> dict[str, list[Row]]:
    """The rows under each topic that has any."""
    scenario = plan.scenario
    topics = {
        "Left out, and assumed": [_default(default) for default in assumed_defaults(scenario)],
        "Traffic": [*_bands(plan), *_demand(plan)],
        "Hardware and prices": [
            row for node_type in scenario.node_types for row in node_rows(scenario, node_type)
        ],
        "Software": [*_software(scenario), *speculation_rows(plan), *_router(plan)],
        "Margins and failures": [*_evidence(plan), *_failures(scenario), *_detection(plan)],
        "Accounting": list(accounting_rows(scenario)),
        "Search": list(_search(plan)),
    }
    return {topic: rows for topic, rows in topics.items() if rows}


def value_of(assumed: Assumed) -> str:
    return assumed.value.strip("[]") if isinstance(assumed.value, str) else f"{assumed.value:g}"


def _default(assumed: Assumed) -> Row:
    return assumed.key, f"{value_of(assumed)} is assumed: {assumed.source}."


def _bands(plan: Plan) -> Iterator[Row]:
    quarters = periods_as_planned(plan)
    for band in plan.scenario.bands:
        yield band.name, _band_words(plan.scenario, band, quarters)
        yield from user_rows(band, quarters)
        if band.trace:
            length_s = math.inf if plan.is_of_first_release else window_s(band)
            yield f"{band.name}, slo_window_s", _window_words(length_s)


def _window_words(length_s: float) -> str:
    words = f"Each percentile must hold {span_of_log_words(length_s)}"
    if math.isinf(length_s):
        return f"{words}, so quiet hours can hide a bad peak."
    return f"{words}, or in as long as it takes to hold ten allowed misses."


def _band_words(scenario: Scenario, band: Band, quarters: list[Period]) -> str:
    has_users = any(band.name in period.cycles for period in quarters)
    limits = map(" ".join, slo_words(band.slo))
    sentences = [
        peak_words(band, quarters),
        *profile_words(band),
        shape_words(band, has_users),
        f"Limits: {', '.join(limits)}.",
    ]
    return " ".join([*sentences, *_special_words(scenario, band, quarters[-1])])


def _special_words(scenario: Scenario, band: Band, last: Period) -> Iterator[str]:
    if band.ttft_overhead_ms:
        yield f"{figure(band.ttft_overhead_ms)} ms of network time count against them."
    for side, scales in (("prompts", last.input_scale), ("replies", last.output_scale)):
        if scales[band.name] != 1:
            yield f"By {last.name}, {side} are {figure(scales[band.name])} times as long."
    if band.simulates_cache:
        yield "Its prefix cache hits are simulated, for each replica."
    if band.stated_hit_rate:
        yield f"{percent(band.stated_hit_rate)} of prompt tokens are cached."
    if band.shared_prefix_tokens:
        yield f"Prompts share a prefix of {band.shared_prefix_tokens:,} tokens."
    if band.samples > 1:
        yield f"Each request has {band.samples} replies."
    if band.searches_beams:
        yield (
            f"Each request searches {band.beam_width} beams, as far as its reply length. "
            "Nothing streams, so the first token comes with the last."
        )
    if band.min_quality:
        yield f"Quality must reach {floor_words(band, scenario.precisions[0])}."
    if band.model:
        yield f"Served by {band.model.name}."


def _demand(plan: Plan) -> Iterator[Row]:
    scenario, words = plan.scenario, peaks_words(plan.scenario)
    if scenario.headroom.demand:
        words += f" Every rate is raised by {percent(scenario.headroom.demand)} of headroom."
    yield "Peaks", words
    if scenario.demand_factor != 1:
        yield "demand_factor", f"Demand is {figure(scenario.demand_factor)} times the stated rates."
    if plan.steady:
        yield "After the forecast", f"Demand stays level until {plan.steady.last_period}."
    for future in scenario.futures:
        yield f"Future: {future.name}", _future_words(scenario, future)


def _future_words(scenario: Scenario, future: Future) -> str:
    rows = scenario.forecast.table if scenario.forecast else ()
    has_rows = any((row.future or "").casefold() == future.name.casefold() for row in rows)
    words = "its own figures in the forecast" if has_rows else "the forecast"
    if future.demand_factor != 1:
        words = f"{percent(future.demand_factor)} of {words}"
    if future.extra_growth_per_quarter:
        words += f", changing by a further {percent(future.extra_growth_per_quarter)} a quarter"
    return f"{percent(future.probability)} likely; {words}."


def _software(scenario: Scenario) -> Iterator[Row]:
    engine, model = scenario.engine, scenario.model
    context = f" Contexts of {engine.max_model_len or 0:,} tokens are promised."
    size = f"{figure(model.total_parameters / 1e9)} billion parameters"
    yield "Model", f"{model.name}, {size}.{context if engine.max_model_len else ''}"
    profile = "your own" if engine.profile else "the shipped"
    yield "Engine", f"{engine.name} {engine.planned_version}, timed by {profile} profile."
    for precision in scenario.precisions:
        source = f"; checkpoint {precision.checkpoint}" if precision.checkpoint else ""
        yield (
            precision.name,
            f"{phrases.precision_words(precision)}; quality {quality_words(precision)}{source}.",
        )


def _router(plan: Plan) -> Iterator[Row]:
    pools = pools_of(plan.periods)
    if any(pool.routing_policy == "least-loaded" for pool in pools):
        yield "Router", "Least-loaded within each pool. No exported router has that policy."
    elif pools:
        yield "Router", f"{policy_words(pools)}. The routers behave as vllm-router does."


def _evidence(plan: Plan) -> Iterator[Row]:
    alike: dict[tuple[str, str | None], list[Pool]] = {}
    for pool in pools_of(plan.periods):
        alike.setdefault((pool.evidence, pool.missing_evidence), []).append(pool)
    for (kind, missing), pools in alike.items():
        names = ", ".join(dict.fromkeys(pool.name for pool in pools))
        words = f"{names}: {EVIDENCE_MEANINGS[kind]}."
        if kind != "user-stated":
            margins = share_range(pool.margin for pool in pools)
            words += f" Every step is slowed by {margins} as a margin."
        if any(pool.shared_margin not in (None, 0, pool.margin) for pool in pools):
            shared = share_range(pool.shared_margin or 0 for pool in pools)
            words += f" Any other option would share {shared}; the rest is this one's own."
        if missing:
            words += f" Missing: {missing}."
        yield f"Speed: {kind}", words


def _failures(scenario: Scenario) -> Iterator[Row]:
    resilience, lost = scenario.resilience, failure_words(scenario.resilience)
    cover = [f"Running replicas carry the peak with {lost} down."] if lost else []
    if resilience.spare == "cold":
        cover.append(f"{counted(resilience.count, 'idle node')} must first load the model.")
    yield "Failure cover", " ".join(cover) or "None."
    rate = f"{resilience.failures_per_1000_node_days:g} in 1,000 node-days"
    repair = f"{resilience.repair_hours:g} hours"
    yield "Failures", f"{rate}, independent of each other, each mended in {repair}."


def _detection(plan: Plan) -> Iterator[Row]:
    """A plan of 1.0.0 knew no router."""
    if plan.periods and not plan.is_of_first_release:
        seconds = max(
            detection_s(plan.scenario.resilience, period.placement) for period in plan.by_level
        )
        yield (
            "Failover",
            f"The exported routers stop sending to a lost replica within {seconds:g} s.",
        )


def _search(plan: Plan) -> Iterator[Row]:
    configurations, groups = plan.candidates.configurations, plan.candidates.groups
    tried = (
        f"{counted(len(configurations), 'combination')} of node type, precision and GPUs a "
        f"replica, for {counted(len(groups), 'grouping')} of bands."
    )
    yield "Candidates", f"{tried} {phrases.optimality(plan)}" if plan.cost else tried
    yield "Not modelled", "Disaggregated prefill and several sites."
