"""Why `size` found no fleet, in words for a reader who has no scenario, with the flags to try."""

import math
from collections.abc import Iterator, Mapping

from fleetplan.errors import printable
from fleetplan.plans.candidates import MissedLimit, Rejection
from fleetplan.plans.plan import Plan
from fleetplan.plans.words import value_words
from fleetplan.replica import Parallelism

LIMIT_PLACES = {"ttft_ms": "to the first token", "tpot_ms": "between tokens"}
FOR_LATENCY = "Allow more with --ttft-ms or --tokens-per-second, or lower --length-cv."
FOR_MEMORY = "Try a --gpu with more memory, or shorter requests."
FOR_SPANNING = "To span servers, give --fabric infiniband, roce or tcp."


def refusals(plans: Mapping[str, Plan]) -> Iterator[str]:
    """One for each precision that has no fleet. `plans` are by the precisions' titles."""
    for title, plan in plans.items():
        if not plan.cost:
            yield printable(f"{title} cannot work: {_obstacle(plan)}")


def _obstacle(plan: Plan) -> str:
    """The planner's own reasons stand unless every split of the model was ruled out at once."""
    splits = {(tried.tp, tried.pp, tried.ep) for tried in plan.candidates.configurations}
    if not plan.rejected or splits - {rejection.parallelism for rejection in plan.rejected}:
        return f"{'; '.join(plan.reasons)}."
    if too_slow := [rejection for rejection in plan.rejected if rejection.missed]:
        return _too_slow_words(min(too_slow, key=_worst_miss))
    too_large = [rejection for rejection in plan.rejected if rejection.cause == "memory"]
    widest = max(too_large or plan.rejected, key=lambda rejection: rejection.parallelism.gpus)
    words = [f"{_split_words(widest.parallelism)}, {widest.reason}."]
    if too_large:
        words.append(FOR_MEMORY)
    if too_large and not plan.scenario.node_types[0].fabric:
        words.append(FOR_SPANNING)
    return " ".join(words)


def _worst_miss(rejection: Rejection) -> float:
    """The worst wait, as a multiple of its limit."""
    return max((miss.value or math.inf) / miss.limit for miss in rejection.missed)


def _too_slow_words(nearest: Rejection) -> str:
    misses = ", and ".join(map(_miss_words, nearest.missed))
    where = _split_words(nearest.parallelism)
    return f"{where} and with nothing else running, it misses {misses}. {FOR_LATENCY}"


def _miss_words(miss: MissedLimit) -> str:
    limit, value = (value_words(miss.metric, amount) for amount in (miss.limit, miss.value))
    return f"the limit of {limit} {LIMIT_PLACES[miss.metric]} (at best {value})"


def _split_words(split: Parallelism) -> str:
    return "on one GPU" if split.gpus == 1 else f"split over {split.gpus} GPUs"
