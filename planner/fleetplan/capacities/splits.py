"""The ways to split a model over GPUs that are tried on a node type."""

from collections.abc import Callable

from fleetplan.catalog import Model
from fleetplan.replica import MemoryFit, Parallelism
from fleetplan.scenario import NodeType, Scenario
from fleetplan.scenario.splits import MOST_NODES_UNASKED, asked_splits, widened_splits

# With less cache than this beside its weights, a replica's batches are so small that a wider one
# may be cheaper. Llama 405B in FP8 has about a third on eight H100s.
ROOMY_CACHE_PER_WEIGHT = 0.25

Fitter = Callable[[Parallelism], MemoryFit]


def splits_of(scenario: Scenario, node: NodeType, model: Model, fit: Fitter) -> list[Parallelism]:
    """The splits asked for. With a fabric, wider ones join if none leaves room for a cache."""
    asked = asked_splits(scenario, node, model)
    if not node.fabric or any(_is_roomy(fit(split)) for split in asked):
        return asked

    def fitting(nodes: int) -> dict[Parallelism, MemoryFit]:
        splits = widened_splits(scenario, node, model, nodes)
        return {split: memory for split in splits if (memory := fit(split)).fits}

    wider: dict[Parallelism, MemoryFit] = {}
    for nodes in range(1, MOST_NODES_UNASKED + 1):
        wider |= fitting(nodes)
        if any(map(_is_roomy, wider.values())):
            # Twice the nodes hold far more than twice the cache, which pays in a large fleet.
            wider |= fitting(2 * nodes) if nodes > 1 else {}
            break
    return list(dict.fromkeys([*asked, *wider]))


def _is_roomy(fit: MemoryFit) -> bool:
    return fit.fits and fit.kv_gib >= ROOMY_CACHE_PER_WEIGHT * fit.weights_gib
