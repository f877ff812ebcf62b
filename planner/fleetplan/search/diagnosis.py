"""Saying why there is no fleet: which band and limit cannot be met, or what is in short supply."""

import math
from collections.abc import Iterator

from fleetplan.capacities.curve import SIZES
from fleetplan.capacities.screening import Screening
from fleetplan.plans.words import limit_words, value_words
from fleetplan.scenario.levels import deadlines_of
from fleetplan.search.horizon import Horizon
from fleetplan.search.precisions import PrecisionSearch
from fleetplan.search.shortages import shortage_of
from fleetplan.search.state import SearchState
from fleetplan.search.variants import Variant

NEXT_TO_NOTHING = 1e-9  # It stands for a limit of 0 in a ratio.


def why_no_fleet(search: PrecisionSearch, screenings: list[Screening]) -> list[str]:
    if not search.eligible:
        return [f"{variant.name}: {variant.ruled_out}" for variant in search.variants]
    variants = [variant for variant in search.variants if variant in search.eligible]
    horizons = [search.horizons[variant] for variant in variants]
    if reasons := list(unservable_bands(screenings, variants)):
        return reasons
    if math.isfinite(search.lower_bound) and search.state.runtime.is_out_of_time:
        return ["none was found within the time limit, though one may exist; raise --time-limit"]
    shortages = list(filter(None, map(shortage_of, horizons)))
    if shortages:
        return [*min(shortages)[1], *_spreads_not_tried(search.state)]
    reasons = [
        f"in {variant.name}, {reason}"
        for variant in variants
        for reason in unservable_bands(screenings, [variant])
    ]
    if reasons:
        return [
            *reasons,
            "no one precision serves every band; mix_precisions: true lets them differ",
        ]
    crowded = {band: None for horizon in horizons for band in _without_a_pool(horizon)}
    return [
        f"{band} meets its SLO with nothing else running, but at no load in a pool of up to "
        f"{SIZES[-1]} replicas: its limits leave no room for its bursts"
        for band in crowded
    ] or ["no fleet keeps within the limits"]


def _spreads_not_tried(state: SearchState) -> Iterator[str]:
    if state.supply.levels > 1 and deadlines_of(state.scenario):
        yield "that includes the work that can wait, and not every way to spread it was tried"


def _without_a_pool(horizon: Horizon) -> Iterator[str]:
    for point, goal in horizon.usual_goals(is_limited=False):
        served = {name for option in point.problem(goal).options for name in option.demands}
        yield from (stream.band.name for stream, _ in point.load if stream.name not in served)


def unservable_bands(screenings: list[Screening], variants: list[Variant]) -> Iterator[str]:
    by_band: dict[str, list[Screening]] = {band: [] for band in variants[0].allowed}
    for screening in screenings:
        band = screening.stream.band.name
        if any(
            screening.candidate.config.precision in variant.allowed[band] for variant in variants
        ):
            by_band[band].append(screening)
    for band, tried in by_band.items():
        if tried and all(screening.cause for screening in tried):
            yield f"{band} {_nearest(tried)}"


def _nearest(screenings: list[Screening]) -> str:
    def worst(screening: Screening) -> float:
        values = screening.idle_values.items()
        return max(
            math.inf if v is None else v / (limit.value or NEXT_TO_NOTHING) for limit, v in values
        )

    if not (running := [screening for screening in screenings if screening.idle_values]):
        nearest = min(
            screenings,
            key=lambda tried: (tried.cause == "layout", tried.candidate.leanest_fit.weights_gib),
        )
        found = f"The nearest is {nearest.candidate.config}: {nearest.reason}"
        return f"fits on nothing offered. {found}{_how_to_widen(nearest)}"
    best = min(running, key=worst)
    if math.isinf(worst(best)):
        return (
            f"has too many requests that are refused: they reach {best.stream.longest_tokens:,} "
            f"tokens, and max_model_len is {best.candidate.max_model_len:,}"
        )
    reached = [
        f"{limit_words(limit.metric, limit.percentile)} of "
        f"{value_words(limit.metric, limit.value)}: "
        f"the nearest is {value_words(limit.metric, value)}"
        for limit, value in best.idle_values.items()
        if value is not None and value / (limit.value or NEXT_TO_NOTHING) > 1
    ]
    words = (
        f"cannot meet its {', nor its '.join(reached)}, on {best.candidate.config} with nothing "
        f"else running and a margin of {best.candidate.least_margin.slowdown:.0%}"
    )
    if added_ms := best.candidate.fitting_setups[0].simulated.margins.ttft_allowance_ms:
        words += f", and {added_ms:g} ms added to TTFT until this expert model is calibrated"
    return words


def _how_to_widen(nearest: Screening) -> str:
    scenario, node = nearest.candidate.scenario, nearest.candidate.config.node_type
    if nearest.cause != "memory" or (scenario.tp and nearest.candidate.gpus < node.gpus):
        return ""
    if not node.fabric:
        return f". To span nodes, give {node.name} its fabric: infiniband, roce or tcp"
    return ". To span more nodes, raise pp or ep, or leave them out" if scenario.pp else ""
