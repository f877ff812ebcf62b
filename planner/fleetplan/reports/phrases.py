"""The phrases that every view of a plan shares."""

import math
from collections.abc import Sequence
from string import ascii_lowercase

from fleetplan.catalog import Precision
from fleetplan.catalog.gpu import catalogued_gpu
from fleetplan.plans.by_level import checks_of, pools_of
from fleetplan.plans.fleet import ANY_LENGTH, Check, Pool, PoolSpec
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import (
    counted,
    failure_words,
    from_to,
    listed,
    money,
    refusal_words,
    window_words,
)
from fleetplan.replica import Parallelism
from fleetplan.scenario import NodeType, Scenario

MOST_MODELS_NAMED = 2  # More would crowd the line above a headline.
FORMAT_NAMES = {"bf16": "16-bit"}
LINK_NAMES = {"nvswitch": "{} between all", "nvlink-pairs": "{} in pairs", "pcie": "PCIe"}
FAST_LINKS = {"nvidia": "NVLink", "amd": "Infinity Fabric"}
PRICE_UNITS = {
    "price_per_gpu_hour": "a GPU-hour",
    "price_per_node_hour": "a node-hour",
    "price_per_node_month": "a node-month",
    "purchase_price_per_node": "a node",
}
EVIDENCE_MEANINGS = {
    "calibrated": "fitted to your own benchmarks",
    "validated": "checked against published benchmarks of like hardware and lengths",
    "extrapolated": "beyond the benchmarks that the model was checked against",
    "user-stated": "sized on a capacity that you measured",
}
STEP_MEANINGS = {
    "mean load": "average traffic, on GPUs that never rest",
    "peak": "the peak above the average, and any headroom",
    "queueing and bursts": "room kept free so that answers stay fast",
    "model margin": "in case the GPUs are slower than predicted",
    "failure cover": "to carry on through a failure",
    "whole replicas and nodes": "rounding up, and nodes that stand idle",
}
NODE = "A node is a server with its GPUs."
LEAST_GAP_SHOWN = 0.001
MOST_REFUSALS_NAMED = 2
MOST_BANDS_NAMED = 2


def format_words(number_format: str) -> str:
    return FORMAT_NAMES.get(number_format, number_format.upper())


def precision_words(precision: Precision | Pool) -> str:
    return f"{format_words(precision.weights)} weights, {format_words(precision.kv_cache)} cache"


def bits_words(precision: Precision) -> str:
    """As in "16 bits (fp16)". Each format's name ends in its bits."""
    return f"{precision.weights.lstrip(ascii_lowercase)} bits ({precision.name})"


def gpu_words(node_type: NodeType) -> str:
    """The user's own card keeps the name that they gave it."""
    name = node_type.gpu
    return f"{node_type.gpus} x {name.upper().replace('-', ' ') if catalogued_gpu(name) else name}"


def board_words(scenario: Scenario, node_type: NodeType) -> str:
    gpu = scenario.gpu_of(node_type)
    joined = LINK_NAMES[scenario.link_of(node_type)].format(FAST_LINKS[gpu.vendor])
    link = f", {joined}" if node_type.gpus > 1 else ""
    return f"{gpu_words(node_type)} with {gpu.memory_gib:g} GiB each{link}"


def priced(plan: Plan, amount: float) -> str:
    return f"{plan.scenario.currency} {money(amount)}"


def model_names(scenario: Scenario) -> list[str]:
    """Those that its bands are served by."""
    return list(dict.fromkeys(scenario.model_of(band).name for band in scenario.bands))


def model_words(scenario: Scenario) -> str:
    names = model_names(scenario)
    return listed(names) if len(names) <= MOST_MODELS_NAMED else counted(len(names), "model")


def span_words(plan: Plan) -> str:
    return from_to(period.period for period in plan.periods)


def in_bands_words(plan: Plan, bands: Sequence[str]) -> str:
    """As in " in chat". Empty where they are all the bands that there are."""
    if len(bands) == len(plan.scenario.bands):
        return ""
    if len(bands) > MOST_BANDS_NAMED:
        return f" in {counted(len(bands), 'kind')} of traffic"
    return f" in {listed(bands)}"


def all_pools(plan: Plan) -> list[Pool]:
    """Each pool once, as it is in its last quarter."""
    return list({pool.name: pool for pool in pools_of(plan.periods)}.values())


def assurance(plan: Plan) -> str:
    lost = failure_words(plan.scenario.resilience)
    when = f"also with {lost} down" if lost else "while nothing is down"
    logged = {band.name for band in plan.scenario.bands if band.trace}
    judged = [check for check in all_checks(plan) if check.value is not None]
    usual = "at every hour's peak" if any(period.levels for period in plan.periods) else "at peak"
    loads = {window_words(c) if c.window_s or c.band in logged else usual for c in judged}
    load = " or ".join(sorted(loads or [usual]))
    if any(map(_has_longer_window, judged)):
        load += " (or in longer spans, where requests are few)"
    verdict = f"In simulation each kind of traffic meets its time limits {load}, {when}."
    refusals = refusal_words(all_checks(plan))
    if len(refusals) > MOST_REFUSALS_NAMED:
        refusals[1:] = [f"So do {len(refusals) - 1} other kinds of traffic, as checks.csv shows."]
    return " ".join([verdict, *refusals])


def _has_longer_window(check: Check) -> bool:
    start_s, end_s = check.worst_window_s or (0, 0)
    return end_s - start_s > math.ceil(check.window_s or 0)


def all_checks(plan: Plan) -> list[Check]:
    return checks_of(plan.periods)


def minimised_words(plan: Plan) -> str:
    """What follows an amount of what is minimised, where that is wider than the plan's cost."""
    on_average = " on average over the futures" if plan.risk else ""
    return f"{on_average} by {plan.steady.last_period}" if plan.steady else on_average


def optimality(plan: Plan) -> str:
    assert plan.cost
    wider = minimised_words(plan)
    lower_bound = (plan.steady or plan.risk or plan.cost).lower_bound
    gap = f"{max(1 - lower_bound / (plan.minimised_cost or 1), LEAST_GAP_SHOWN):.1%}"
    if restrictions := plan.candidates.restrictions:
        near = "" if plan.status == "optimal" else f", to within {gap}"
        return (
            f"It is the cheapest of those tried{wider}{near}. Another may cost less: "
            f"{'; '.join(restrictions)}."
        )
    if plan.status == "optimal":
        return f"No fleet considered is cheaper{wider}."
    return f"A fleet may exist that costs up to {gap} less{wider}."


def serves_words(pool: Pool, joined_by: str = ", ") -> str:
    return joined_by.join(
        f"{'' if share == 1 else f'{share:.0%} of '}{band}{length_words(pool, band)}"
        for band, share in pool.bands.items()
    )


def length_words(pool: Pool, band: str) -> str:
    if band not in pool.input_ranges:
        return ""
    least, most = pool.input_ranges[band]
    ends = [f"from {least:,}"] if least > 1 else []
    if most < ANY_LENGTH:
        ends.append(f"to {most:,}")
    return f" ({' '.join(ends)} tokens)"


def size_words(pool: PoolSpec) -> str:
    return f"{pool.replicas:,}x{split_words(pool.parallelism)}"


def split_words(split: Parallelism) -> str:
    others = {"PP": split.pp, "DP": split.ranks, "EP": split.ep}
    return "/".join([f"TP{split.tp}", *(f"{k}{size}" for k, size in others.items() if size > 1)])


def replica_words(gpus: int, nodes: int) -> str:
    return f"{gpus} GPUs in {nodes} nodes" if nodes > 1 else counted(gpus, "GPU")
