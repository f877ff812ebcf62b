"""The ways in which one rack can be filled with whole nodes."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from fleetplan.inputs.refusal import Finding
from fleetplan.scenario.electricity import node_kw, types_on_site
from fleetplan.scenario.schema import Scenario

MOST_FILLINGS = 100_000  # full or not: listing them takes about a second
KW_ROUNDING = 1e-9  # Three nodes of 10.2 kW fit in 30.6.

Pattern = dict[str, int]  # the nodes of one rack, by type


class _Size(NamedTuple):
    units: int
    kw: float

    def holds(self, node: "_Size") -> bool:
        return node.units <= self.units and node.kw <= self.kw + KW_ROUNDING


def rack_patterns(scenario: Scenario) -> list[Pattern]:
    """The fillings that leave no room for another node. A type that fits in no rack is in none."""
    rack, nodes = _sizes(scenario)
    return [
        pattern
        for pattern, left in _fillings(rack, list(nodes.items()))
        if pattern and not any(map(left.holds, nodes.values()))
    ]


def racks_can_be_planned(scenario: Scenario) -> Iterator[Finding]:
    if scenario.site.racks is None:
        return
    rack, nodes = _sizes(scenario)
    if next(islice(_fillings(rack, list(nodes.items())), MOST_FILLINGS, None), None):
        yield (
            ("site", "racks"),
            f"the {len(nodes)} node types that can be owned fill a rack in more than the limit of "
            f"{MOST_FILLINGS:,} ways",
            "state each rack_units and max_kw_per_rack, offer fewer types, or use site.max_nodes",
        )


def _sizes(scenario: Scenario) -> tuple[_Size, dict[str, _Size]]:
    site = scenario.site
    most_kw = float("inf") if site.max_kw_per_rack is None else site.max_kw_per_rack
    nodes = {
        node.name: _Size(scenario.height_units(node), node_kw(scenario, node))
        for node in types_on_site(scenario)
    }
    return _Size(site.units_per_rack, most_kw), nodes


def _fillings(room: _Size, nodes: Sequence[tuple[str, _Size]]) -> Iterator[tuple[Pattern, _Size]]:
    """Every way to put these nodes into the room, each with the room that it leaves."""
    if not nodes:
        yield {}, room
        return
    (name, node), *others = nodes
    yield from _fillings(room, others)
    if room.holds(node):
        less = _Size(room.units - node.units, room.kw - node.kw)
        for pattern, left in _fillings(less, nodes):
            yield pattern | {name: pattern.get(name, 0) + 1}, left
