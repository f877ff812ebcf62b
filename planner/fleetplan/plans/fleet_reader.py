"""Reading a fleet from a fleet file or a plan, with the scenario's spelling of each name."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from fleetplan.catalog.precision import known_precision
from fleetplan.inputs.documents import read_document
from fleetplan.inputs.refusal import raise_problems
from fleetplan.inputs.text import known_name
from fleetplan.plans.by_level import pools_of
from fleetplan.plans.fleet import PoolSpec, pool_identity, pool_stem
from fleetplan.plans.fleet_checks import fleet_findings
from fleetplan.plans.fleet_file import FleetFile, fleet_of
from fleetplan.plans.plan import PlannedPeriod
from fleetplan.plans.plan_file import is_plan, period_number, plan_of, require_fleet
from fleetplan.scenario import Scenario, first_quarter, period_index

T = TypeVar("T")


class LoadedFleets(NamedTuple):
    by_level: list[FleetFile]
    """A fleet file has one, for the whole day."""
    planned: PlannedPeriod | None


def load_fleets(path: Path, scenario: Scenario, period: str | None = None) -> LoadedFleets:
    """Read a fleet file or a plan. A plan gives the period asked for if it has it, or its first."""
    document, planned = read_document(path), None
    if is_plan(document):
        require_fleet(plan := plan_of(document))
        names = [period.period for period in plan.periods]
        planned = plan.periods[period_number(names, period if period in names else None)]
    written = map(fleet_of, planned.by_level) if planned else [document.validate(FleetFile)]
    fleets = [_spelled_as_in(scenario, fleet) for fleet in written]
    for fleet in fleets:
        raise_problems(document.problem(*finding) for finding in fleet_findings(fleet, scenario))
    return LoadedFleets(fleets, planned)


def running_pools(scenario: Scenario) -> frozenset[object]:
    """The identity of each pool in the scenario's `current_fleet`."""
    if scenario.current_fleet is None:
        return frozenset()
    document = read_document(Path(scenario.current_fleet))
    if is_plan(document):
        plan, first = plan_of(document), first_quarter(scenario)
        passed = period_index(plan.scenario, first) if first and first_quarter(plan.scenario) else 0
        earlier = plan.periods[: max(passed, 1)]
        pools: Sequence[PoolSpec] = pools_of(earlier[-1:])
    else:
        pools = _spelled_as_in(scenario, document.validate(FleetFile)).pools
    return frozenset(
        pool_identity(pool.node_type, pool.precision, pool.parallelism, pool.bands)
        for pool in pools
    )


def _spelled_as_in(scenario: Scenario, fleet: FleetFile) -> FleetFile:
    """Names in another letter case are the scenario's, and every pool gets a name."""
    types, bands, precisions = (
        [entry.name for entry in section]
        for section in (scenario.node_types, scenario.bands, scenario.precisions)
    )
    pools = []
    for number, pool in enumerate(fleet.pools, 1):
        shares = _respelled(pool.bands, bands)
        update = {
            "name": pool.name or f"{pool_stem(shares)}-{number}",
            "node_type": known_name(pool.node_type, types),
            "precision": known_precision(pool.precision, precisions),
            "bands": shares,
            "input_ranges": _respelled(pool.input_ranges, bands),
        }
        pools.append(pool.model_copy(update=update))
    nodes = fleet.nodes and _respelled(fleet.nodes, types)
    placement = fleet.placement and tuple(
        layout.model_copy(
            update={
                "node_type": known_name(layout.node_type, types),
                "replicas": _respelled(layout.replicas, [str(pool.name) for pool in pools]),
            }
        )
        for layout in fleet.placement
    )
    return fleet.model_copy(update={"pools": tuple(pools), "nodes": nodes, "placement": placement})


def _respelled(by_name: dict[str, T], names: list[str]) -> dict[str, T]:
    """Two spellings of one name stay apart, to be refused, where merging would lose a figure."""
    respelled = {known_name(name, names): value for name, value in by_name.items()}
    return respelled if len(respelled) == len(by_name) else by_name
