"""The most weights that a node may have to read before it serves."""

from collections.abc import Iterable

from fleetplan.capacities.config import Config, memory_fit


def most_weights_gib(configs: Iterable[Config]) -> dict[str, float]:
    """A node reads the most when it is full of the heaviest replicas, each with its own copy."""
    most: dict[str, float] = {}
    for config in configs:
        node, fit = config.node_type, memory_fit(config, (), 1)
        if fit.weights_gib < config.replica.gpu.memory_gib:
            most[node.name] = max(most.get(node.name, 0), fit.weights_gib * node.gpus)
    return most
