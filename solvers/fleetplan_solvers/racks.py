"""Packing nodes into racks, as a cutting-stock problem: each rack takes one of a few patterns."""

from collections import Counter
from collections.abc import Mapping, Sequence

from fleetplan_solvers.cuts import Nodes
from fleetplan_solvers.linear import (
    Expression,
    Model,
    any_solver,
    count_of,
    count_variable,
    new_model,
    solve,
    total,
)


def racks_for(
    model: Model, name: str, patterns: Sequence[Nodes], nodes: Mapping[str, Expression]
) -> list[Expression]:
    """Nodes of each kind <= its places in all racks. The racks of each pattern are returned."""
    racks = [count_variable(model, f"{name}_pattern{n}") for n in range(len(patterns))]
    for kind, count in nodes.items():
        places = (
            pattern.get(kind, 0) * filled for pattern, filled in zip(patterns, racks, strict=True)
        )
        model += count <= total(places)
    return racks


def fewest_racks(patterns: Sequence[Nodes], nodes: Nodes) -> list[Nodes]:
    """The nodes of each rack. A kind that is in no pattern is left out."""
    left = Counter(
        {kind: n for kind, n in nodes.items() if any(kind in pattern for pattern in patterns)}
    )
    if not left:
        return []
    model = new_model("racks")
    counts = racks_for(model, "racks", patterns, left)
    model.setObjective(total(counts))
    solve(model, any_solver())
    racks: list[Nodes] = []
    for pattern, count in zip(patterns, counts, strict=True):
        for _ in range(count_of(count)):
            racks.append(rack := left & Counter(pattern))
            left -= rack
    return racks
