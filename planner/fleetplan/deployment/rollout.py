"""One quarter of a plan, under names that are safe in files, shells and Kubernetes."""

from dataclasses import dataclass, field
from functools import cached_property

from fleetplan.catalog import Gpu, Link
from fleetplan.deployment.names import slugs, with_digest
from fleetplan.deployment.node_groups import NodeGroup, node_groups_of
from fleetplan.deployment.whole_day import as_served, whole_day
from fleetplan.plans.detection import detection_s
from fleetplan.plans.fleet import Check, Layout, Pool
from fleetplan.plans.level_demand import planned_levels
from fleetplan.plans.plan import Plan, PlannedPeriod
from fleetplan.plans.plan_file import period_number, require_fleet
from fleetplan.plans.users import periods_as_planned
from fleetplan.scenario import NodeType, Period, Scenario
from fleetplan.scenario.levels import level_of_each_hour
from fleetplan.simulation.demand import Traffic


@dataclass(frozen=True)
class Rollout:
    """The quarter that is exported, with all its levels as one fleet."""

    plan: Plan
    number: int
    level: int = 0

    @classmethod
    def of(cls, plan: Plan, period: str | None) -> "Rollout":
        require_fleet(plan)
        return cls(plan, period_number((each.period for each in plan.periods), period))

    @property
    def scenario(self) -> Scenario:
        return self.plan.scenario

    @cached_property
    def period(self) -> PlannedPeriod:
        planned = self.plan.periods[self.number]
        return whole_day(planned) if planned.levels else planned

    @property
    def quarter(self) -> "Rollout":
        """The rollout of the whole quarter, with all its levels."""
        return self

    @cached_property
    def levels(self) -> list["Rollout"]:
        """A rollout for each level. A quarter with no levels is its own only level."""
        numbers = range(len(self.period.levels))
        return [
            LevelRollout(self.plan, self.number, number, parent=self) for number in numbers
        ] or [self]

    @cached_property
    def level_of_hour(self) -> tuple[int, ...]:
        return level_of_each_hour([level.demand.hours for level in self.levels])

    @cached_property
    def pools(self) -> dict[str, Pool]:
        return {pool.name: pool for pool in self.period.pools}

    @property
    def placements(self) -> list[tuple[Layout, ...]]:
        return [level.period.placement for level in self.levels]

    @property
    def engine_version(self) -> str:
        return self.scenario.engine.planned_version

    @cached_property
    def demand(self) -> Period:
        """The demand, as the plan counted it."""
        return periods_as_planned(self.plan)[self.number]

    @cached_property
    def traffic(self) -> Traffic:
        return Traffic(self.scenario)

    @cached_property
    def detection_s(self) -> float:
        return max(
            detection_s(self.scenario.resilience, placement) for placement in self.placements
        )

    @cached_property
    def pool_slugs(self) -> dict[str, str]:
        """They are made for the whole plan, so that a pool keeps its slug in every quarter."""
        return slugs((pool.name for level in self.plan.by_level for pool in level.pools), "pool")

    @cached_property
    def band_slugs(self) -> dict[str, str]:
        return slugs((band.name for band in self.scenario.bands), "band")

    @cached_property
    def fleet(self) -> str:
        """What tells this scenario's objects from another's in the same cluster."""
        return with_digest(self.scenario.name, "fleet", None)

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        return {label: node_group.fullest for label, node_group in self.node_groups.items()}

    @cached_property
    def hourly_labels(self) -> list[str]:
        return [label for label, node_group in self.node_groups.items() if node_group.is_hourly]

    @cached_property
    def node_groups(self) -> dict[str, NodeGroup]:
        """The nodes that hold replicas, by the label that they are to carry.

        A label follows from what a node holds, so a node that holds the same next quarter keeps it.
        """
        labelled: dict[str, NodeGroup] = {}
        for node_group in node_groups_of(self.scenario, self.period):
            label = self._label(node_group)
            labelled[label] = node_group.with_more(
                labelled[label].count if label in labelled else 0
            )
        return labelled

    @cached_property
    def spare_labels(self) -> dict[str, str]:
        """The label of the cold spares, by node type."""
        if self.scenario.resilience.spare != "cold":
            return {}
        types = (layout.node_type for layout in self.layouts.values())
        return {name: f"{with_digest(name, 'node', self.fleet)}-spare" for name in types}

    def levels_of(self, pool: Pool) -> list[tuple["Rollout", Pool]]:
        """The levels at which a pool runs, each with the pool as it is there."""
        if self.levels[0] is self:
            return [(self, pool)]
        return [
            (level, level.pools[pool.name]) for level in self.levels if pool.name in level.pools
        ]

    def _label(self, node_group: NodeGroup) -> str:
        first, by_level = node_group.by_level[0], list(map(self._sizes, node_group.by_level))
        held = by_level[0] if by_level.count(by_level[0]) == len(by_level) else by_level
        name = f"hourly {first.node_type}" if node_group.is_hourly else first.node_type
        return with_digest(name, "node", [self.fleet, first.zone, held])

    def _sizes(self, layout: Layout) -> list[tuple[object, ...]]:
        held = layout.replicas.items()
        return sorted((name, count, *self.pools[name].parallelism) for name, count in held)

    def run_name(self, pool: Pool, band: str) -> str:
        return f"{self.pool_slugs[pool.name]}.{self.band_slugs[band]}"

    def checks_of(self, pool: Pool) -> list[Check]:
        return [check for check in self.period.checks if check.pool == pool.name]

    def node_type(self, pool: Pool) -> NodeType:
        return next(
            node_type for node_type in self.scenario.node_types if node_type.name == pool.node_type
        )

    def link(self, pool: Pool) -> Link:
        return self.scenario.link_of(self.node_type(pool))

    def gpu(self, pool: Pool) -> Gpu:
        return self.scenario.gpu_of(self.node_type(pool))


@dataclass(frozen=True)
class LevelRollout(Rollout):
    """One level of a quarter, with its own demand, pools and placement."""

    parent: Rollout = field(kw_only=True)

    @property
    def quarter(self) -> Rollout:
        return self.parent

    @cached_property
    def levels(self) -> list[Rollout]:
        return [self]

    @cached_property
    def period(self) -> PlannedPeriod:
        return as_served(self.plan.periods[self.number].by_level[self.level])

    @cached_property
    def demand(self) -> Period:
        planned = self.plan.periods[self.number]
        return planned_levels(self.scenario, self.parent.demand, planned)[self.level]

    @cached_property
    def traffic(self) -> Traffic:
        return self.parent.traffic

    @cached_property
    def node_groups(self) -> dict[str, NodeGroup]:
        return self.parent.node_groups
