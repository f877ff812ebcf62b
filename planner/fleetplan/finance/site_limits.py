"""Whether a fleet that the user wrote can stand where the scenario says."""

from collections.abc import Iterator, Mapping

from fleetplan.finance.lots import lots_of
from fleetplan.finance.racks import rack_loads
from fleetplan.scenario import Scenario
from fleetplan.scenario.electricity import node_kw, pue
from fleetplan.scenario.horizon import period_names
from fleetplan.scenario.racks import KW_ROUNDING


def broken_site_limits(scenario: Scenario, quarter: str, nodes: Mapping[str, int]) -> Iterator[str]:
    """Nodes count as on site only if they cannot be rented or reserved in that quarter."""
    site, types = scenario.site, {node_type.name: node_type for node_type in scenario.node_types}
    for name, count in nodes.items():
        if (most := types[name].max_nodes) is not None and count > most:
            yield _over(f"node_types.{name}.max_nodes", most, count)
    on_site = _nodes_on_site(scenario, quarter, nodes)
    each_kw = {name: node_kw(scenario, types[name]) for name in on_site}
    racks = rack_loads(scenario, on_site)
    kw = sum(each_kw[name] * count for name, count in on_site.items()) * pue(scenario)
    needs = [
        ("site.max_nodes", site.max_nodes, sum(on_site.values())),
        ("site.max_kw", site.max_kw, kw),
        ("site.max_kw_per_rack", site.max_kw_per_rack, max(each_kw.values(), default=0)),
        ("site.racks", site.racks, sum(load.count for load in racks)),
    ]
    if site.racks is not None:
        tallest = max((scenario.height_units(types[name]) for name in on_site), default=0)
        needs.append(("site.units_per_rack", site.units_per_rack, tallest))
    for key, limit, needed in needs:
        if limit is not None and needed > limit + KW_ROUNDING:
            yield _over(key, limit, needed)


def _nodes_on_site(scenario: Scenario, quarter: str, nodes: Mapping[str, int]) -> dict[str, int]:
    number, left = period_names(scenario).index(quarter), dict(nodes)
    for lot in lots_of(scenario, number + 1):
        if number in lot.serves and not lot.is_on_site and (name := lot.node_type.name) in left:
            most = lot.held or lot.max_nodes
            left[name] = 0 if most is None else left[name] - most
    return {name: count for name, count in left.items() if count > 0}


def _over(key: str, limit: float, needed: float) -> str:
    return f"{key} is {limit:,g}, and the fleet needs {needed:,g}"
